"""`ralph-enable-ci`."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import click

from ralph_supervisor.cli.setting_up import ScriptedCommand, enable_options, tell
from ralph_supervisor.errors import RalphError

_SOURCES = ("beads", "github", "prd", "none")


class _ForScripts(ScriptedCommand):
    def misused(self, error: click.UsageError, args: list[str]) -> NoReturn:
        if "--json" in args:
            _fail_in_json(error.format_message(), self.usage_code)
        super().misused(error, args)


@click.command(cls=_ForScripts)
@click.option(
    "--from", "source", metavar="|".join(_SOURCES), help="Default: the first that is available."
)
@click.option("--project-name", "name", default="", help="Default: from the manifest or folder.")
@click.option("--project-type", "language", default="", help="Default: the detected language.")
@click.option("--quiet", is_flag=True, help="Print only errors.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@enable_options
def main(source: str | None, quiet: bool, as_json: bool, **flags: Any) -> None:
    """Set up the project in this folder for Ralph, asking nothing.

    Exits with 2 if it is set up already, 3 for bad arguments, 4 if the document is not found and 5
    if a program is missing.
    """
    from ralph_supervisor.bootstrap.importing.trackers import MissingProgram
    from ralph_supervisor.bootstrap.sources import MissingDocument

    try:
        result = _enable(source, flags, (lambda *_: None) if quiet or as_json else tell)
    except BrokenPipeError:
        raise
    except (RalphError, OSError) as error:
        usual = error.exit_code if isinstance(error, RalphError) else 1
        codes: dict[type, int] = {MissingDocument: 4, MissingProgram: 5}
        code = codes.get(type(error), usual)
        if as_json:
            _fail_in_json(str(error), code)
        raise RalphError(str(error), code) from None
    if as_json:
        click.echo(json.dumps(result))


def _enable(source: str | None, flags: dict[str, Any], say: Callable[..., None]) -> dict[str, Any]:
    from ralph_supervisor.bootstrap import enable

    if source not in (None, *_SOURCES):
        raise RalphError(f"--from is {source!r}. Use one of {', '.join(_SOURCES)}.")
    choices = enable.Choices(**flags).with_source(source)
    found = enable.survey(Path.cwd(), choices)
    say(found.description)
    done = enable.enable(found, choices, found.sources[:1], say)
    changes = done.changes
    return {
        "success": True,
        "project_name": found.toolchain.name,
        "project_type": found.toolchain.language,
        "files_created": changes.names(changes.created),
        "files_replaced": changes.names(changes.replaced),
        "tasks_imported": sum(len(added.tasks) for added in done.added),
        "checks": [{"command": each.check.command, "status": each.status} for each in done.checks],
        "message": " ".join(["Ralph is enabled.", *done.notices]),
    }


def _fail_in_json(message: str, code: int) -> NoReturn:
    from ralph_supervisor.bootstrap.enable import ALREADY_ENABLED

    is_error = code != ALREADY_ENABLED
    answer = {"success": False, "code": code, "error" if is_error else "message": message}
    click.echo(json.dumps(answer), err=is_error)
    sys.exit(code)
