"""`ralph-import`."""

from pathlib import Path

import click

from ralph_supervisor.cli.setting_up import ScriptedCommand, format_option, tell, version_option

_GITHUB_FLAGS = (
    *("--repo", "--exclude-label", "--select", "--dry-run", "--include-comments"),
    *("--completeness-threshold", "--generate-plan", "--no-generate-plan"),
    *("--plan-model", "--auto-approve"),
)


class _Import(ScriptedCommand):
    usage_code = 1

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        for flag in (argument.partition("=")[0] for argument in args):
            if flag.startswith("--github-") or flag in _GITHUB_FLAGS:
                raise click.ClickException(
                    f"{flag} is not supported: ralph-import reads documents, not GitHub issues. "
                    "For those, run `ralph-enable --from github --label LABEL` in the project."
                )
        return super().parse_args(ctx, args or ["--help"])


@click.command(cls=_Import)
@click.argument("document", type=Path)
@click.argument("name", required=False)
@format_option
@version_option
def main(document: Path, name: str | None, plan_format: str | None) -> None:
    """Turn DOCUMENT (Markdown, text, JSON, YAML, docx or PDF) into the new project NAME.

    Without NAME, inside a project or at the top of a git repository, it adds to the plan there.
    Elsewhere the project is named after the document.

    Tasks that the document lists are taken as they are. Prose goes to Claude, in one call.
    """
    from ralph_supervisor.bootstrap.import_document import import_document
    from ralph_supervisor.bootstrap.telling import about_tasks, next_steps

    imported = import_document(document, name, plan_format, tell)
    changes = imported.changes
    tell(*about_tasks(imported.added), f"The plan is {imported.plan}")
    tell(changes.where_copies_are(), *next_steps(changes.root, imported.plan))
