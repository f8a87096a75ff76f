"""What becomes of a task after a call."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

MAX_CALLS = 10
MAX_REJECTIONS = 3
MAX_OTHER_TICKS = 2
REVIEW_ROUNDS = 2
BLOCKED = "the agent is blocked"

Topic = Literal["no_change", "weakened"]


class Tally(Struct, frozen=True, omit_defaults=True):
    calls: int = 0  # since the task began, or since one of its steps was last ticked
    rejections: int = 0
    objections: int = 0  # reviews that objected
    rung: int = 0  # on the ladders of models and efforts
    asked: tuple[Topic, ...] = ()  # each doubt is put to the agent once


class Facts(Struct, frozen=True, kw_only=True):
    claimed: bool  # the agent calls the task done
    failure: bool = False  # it brought one in, or its verify command fails
    doubts: tuple[Topic, ...] = ()
    step_ticked: bool = False
    blocked: str | None = None  # the agent's reason
    cut_short: bool = False  # by no fault of the task's, so the call is not held against it


class Accept(Struct, frozen=True):
    pass


class Reject(Struct, frozen=True):
    pass


class Question(Struct, frozen=True):
    doubts: tuple[Topic, ...]


class CarryOn(Struct, frozen=True):
    pass


class Park(Struct, frozen=True):
    reason: str


Verdict = Accept | Reject | Question | CarryOn | Park


def decide(tally: Tally, facts: Facts) -> tuple[Tally, Verdict]:
    tally = replace(tally, calls=0 if facts.step_ticked else tally.calls + (not facts.cut_short))
    unasked = tuple(doubt for doubt in facts.doubts if doubt not in tally.asked)
    # A blocked agent is not standing by a doubtful tick.
    if facts.claimed and not (facts.failure or unasked or (facts.blocked and facts.doubts)):
        return tally, Accept()
    if facts.blocked is not None:
        return tally, Park(f"{BLOCKED}: {facts.blocked}")
    if not facts.claimed:
        return tally, within_limits(tally, CarryOn())
    if facts.failure:
        return (tally, Reject()) if facts.cut_short else reject(tally)
    tally = replace(tally, asked=tally.asked + unasked)
    return tally, within_limits(tally, Question(unasked))


def reject(tally: Tally) -> tuple[Tally, Verdict]:
    tally = replace(tally, rejections=tally.rejections + 1)
    return tally, within_limits(tally, Reject())


def within_limits(tally: Tally, verdict: Verdict) -> Verdict:
    """The verdict on a task that is not done, unless the task has had its chances."""
    if tally.rejections >= MAX_REJECTIONS:
        return Park(f"called done {tally.rejections} times while its checks failed")
    if tally.calls >= MAX_CALLS:
        return Park(f"not done after {tally.calls} calls")
    return verdict
