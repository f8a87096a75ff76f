"""What the core asks of the engine.

An `Action` takes time, has an agent's checkout to itself, and ends with one event.
"""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from ralph_supervisor.core.checks import Check, CheckResult
from ralph_supervisor.core.rails.quota import Quota
from ralph_supervisor.core.rails.session import Session
from ralph_supervisor.core.records import CallRecord
from ralph_supervisor.core.second_looks import Again
from ralph_supervisor.core.work import Backlog, Change, Heads, Snapshot
from ralph_supervisor.plans.model import Edits, Plan, Task

NO_AGENT = 0  # for an action that needs no checkout
Level = Literal["info", "loop", "success", "warning", "error"]


class Action(Struct, frozen=True, kw_only=True):
    agent: int = NO_AGENT


class Look(Action, frozen=True):
    """At the user's branch, plan and prompt, and the account's quota."""

    backlog: Backlog


class Merge(Action, frozen=True):
    """Each change on top of the one before. Only the first can come back with a conflict."""

    onto: str
    changes: dict[int, Change]  # by job


class Call(Action, frozen=True, kw_only=True):
    job: int
    record: CallRecord
    heads: Heads
    change: Change
    budget: float | None = None
    recover: bool = False  # a dead run made it: only see what it left


class StartWork(Call, frozen=True, kw_only=True):
    model: str = ""
    effort: str = ""
    prompt: str = ""
    plan: str = ""  # the text for the checkout
    plan_file: str = ""  # where the user, accepted work or this job has put it
    session: Session | None = None
    allow: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()  # the checks
    heard: tuple[str, ...] = ()  # the user's messages in the prompt
    prompt_digest: str = ""  # of the prompt file


class StartReview(Call, frozen=True, kw_only=True):
    task: Task
    evidence: str = ""  # what was and was not proven, and the doubts
    part: int = 0  # of a long diff


class RunChecks(Action, frozen=True, kw_only=True):
    job: int  # 0 for a tree that is no task's
    heads: Heads
    change: Change
    checks: tuple[Check, ...]
    whole: bool  # the suite: with whatever else is found there now, except for `left_out`
    left_out: tuple[Check, ...] = ()
    again: Again | None = None  # only these failures
    undo_since: datetime | None = None  # first put back ignored files that changed after this


class Prove(Action, frozen=True, kw_only=True):
    job: int
    heads: Heads
    change: Change
    before: tuple[CheckResult, ...]
    after: tuple[CheckResult, ...]  # with its verify commands
    flaky: frozenset[str]
    wants_proof: bool  # or only the doubts


class Draft(Struct, frozen=True):
    """Of one job's commit."""

    job: int
    change: Change
    title: str
    message: str
    edits: Edits
    run_hooks: bool
    checkpoint: int
    untracked: tuple[str, ...] = ()


class Commit(Action, frozen=True, kw_only=True):
    """All of them or none. No branch moves."""

    backlog: Backlog
    drafts: tuple[Draft, ...]
    plan: Plan


class Deliver(Action, frozen=True):
    """To the user's branch if possible and asked for, and else to a ralph/ branch."""

    backlog: Backlog
    plan: Plan
    asked: bool


class Park(Action, frozen=True, kw_only=True):
    job: int
    title: str
    change: Change
    since: datetime
    tip: Snapshot


# These are done at once, and have no answer.


class Log(Struct, frozen=True):
    level: Level
    name: str
    message: str
    agent: int = NO_AGENT
    notice: bool = False  # for the morning as well


class Alarm(Struct, frozen=True):
    """In place of any earlier one."""

    at: datetime


class Interrupt(Struct, frozen=True):
    agent: int


class Answer(Struct, frozen=True):
    """To an order."""

    ok: bool
    message: str


class ShareQuota(Struct, frozen=True):
    quota: Quota


class CallSettled(Struct, frozen=True):
    record: CallRecord
    session: Session | None


class Notify(Struct, frozen=True):
    pass


Effect = Action | Log | Alarm | Interrupt | Answer | ShareQuota | CallSettled | Notify
Effects = list[Effect]


def notice(name: str, message: str, agent: int = NO_AGENT) -> Log:
    return Log("warning", name, message, agent, notice=True)
