"""Carrying out what people ask of a live run, over the socket or by signal."""

import asyncio
import signal
from fnmatch import fnmatchcase
from typing import assert_never

from ralph_supervisor.agents.claude.permissions import check_rule
from ralph_supervisor.control.protocol import Allow, Order, Pause, Reply, Resume, Say, Skip, Stop
from ralph_supervisor.errors import RalphError
from ralph_supervisor.plans.queries import assignable, is_owed, lookup
from ralph_supervisor.rails.breaker import Closed
from ralph_supervisor.rails.ending import End, Reason
from ralph_supervisor.run.night import Night
from ralph_supervisor.store.records import Waiting
from ralph_supervisor.text import counted, listed, plain

_STOPPED = End(Reason.STOPPED, "Stopped with `ralph stop`.")
_MOST_SAID = 8000  # characters waiting or standing, so that prompts stay bounded


def obey(night: Night, order: Order) -> Reply:
    if not night.begun:
        return _while_starting(night, order)
    try:
        message = _carry_out(night, order)
    except RalphError as error:
        return Reply(False, str(error))
    night.log("info", "run.steered", message)
    night.save()
    night.steering.stir()
    return Reply(True, message)


def heed_signals(night: Night) -> None:
    steering, loop = night.steering, asyncio.get_running_loop()

    def interrupted() -> None:
        at_once = steering.end is not None or not night.begun
        if not at_once and night.run.assignments:
            night.log("info", "run.stopping", "Stopping after this call. Ctrl+C again ends it now.")
        steering.stop(End(Reason.STOPPED, "Stopped with Ctrl+C."), at_once)
        if not at_once:
            night.save()

    loop.add_signal_handler(signal.SIGINT, interrupted)
    terminated = End(Reason.STOPPED, "Stopped by SIGTERM.", terminated=True)
    loop.add_signal_handler(signal.SIGTERM, steering.stop, terminated, True)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        closed = End(Reason.STOPPED, "The terminal was closed. With --detach a run outlives it.")
        loop.add_signal_handler(signal.SIGHUP, steering.stop, closed, True)


def _while_starting(night: Night, order: Order) -> Reply:
    if not isinstance(order, Stop):
        return Reply(False, "The run is still starting. Try again when its checks have run.")
    night.steering.stop(_STOPPED, at_once=True)
    return Reply(True, "Stopping now.")


def _carry_out(night: Night, order: Order) -> str:
    steering = night.steering
    when = " after this call" if night.run.assignments else ""
    match order:
        case Pause():
            steering.paused = True
            return f"Pausing{when}."
        case Resume():
            return _resume(night)
        case Stop(now):
            steering.stop(_STOPPED, at_once=now)
            return "Stopping now." if now else f"Stopping{when}."
        case Skip(task):
            return _skip(night, task)
        case Allow(rule):
            return _allow(night, check_rule(rule))
        case Say(text, keep):
            return _say(night, plain(text).strip(), keep)
        case _:
            assert_never(order)


def _resume(night: Night) -> str:
    if night.steering.end:
        raise RalphError("The run is ending. Once it has, `ralph --resume` carries it on.")
    if night.steering.paused:
        night.steering.paused = False
        return "Resuming."
    if not isinstance(night.run.phase, Waiting):
        return "The run is neither paused nor waiting."
    night.steering.try_now = True
    return "Trying now, unless that would pass the hourly limit or be billed as overage."


def _skip(night: Night, words: str | None) -> str:
    plan, in_hand = night.home.papers.plan, night.in_hand
    if words is None and len(in_hand) > 1:
        names = listed([record.title for record in in_hand.values()])
        raise RalphError(f"Several tasks are in hand. Name one of: {names}.")
    if in_hand and (words is None or words in in_hand):
        record = in_hand[words or next(iter(in_hand))]
    else:
        task = lookup(plan, words) if words else assignable(plan, night.ledger.parked)
        if task is None or not is_owed(task) or task.key in night.ledger.parked:
            raise RalphError("There is no such open task to skip. `ralph plan` lists them.")
        record = night.record_of(task)
    night.steering.skip(record.key)
    return f"Parking: {record.title}"


def _allow(night: Night, rule: str) -> str:
    run = night.run
    if night.agent.name != "claude":
        raise RalphError(f"Permission rules are Claude Code's; {night.agent.name} has none.")
    run.allowed = list(dict.fromkeys([*run.allowed, rule]))
    retried = retry_refused(night, rule)
    again = f" Trying {counted(retried, 'parked task')} again." if retried else ""
    return f"Allowed from the next call on: {rule}.{again}"


def retry_refused(night: Night, rule: str) -> int:
    """Take up again the tasks that were parked for want of `rule`. Returns how many."""
    run = night.run
    run.refusals = [refusal for refusal in run.refusals if not _overlap(rule, refusal.rule)]
    parked = night.ledger.store.tasks(run.id, "parked")
    retried = [record for record in parked if any(_overlap(rule, r) for r in record.refused)]
    for record in retried:
        record.retry()
        record.feedback, record.refused = f"The user has now allowed {rule}.", []
        night.ledger.note(record)
        night.memory.breaker = Closed()
    return len(retried)


def _overlap(rule: str, needed: str) -> bool:
    """People type a wider or a narrower rule than the one that was suggested."""
    if not needed:
        return False
    same_tool = needed.partition("(")[0] == rule
    return same_tool or rule == needed or fnmatchcase(needed, rule) or fnmatchcase(rule, needed)


def _say(night: Night, text: str, keep: bool) -> str:
    said = night.run.standing_rules if keep else night.memory.messages
    if not text:
        raise RalphError("There is nothing to say. Give the text in quotes.")
    if sum(map(len, said)) + len(text) > _MOST_SAID:
        raise RalphError(f"That is over {_MOST_SAID:,} characters in all. Use the prompt file.")
    said.append(text)
    return f"{'Every prompt of this run' if keep else 'The next prompt'} will say: {text}"
