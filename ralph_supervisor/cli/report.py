"""`ralph report`."""

from datetime import UTC, datetime
from pathlib import Path

import click

from ralph_supervisor.cli.command import Command
from ralph_supervisor.errors import RalphError
from ralph_supervisor.project import locate


@click.command("report", cls=Command)
@click.argument("run", type=click.IntRange(min=1), required=False)
@click.option("--markdown", is_flag=True, help="Write Markdown, fit for a pull request.")
@click.option("--json", is_flag=True, help="Write JSON, with every call as well.")
def main(run: int | None, markdown: bool, json: bool) -> None:
    """Tell what a run did, task by task. RUN is its number; by default the latest."""
    from ralph_supervisor.views.document import as_markdown, as_text
    from ralph_supervisor.views.fields import as_json
    from ralph_supervisor.views.outside import store_if_run
    from ralph_supervisor.views.report import report_blocks, report_fields, report_on

    if markdown and json:
        raise RalphError("--markdown and --json are two forms of the report. Give one.", 2)
    project = locate(Path.cwd())
    with store_if_run(project) as store:
        if store is None:
            raise RalphError(
                f"{project.root}: has had no run to report on. Start one with `ralph`."
            )
        report = report_on(project, store, run, datetime.now(UTC))
    write = as_markdown if markdown else as_text
    click.echo(as_json(report_fields(report)) if json else write(report_blocks(report)))
