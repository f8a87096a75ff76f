"""What happens to a run."""

from datetime import UTC, datetime

from msgspec import Struct

from ralph_supervisor.core.checks import CheckResult, Report
from ralph_supervisor.core.ending import End
from ralph_supervisor.core.outcome import Outcome
from ralph_supervisor.core.rails.quota import Quota, Reading
from ralph_supervisor.core.records import Caveats, ParkedWork, Run
from ralph_supervisor.core.work import Backlog, Candidate, Change, Findings, Heads, Snapshot
from ralph_supervisor.plans.model import Plan


class Event(Struct, frozen=True, kw_only=True, tag=True):
    at: datetime = datetime.min.replace(tzinfo=UTC)  # the engine sets it


class Moved(Struct, frozen=True):
    """The backlog on top of the user's new commits, with as many of its jobs as still fit."""

    delivered: Snapshot
    tip: Snapshot
    kept: int


class Restarted(Event, frozen=True):
    """Whatever the last run had under way has to be finished first."""

    delivers: bool


class Started(Event, frozen=True, kw_only=True):
    run: Run  # new, or the last one again
    backlog: Backlog
    moved: Moved
    plan: Plan
    prompt: str
    baseline: Report
    folder: str
    last_checkpoint: int
    findings: tuple[str, ...] = ()  # what a person should know


class Rang(Event, frozen=True):
    pass


class QuotaRead(Event, frozen=True):
    reading: Reading


class Broke(Event, frozen=True):
    """Ralph cannot go on, and has ended all that it had started."""

    message: str


# Orders


class Order(Event, frozen=True):
    pass


class Pause(Order, frozen=True):
    pass


class Resume(Order, frozen=True):
    pass


class Stop(Order, frozen=True):
    end: End
    at_once: bool


class Skip(Order, frozen=True):
    task: str | None


class Allow(Order, frozen=True):
    rule: str


class Say(Order, frozen=True):
    text: str
    keep: bool


class TryDelivery(Order, frozen=True):
    pass


# The ends of actions


class Result(Event, frozen=True, kw_only=True):
    agent: int = 0  # the engine sets it


class Interrupted(Result, frozen=True):
    """The run is ending at once, so the checks or hooks did not finish."""


class Looked(Result, frozen=True, kw_only=True):
    obstacle: str = ""  # the user is on another branch, or in the middle of a git operation
    moved: Moved | None = None
    plan: str | None = None  # None if the last one read stands
    prompt: str | None = None
    unreadable: tuple[str, ...] = ()
    quota: Quota = Quota()


class Conflict(Struct, frozen=True):
    paths: tuple[str, ...]  # left as the other side has them
    patch: str  # what the job had done to them


class Merged(Result, frozen=True):
    changes: dict[int, Change]  # without those that conflict with an earlier one
    conflicts: dict[int, Conflict]


class CallEnded(Result, frozen=True, kw_only=True):
    outcome: Outcome
    seconds: float = 0.0
    candidate: Candidate | None = None  # None for a review, or if the call never began
    conflict: Conflict | None = None  # with accepted work that the agent's git had left behind
    messages: tuple[str, ...] = ()  # of its commits
    plan: tuple[str, str] | None = None  # its copy before and after, if it edited or moved that
    moved_to: str = ""
    untracked: tuple[str, ...] = ()  # files that it has told git to stop tracking
    parts: int = 1  # of the diff under review
    remarks: tuple[str, ...] = ()  # on what Ralph put back


class Checked(Result, frozen=True):
    tree: str  # with the tracked files that the checks refreshed
    results: tuple[CheckResult, ...]


class Proved(Result, frozen=True):
    findings: Findings
    seconds: float = 0.0


class NewCommit(Struct, frozen=True):
    heads: Heads
    names: tuple[str, ...]  # short id and subject, in each repository that got one
    ignored: tuple[str, ...] = ()  # changed files that are not to be delivered


class Committed(Result, frozen=True):
    commits: tuple[NewCommit, ...]  # one for each draft
    caveats: Caveats


class HooksObjected(Result, frozen=True):
    job: int
    tree: str  # another one, if they rewrote files
    refusal: CheckResult | None
    message: str  # as they left it


class Lacking(Struct, frozen=True):
    """The edits to ignored files, which the user does not get."""

    tree: str  # the tip without them
    words: str


class Delivered(Result, frozen=True):
    tree: str  # what the user's folder has of the tip
    copies: str = ""
    lacking: Lacking | None = None


class NotDelivered(Result, frozen=True):
    obstacle: str
    branches: dict[str, tuple[str, str]]
    lacking: Lacking | None = None


class WorkParked(Result, frozen=True):
    saved: ParkedWork | None
    notes: Change | None
    copies: str = ""
