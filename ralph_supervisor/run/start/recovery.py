"""Picking up after a run that was killed or stopped with a call in hand."""

import time
from pathlib import Path

from msgspec.structs import replace

from ralph_supervisor.agents.base import Agent
from ralph_supervisor.agents.call import replay
from ralph_supervisor.agents.events import Outcome, Request
from ralph_supervisor.files import write_text
from ralph_supervisor.project import Project
from ralph_supervisor.run.night import Night
from ralph_supervisor.run.turn.briefing import follow_session
from ralph_supervisor.run.turn.calling import account
from ralph_supervisor.run.turn.steps import conclude
from ralph_supervisor.store.database import Store
from ralph_supervisor.store.records import Run, TaskRecord

_RECENT_CALLS = 200  # among which are all that can have been running
_LAST_COMMAND_SECONDS = 1  # for which the agent is taken to have outlived its last line


def secure_interrupted(project: Project, store: Store, last_alive: float | None) -> None:
    """Fix when the interrupted call ended, and put back a plan or prompt that it deleted."""
    memory, run = store.memory(), store.run()
    flight, bookmark = memory.in_flight, memory.bookmark
    if not (flight and bookmark and run):
        return
    if flight.ended is None:
        ended, stream = last_alive or time.time(), Path(store.call(flight.call).stream)
        if stream.exists() and stream.stat().st_mtime > ended:  # the guardian died too
            ended = stream.stat().st_mtime + _LAST_COMMAND_SECONDS
        memory.in_flight = replace(flight, ended=ended)
        store.save_memory(memory)
        store.commit()
    for name, text in ((run.plan_file, store.plan_text()), (flight.prompt_file, store.prompt())):
        if name and text and not bookmark.worktree and not (project.root / name).exists():
            write_text(project.root / name, text)


def close_books(project: Project, store: Store, run: Run, agent: Agent) -> None:
    """Count what the calls that were running had cost, as far as their streams show."""
    for call in store.calls(run.id, last=_RECENT_CALLS):
        if not call.ending:
            record = store.task(run.id, call.task) or TaskRecord(key=call.task, title=call.title)
            account(run, record, call, _replayed(project, store, agent, call.stream))
            record.attempts += not call.review
            store.save_task(run.id, record)
            store.save_call(run.id, call)
    run.assignments = {}
    store.save_run(run)
    store.commit()


async def judge_interrupted(night: Night) -> None:
    flight, home = night.memory.in_flight, night.home
    if flight is None or (record := home.record) is None:
        night.memory.in_flight = None
        return
    night.log("info", "call.recovered", f"Judging the interrupted call on: {record.title}")
    call = night.ledger.store.call(flight.call)
    outcome = _replayed(night.project, night.ledger.store, night.agent, call.stream)
    follow_session(night, home, outcome, call.started)
    await conclude(night, home, record, call, outcome, flight)


def _replayed(project: Project, store: Store, agent: Agent, stream: str) -> Outcome:
    session = store.memory().session
    spent = session.cost_usd if session else 0.0
    request = Request(prompt="", rules="", root=project.root, spent_in_session=spent)
    return replay(agent, request, Path(stream))
