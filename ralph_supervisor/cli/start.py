"""What `ralph` does when it is not asked for the status: mostly, start a run."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from ralph_supervisor.cli.detach import detach, ready
from ralph_supervisor.project import Project
from ralph_supervisor.settings.load import load
from ralph_supervisor.settings.options import as_arguments, given_flags
from ralph_supervisor.store.lock import is_live


def act(project: Project, given: Mapping[str, Any]) -> None:
    flags = _from_root(project, given_flags(given))
    resets = given["reset_circuit"] or given["reset_session"]
    if "dry_run" in flags and (resets or given["rollback"]):
        raise click.UsageError("--dry-run previews a run, not a reset or a rollback.")
    if given["circuit_status"]:
        from ralph_supervisor.cli.status import show_circuit

        show_circuit(project)
    elif resets:
        from ralph_supervisor.cli.reset import reset

        reset(project, circuit=given["reset_circuit"])
    elif given["rollback"] is not None:
        _roll_back(project, given["rollback"])
    elif load(project.root, flags, os.environ).settings.dry_run:
        from ralph_supervisor.engine.preview import preview

        click.echo(preview(project, flags))
    elif given["monitor"] and sys.stdin.isatty() and sys.stdout.isatty() and not given["detach"]:
        from ralph_supervisor.cli.monitor import attach

        if not is_live(project):
            _detach(project, flags, given["resume"])
        attach(project)
    elif given["detach"]:
        _detach(project, flags, given["resume"])
        click.echo(
            "Running in the background. Watch: ralph-monitor. In the morning: ralph --status"
        )
    else:
        _run(project, flags, given["resume"])


def _run(project: Project, flags: Mapping[str, str], resume: bool) -> None:
    import asyncio

    from ralph_supervisor.engine.lifetime import Options, run_project

    sys.exit(asyncio.run(run_project(project, Options(flags, resume, ready))).exit_code)


def _detach(project: Project, flags: Mapping[str, str], resume: bool) -> None:
    os.chdir(project.root)
    detach(as_arguments(flags) + ["--resume"] * resume)


def _roll_back(project: Project, number: str) -> None:
    from ralph_supervisor.cli import rollback

    if not number:
        rollback.show(project)
    elif number.isdecimal():
        rollback.go_back(project, int(number))
    else:
        raise click.UsageError("--rollback takes a checkpoint's number. Without one it lists them.")


def _from_root(project: Project, flags: dict[str, str]) -> dict[str, str]:
    """A prompt named in a subfolder is the file that the user sees there."""
    if (name := flags.get("prompt_file")) and Path.cwd() != project.root and Path(name).exists():
        return flags | {"prompt_file": os.path.relpath(name, project.root)}
    return flags
