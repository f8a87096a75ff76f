"""The one function that decides: `step(state, event) -> (state, effects)`.

It takes in the event, and then makes the first move that is possible until none is.
"""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from ralph_supervisor.core import (
    accepting,
    agenda,
    calls,
    checking,
    events,
    following,
    judging,
    limits,
    orders,
)
from ralph_supervisor.core import review as reviews
from ralph_supervisor.core.effects import NO_AGENT, Action, Commit, Deliver, Effects, Log
from ralph_supervisor.core.ending import End
from ralph_supervisor.core.records import Assignment, Paused, Problem, Undelivered, Waiting
from ralph_supervisor.core.state import State, without
from ralph_supervisor.core.work import Ready, Unreviewed
from ralph_supervisor.text import one_line

_MOST_PROBLEMS = 10
_MOST_NOTICES = 50

_ON_EVENT: dict[type[events.Event], Callable[[State, Any], Effects]] = {
    events.Restarted: following.restarted,
    events.Started: following.started,
    events.Rang: agenda.rang,
    events.QuotaRead: limits.quota_read,
    events.Broke: agenda.broke,
}
_ON_RESULT: dict[type[events.Result], Callable[[State, Any, Any], Effects]] = {
    events.Looked: following.looked,
    events.Delivered: following.delivered,
    events.NotDelivered: following.not_delivered,
    events.CallEnded: calls.ended,
    events.Merged: judging.merged,
    events.Checked: checking.checked,
    events.Proved: judging.proved,
    events.Interrupted: lambda *_: [],
    events.Committed: accepting.committed,
    events.HooksObjected: accepting.hooks_objected,
    events.WorkParked: accepting.parked,
}

Move = Callable[[State], Effects | None]  # None if it is not possible now

# Most urgent first. The second row waits for a fresh look at the user's folder.
_FIRST: tuple[Move, ...] = (following.look, following.deliver, agenda.end_at_once)
_THEN: tuple[Move, ...] = (
    agenda.let_go,
    accepting.park,
    judging.judge_next,
    reviews.start,
    judging.update_ready,
    calls.start,
    agenda.last_look,
    agenda.go_on,
)
_WHILE_DELIVERING: tuple[Move, ...] = (agenda.let_go, calls.start, agenda.go_on)


def step(before: State, event: events.Event) -> tuple[State, Effects]:
    state, effects = before.copy(), Effects()
    if state.started:
        _pass_time(state, event.at)
    made: Effects | None = _take_in(state, event)
    while made is not None:
        for effect in made:
            _register(state, effect)
        effects += made
        made = _move(state)
    if state.started:
        _sum_up(state)
    return state, effects


def _take_in(state: State, event: events.Event) -> Effects:
    if isinstance(event, events.Order):
        return orders.obey(state, event)
    if not isinstance(event, events.Result):
        return _ON_EVENT[type(event)](state, event)
    action, state.busy = state.busy[event.agent], without(state.busy, event.agent)
    state.looked &= isinstance(event, events.Merged)  # all else takes time
    return _ON_RESULT[type(event)](state, action, event)


def _move(state: State) -> Effects | None:
    """No move is made while the tip may be moving, and few while the user's branch may be."""
    is_committing = any(isinstance(action, Commit) for action in state.busy.values())
    if is_committing or not state.started or isinstance(state.run.phase, End):
        return None
    free = state.looked and not state.at_once
    moves = _FIRST + _THEN if free else _FIRST
    if action := state.busy.get(NO_AGENT):
        may_call = free and state.rules.calls_while_delivering and isinstance(action, Deliver)
        moves = _WHILE_DELIVERING if may_call else ()
    elif free and state.rules.in_place and state.obstacle:
        moves = (following.deliver, agenda.wait_for_the_folder)
    return next((made for move in moves if (made := move(state)) is not None), None)


def _register(state: State, effect: object) -> None:
    run = state.run
    if isinstance(effect, Action):
        assert effect.agent not in state.busy
        state.busy = state.busy | {effect.agent: effect}
    elif isinstance(effect, Log) and effect.level == "warning":
        problem = Problem(state.now, one_line(effect.message, 300))
        run.problems = [*run.problems, problem][-_MOST_PROBLEMS:]
        if effect.notice and (text := one_line(effect.message, 1000)) not in run.notices:
            run.notices = [*run.notices, text][:_MOST_NOTICES]


def _pass_time(state: State, now: datetime) -> None:
    run = state.run
    if isinstance(run.phase, Waiting | Paused) and now > run.updated:
        waited = run.time_spent.waiting + (now - run.updated).total_seconds()
        run.time_spent = replace(run.time_spent, waiting=waited)
    run.updated = now


def _sum_up(state: State) -> None:
    """The parts of the run's record that follow from the rest."""
    run, backlog = state.run, state.work.backlog
    ended = isinstance(run.phase, End)
    run.pending = "" if ended else "stops" if state.stop else "pauses" if state.paused else ""
    run.checks = tuple(result.brief for result in state.baseline.results)
    at_work = (
        []
        if ended
        else [job for job in state.jobs if not isinstance(job.stage, Ready | Unreviewed)]
    )
    run.assignments = {
        job.agent: Assignment(job.task.key, job.task.name, *calls.attempt_of(state, job))
        for job in at_work
    }
    waiting = len(backlog.accepted) + sum(job.again for job in state.jobs)
    held = waiting and (run.worktree or state.delivery_obstacle or ended)
    run.undelivered = (
        Undelivered(waiting, backlog.branch, state.delivery_obstacle) if held else None
    )
    if run.worktree and backlog.branch:
        run.branch = backlog.branch
