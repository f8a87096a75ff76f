"""What people ask of a live run, over the socket or by signal."""

from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any

from msgspec.structs import replace

from ralph_supervisor.core import events, limits
from ralph_supervisor.core.effects import Answer, Call, Effects, Interrupt, Log
from ralph_supervisor.core.rails.breaker import Closed
from ralph_supervisor.core.records import Parked, TaskRecord, Waiting, Working
from ralph_supervisor.core.state import State
from ralph_supervisor.core.verdict import Tally
from ralph_supervisor.errors import RalphError
from ralph_supervisor.plans.queries import assignable, is_owed, lookup
from ralph_supervisor.text import counted, listed

_MOST_SAID = 8000  # characters waiting or standing, so that prompts stay bounded


def obey(state: State, order: events.Order) -> Effects:
    try:
        message = _HANDLERS[type(order)](state, order)
    except RalphError as error:
        return [Answer(False, str(error))]
    state.looked = False
    skipped = {job.id for job in state.jobs if job.task.key in state.skips}
    cuts = [
        Interrupt(agent)
        for agent, action in state.busy.items()
        if state.at_once or (isinstance(action, Call) and action.job in skipped)
    ]
    return [Answer(True, message), Log("info", "run.steered", message), *cuts]


def _when(state: State) -> str:
    return " after this call" if state.run.assignments else ""


def _pause(state: State, _: events.Pause) -> str:
    state.paused = True
    return f"Pausing{_when(state)}."


def _resume(state: State, _: events.Resume) -> str:
    if state.stop:
        raise RalphError("The run is ending. Once it has, `ralph --resume` carries it on.")
    if state.paused:
        state.paused = False
        return "Resuming."
    if not isinstance(state.run.phase, Waiting):
        return "The run is neither paused nor waiting."
    state.try_now = True
    return "Trying now, unless that would pass the hourly limit or be billed as overage."


def _stop(state: State, order: events.Stop) -> str:
    state.stop = order.end if order.at_once else state.stop or order.end
    state.at_once |= order.at_once
    return "Stopping now." if state.at_once else f"Stopping{_when(state)}."


def _skip(state: State, order: events.Skip) -> str:
    in_hand, words = {job.task.key: job.task for job in state.jobs}, order.task
    if words is None and len(in_hand) > 1:
        names = listed([task.name for task in in_hand.values()])
        raise RalphError(f"Several tasks are in hand. Name one of: {names}.")
    if not (task := in_hand.get(words or next(iter(in_hand), ""))):
        task = lookup(state.plan, words) if words else assignable(state.plan, state.parked)
        if task is None or not is_owed(task) or task.key in state.parked:
            raise RalphError("There is no such open task to skip. `ralph plan` lists them.")
    state.skips |= {task.key}
    return f"Parking: {task.name}"


def _allow(state: State, order: events.Allow) -> str:
    run = state.run
    if run.agent != "claude":
        raise RalphError(f"Permission rules are Claude Code's; {run.agent} has none.")
    run.allowed = list(dict.fromkeys([*run.allowed, order.rule]))
    retried = retry_refused(state, order.rule)
    again = f" Trying {counted(retried, 'parked task')} again." if retried else ""
    return f"Allowed from the next call on: {order.rule}.{again}"


def retry_refused(state: State, rule: str) -> int:
    """Take up again the tasks that were parked for want of `rule`. Returns how many."""
    state.records = {
        key: replace(each, refusals=tuple(r for r in each.refusals if not _overlap(rule, r.rule)))
        if each.refusals
        else each
        for key, each in state.records.items()
    }
    limits.list_refusals(state)
    retried = {
        key: replace(with_new_chances(record), feedback=f"The user has now allowed {rule}.")
        for key, record in state.records.items()
        if isinstance(record.state, Parked) and any(_overlap(rule, r) for r in record.refused)
    }
    if retried:
        state.records, state.memory.breaker = state.records | retried, Closed()
    return len(retried)


def with_new_chances(record: TaskRecord) -> TaskRecord:
    return replace(record, state=Working(), tally=Tally(), excused=False, refused=())


def _overlap(rule: str, needed: str) -> bool:
    """People type a wider or a narrower rule than the one that was suggested."""
    if not needed:
        return False
    same_tool = needed.partition("(")[0] == rule
    return same_tool or rule == needed or fnmatchcase(needed, rule) or fnmatchcase(rule, needed)


def _say(state: State, order: events.Say) -> str:
    said = state.run.standing_rules if order.keep else state.memory.messages
    if not order.text:
        raise RalphError("There is nothing to say. Give the text in quotes.")
    if sum(map(len, said)) + len(order.text) > _MOST_SAID:
        raise RalphError(f"That is over {_MOST_SAID:,} characters in all. Use the prompt file.")
    if order.keep:
        state.run.standing_rules = [*said, order.text]
    else:
        state.memory.messages = [*said, order.text]
    return (
        f"{'Every prompt of this run' if order.keep else 'The next prompt'} will say: {order.text}"
    )


def _deliver(state: State, _: events.TryDelivery) -> str:
    if state.run.worktree:
        raise RalphError("The run was started with --worktree. Deliver once it has ended.")
    if not state.work.backlog.accepted:
        return "All accepted work is delivered."
    state.delivery_due = True
    return "The run is trying to deliver now. `ralph --status` says how that went."


_HANDLERS: dict[type[events.Order], Callable[[State, Any], str]] = {
    events.Pause: _pause,
    events.Resume: _resume,
    events.Stop: _stop,
    events.Skip: _skip,
    events.Allow: _allow,
    events.Say: _say,
    events.TryDelivery: _deliver,
}
