"""`ralph doctor`: whether a run could start, and how to fix what is in the way."""

import sys
from pathlib import Path

import click

from ralph_supervisor.cli.command import Command
from ralph_supervisor.settings.options import click_options, given_flags
from ralph_supervisor.text import plain

_COLOURS = {"ok": "green", "note": "yellow", "FAIL": "red"}
_MARGIN = 16


@click.command(cls=Command, params=[*click_options()])
def main(**params: object) -> None:
    """Check git, the settings, the plan, the agent's login, the sandbox and the project's checks.

    Takes the flags of a run. Runs the checks, calls no model, and exits 1 if a run could not start.
    """
    from ralph_supervisor.engine.doctor import Doctor

    doctor = Doctor(Path.cwd(), given_flags(params))
    failed = []
    for subject, (grade, text) in doctor.findings():
        words = plain(text).replace("\n", "\n" + " " * _MARGIN)
        click.echo(f"{click.style(f'{grade:5}', fg=_COLOURS[grade])} {subject:9} {words}")
        failed += [subject] * (grade == "FAIL")
    if failed:
        click.echo(f"\nA run could not start. To fix: {', '.join(dict.fromkeys(failed))}.")
        sys.exit(1)
    click.echo("\nA run can start.")
