"""`ralph deliver`."""

import asyncio
from pathlib import Path

import click

from ralph_supervisor.cli.command import Command
from ralph_supervisor.cli.steering import give
from ralph_supervisor.control.protocol import Deliver
from ralph_supervisor.engine.lifetime import Options, run_project
from ralph_supervisor.errors import RalphError
from ralph_supervisor.git.branches import is_discarded
from ralph_supervisor.git.repository import Repository
from ralph_supervisor.project import Project, locate
from ralph_supervisor.store.lock import is_live
from ralph_supervisor.text import counted
from ralph_supervisor.views.outside import store_if_run


@click.command(cls=Command)
def main() -> None:
    """Bring accepted work that waits on a ralph/ branch to your branch and files.

    It is checked together with your new commits first. No model is called. Exits 3 if any is left.
    """
    project = locate(Path.cwd())
    if is_live(project):
        return give(Deliver())
    repository = Repository(project.root)
    if not (waiting := _waiting(project, repository)):
        return click.echo("There is nothing to deliver.")
    branch = repository.head()[0]
    if obstacle := repository.obstacle(branch, branch if branch in waiting else min(waiting)):
        raise RalphError(f"Not delivered: {obstacle}. Change that, and try again.", 3)
    options = Options({"worktree": "false"}, resume=True, only_deliver=True)
    asyncio.run(run_project(project, options))
    if left := _waiting(project, repository).get(branch):
        raise RalphError(f"{counted(left, 'task')} could not be delivered. See above.", 3)
    return None


def _waiting(project: Project, repository: Repository) -> dict[str, int]:
    """How many tasks there are for each branch."""
    with store_if_run(project) as store:
        if not store:
            return {}
        work = store.work()
    again = sum(job.again for job in work.jobs.values())
    counts = [(backlog, len(backlog.accepted)) for backlog in work.other_backlogs]
    counts.append((work.backlog, len(work.backlog.accepted) + again))
    return {
        backlog.places[""]: number
        for backlog, number in counts
        if number and not is_discarded(repository, backlog)
    }
