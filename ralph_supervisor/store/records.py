"""Everything that the store holds."""

from datetime import datetime
from typing import Literal

from msgspec import Struct, field

from ralph_supervisor.agents.events import Refusal
from ralph_supervisor.checks.model import Check, CheckResult
from ralph_supervisor.plans.model import Summary
from ralph_supervisor.rails.breaker import Breaker, Closed
from ralph_supervisor.rails.claim import Claim
from ralph_supervisor.rails.ending import End
from ralph_supervisor.rails.exit_gate import MAX_CLOSING_CALLS
from ralph_supervisor.rails.permit import Caps
from ralph_supervisor.rails.quota import Quota
from ralph_supervisor.rails.session import Session
from ralph_supervisor.rails.verdict import Tally
from ralph_supervisor.workspace.model import FileStat, SetAside, Snapshot, Span

Evidence = Literal["unverified", "checked", "reviewed"]
ACCEPTED: tuple[Evidence, ...] = ("reviewed", "checked", "unverified")
# Besides the plan's tasks: making the checks pass, closing calls, and work from the prompt alone.
Kind = Literal["task", "repair", "closing", "prompt"]


class Working(Struct, frozen=True, tag="working"):
    pass


class Accepted(Struct, frozen=True, tag="accepted"):
    evidence: Evidence
    checkpoint: int


class Parked(Struct, frozen=True, tag="parked"):
    reason: str
    set_aside: SetAside | None = None  # None when the partial work stayed in place


class TaskRecord(Struct, kw_only=True, omit_defaults=True):
    key: str
    title: str
    kind: Kind = "task"
    state: Working | Accepted | Parked = Working()
    tally: Tally = Tally()
    attempts: int = 0
    agent: int = 0  # with --parallel, which one made the last attempt
    feedback: str = ""  # what went wrong last time
    last_words: str = ""  # how the agent summed up its last attempt
    flags: list[str] = []  # for a person's eyes
    refused: list[str] = []  # rules that would have allowed what it was refused
    steps: list[str] = []  # the boxes under it that it has ticked
    excused: bool = False  # an earlier call may have done its work, so a bare tick will do
    used_browser: bool = False
    spans: list[Span] = []
    commits: list[str] = []
    files: list[FileStat] = []
    checks: tuple[CheckResult, ...] = ()
    cost_usd: float = 0.0
    seconds: float = 0.0

    def start_afresh(self) -> None:
        """From the tree as it is: what it did before is no longer its to answer for."""
        self.state, self.spans, self.steps = Working(), [], []

    def retry(self) -> None:
        """With all its chances again."""
        self.start_afresh()
        self.tally, self.excused = Tally(), False


class CallRecord(Struct, kw_only=True, omit_defaults=True):
    """Written before the call starts, so that it counts toward the caps whatever happens."""

    id: int = 0
    run: int = 0
    started: datetime
    task: str  # its key
    title: str
    review: bool = False
    stream: str = ""  # the raw stream's path
    loop: int = 0  # 0 for a call that the service cut short before it produced anything
    ending: str = ""  # "finished", "timed_out", "outage" and so on; empty while it runs
    verdict: str = ""  # "accepted", "rejected", "questioned", "parked" or "unfinished"
    seconds: float = 0.0
    cost_usd: float = 0.0
    tokens: int = 0
    turns: int = 0
    work: str = ""  # the digest of the tree that it left


class Running(Struct, frozen=True, tag="running"):
    pass


class Waiting(Struct, frozen=True, tag="waiting"):
    until: datetime
    reason: str


class Paused(Struct, frozen=True, tag="paused"):
    pass


class Assignment(Struct, frozen=True):
    """What one agent is working on."""

    task: str  # its key
    title: str
    attempt: int
    since: datetime


class Problem(Struct, frozen=True):
    at: datetime
    message: str


class TimeSpent(Struct):
    agent: float = 0.0
    checks: float = 0.0
    waiting: float = 0.0


class Run(Struct, kw_only=True):
    id: int = 0
    started: datetime
    updated: datetime  # once it has ended, the time of the end
    flags: dict[str, str] = {}  # the settings given on the command line
    agent: str
    model: str = ""
    payer: str
    sandbox: str = "none"
    plan_file: str  # relative to the project
    branch: str | None = None
    caps: Caps
    phase: Running | Waiting | Paused | End = Running()
    pending: Literal["", "pauses", "stops"] = ""  # after the calls that are running
    assignments: dict[int, Assignment] = {}  # by agent, from 1
    tasks: Summary = Summary()
    checks: tuple[CheckResult, ...] = ()  # the latest
    loop_count: int = 0
    cost_usd: float = 0.0
    time_spent: TimeSpent = field(default_factory=TimeSpent)
    quota: Quota = Quota()
    refusals: list[Refusal] = []  # one per rule
    notices: list[str] = []  # what a person should know, such as how to get wiped work back
    problems: list[Problem] = []  # the latest few
    start: Snapshot | None = None
    worktree: bool = False  # the night is on a branch of its own; the user's plan is not ticked
    from_prompt: bool = False  # the plan had no task at the start
    claim: Claim = Claim()  # the agent's latest
    closing_calls_left: int = MAX_CLOSING_CALLS
    reached_service: bool = False
    allowed: list[str] = []  # by `ralph allow`
    standing_rules: list[str] = []  # by `ralph say --keep`


class Bookmark(Struct, frozen=True, kw_only=True):
    """Where the work stood at the last verdict."""

    worktree: str | None  # where, if not in the project itself
    snapshot: Snapshot
    results: tuple[CheckResult, ...]
    baseline: tuple[CheckResult, ...]  # the checks before the current task
    ignored: tuple[Check, ...]  # a typecheck or lint that failed from the start
    generated: frozenset[str]  # what the checks write
    task: str | None


class InFlight(Struct, frozen=True):
    """A call that has not been judged. The bookmark and the stored plan are from before it."""

    call: int
    prompt_file: str | None  # relative to the project
    ended: float | None = None  # what changed after this instant was not the call's doing
    plan_written: float = 0.0  # when Ralph itself last changed the plan


class Memory(Struct, kw_only=True):
    """What outlasts a run."""

    breaker: Breaker = Closed()
    session: Session | None = None
    bookmark: Bookmark | None = None
    in_flight: InFlight | None = None
    landing: list[str] = []  # the tasks that are ticked for a landing that has not finished
    messages: list[str] = []  # by `ralph say`, until a call has heard them
    complaints: dict[str, str] = {}  # by `ralph reopen`, until the task is accepted again
