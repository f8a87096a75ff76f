"""`ralph demo`."""

import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from tempfile import TemporaryFile

import click

from ralph_supervisor.cli.command import Command
from ralph_supervisor.errors import RalphError
from ralph_supervisor.project import Project
from ralph_supervisor.text import one_line

_OPENING = """\
This is a demo with a scripted agent: no model is called, and its subscription
is make-believe. The loop, git and the tests are real, in a scratch project.
The agent will claim to be done while a test fails, run out of quota, and pass
off a comment as work. Ralph proves each task: a test fails without its change.
"""
_CLOSING = """
That was the scripted agent, and its scratch project is gone. For real work, run
`ralph-enable` in a project of yours, or `ralph-setup NAME` for a new one."""


@click.command(cls=Command)
def main() -> None:
    """Watch a short run with a scripted agent. Needs no account, and leaves nothing behind."""
    from ralph_supervisor.demo.stage import scratch_project

    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: sys.exit(128 + number))  # so as to clean up
    click.secho(_OPENING, bold=True)
    with scratch_project() as project:
        has_terminal = sys.stdin.isatty() and sys.stdout.isatty()
        code = _with_dashboard(project) if has_terminal else _in_plain_lines(project)
    if code:
        sys.exit(code)
    click.secho(_CLOSING, bold=True)


def _in_plain_lines(project: Project) -> int:
    from ralph_supervisor.demo.stage import running

    with running(project, output=None) as run:
        return run.wait()


def _with_dashboard(project: Project) -> int:
    from ralph_supervisor.cli.status import show
    from ralph_supervisor.control.client import send
    from ralph_supervisor.control.protocol import Resume
    from ralph_supervisor.demo.stage import running

    with TemporaryFile() as output, running(project, output) as run:
        _watch(project, is_over=lambda: run.poll() is not None)
        with suppress(RalphError):  # unless the user left early, there is no run to answer
            send(project, Resume())
            click.echo("The run goes on without the dashboard, for a few seconds more ...\n")
        if run.wait() == 1:
            output.seek(0)
            raise RalphError(f"The demo failed: {one_line(output.readlines()[-1].decode())}")
    show(project, as_json=False)
    return run.returncode


def _watch(project: Project, is_over: Callable[[], bool]) -> None:
    """The dashboard, which here closes by itself."""
    import asyncio

    from textual.pilot import Pilot

    from ralph_supervisor.dashboard.app import Dashboard

    async def close_after_the_run(pilot: Pilot[object]) -> None:
        while pilot.app.is_running and not is_over():
            await asyncio.sleep(0.1)
        if pilot.app.is_running:
            await asyncio.sleep(2)  # time to take in the finish
            pilot.app.exit()

    Dashboard(project).run(auto_pilot=close_after_the_run)
