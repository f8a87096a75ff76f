"""Putting a night together from the settings, the store and the last run."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager

from msgspec import Struct
from msgspec.structs import replace

from ralph_supervisor.project import Project
from ralph_supervisor.rails.ending import End, Reason
from ralph_supervisor.rails.permit import Caps
from ralph_supervisor.run.books.journal import Journal
from ralph_supervisor.run.books.ledger import Ledger
from ralph_supervisor.run.clock import Clock
from ralph_supervisor.run.night import Night
from ralph_supervisor.run.notices.notifier import Notifier
from ralph_supervisor.run.start.recovery import close_books
from ralph_supervisor.run.start.setup import caps_for, read_setup
from ralph_supervisor.run.steering.state import Steering
from ralph_supervisor.store.accounts import QuotaFile
from ralph_supervisor.store.database import open_store
from ralph_supervisor.store.records import Run, Running
from ralph_supervisor.views.files import ViewFiles


class Wishes(Struct, frozen=True):
    """Of whoever starts the run."""

    flags: Mapping[str, str]
    resume: bool = False
    ready: Callable[[], None] = lambda: None  # is called, perhaps often, once it is under way
    clock: Clock = Clock()


@contextmanager
def assemble(project: Project, wishes: Wishes, previous: Run | None) -> Iterator[Night]:
    flags = {**(previous.flags if wishes.resume and previous else {}), **wishes.flags}
    setup, clock = read_setup(project, flags), wishes.clock
    settings, mask, account = setup.loaded.settings, setup.loaded.mask, setup.agent.account()
    caps = caps_for(settings, setup.agent, account, clock.now())
    with open_store(project.state_dir, mask) as store, closing(Notifier(settings)) as notifier:
        if previous and not isinstance(previous.phase, End):
            close_books(project, store, previous, setup.agent)
        run = _run(wishes, previous, caps)
        run.flags, run.agent, run.model = flags, setup.agent.name, settings.model
        run.payer, run.sandbox = account.payer, "native" if settings.sandbox else "none"
        run.plan_file = os.path.relpath(setup.layout.plan, project.root)
        run.worktree = settings.worktree
        night = Night(
            project=project,
            layout=setup.layout,
            settings=settings,
            mask=mask,
            agent=setup.agent,
            account=account,
            sandbox=setup.sandbox,
            quota=QuotaFile(account.key),
            clock=clock,
            journal=Journal(project, settings, mask, clock),
            ledger=Ledger(store, run, store.memory(), clock),
            views=ViewFiles(project),
            notifier=notifier,
            steering=Steering(),
            ready=wishes.ready,
            resumed=run.id > 0,
        )
        for warning in setup.loaded.warnings:
            night.log("warning", "settings.unsupported", warning)
        yield night


def _run(wishes: Wishes, previous: Run | None, caps: Caps) -> Run:
    """The last run again if it is to be resumed and has work left, and else a new one."""
    now = wishes.clock.now()
    end = previous.phase if previous and isinstance(previous.phase, End) else None
    if not (wishes.resume and previous) or (end and end.exit_code == 0):
        start = previous.start if previous else None
        return Run(
            started=now, updated=now, agent="", payer="", plan_file="", caps=caps, start=start
        )
    if "until" not in wishes.flags and not (end and end.reason == Reason.DEADLINE):
        caps = replace(caps, deadline=previous.caps.deadline or caps.deadline)
    return replace(previous, phase=Running(), assignments={}, caps=caps)
