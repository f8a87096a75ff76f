"""What is kept of runs, tasks and calls, for the status and the report."""

from datetime import datetime
from typing import Literal

from msgspec import Struct, field

from ralph_supervisor.core.checks import CheckResult
from ralph_supervisor.core.claim import Claim
from ralph_supervisor.core.ending import End
from ralph_supervisor.core.outcome import Refusal
from ralph_supervisor.core.rails.breaker import Breaker, Closed
from ralph_supervisor.core.rails.exit_gate import MAX_CLOSING_CALLS
from ralph_supervisor.core.rails.permit import Caps
from ralph_supervisor.core.rails.quota import Quota
from ralph_supervisor.core.rails.session import Session
from ralph_supervisor.core.verdict import Tally
from ralph_supervisor.plans.model import Summary

Evidence = Literal["unverified", "checked", "proven", "reviewed"]
ACCEPTED: tuple[Evidence, ...] = ("proven", "reviewed", "checked", "unverified")
# Besides the plan's tasks: making the checks pass, closing calls, and work from the prompt alone.
Kind = Literal["task", "repair", "closing", "prompt"]
# The files by which the commits alone differ from what was checked.
Caveat = Literal["uncommitted", "whole", "untracked", "kept_out", "ignored", "dependencies"]
Caveats = dict[Caveat, tuple[str, ...]]


class FileStat(Struct, frozen=True):
    path: str
    added: int
    removed: int


class ParkedWork(Struct, frozen=True):
    branch: str
    paths: tuple[str, ...]
    attempt: str = ""  # the commit at the tip of the branch


class Working(Struct, frozen=True, tag="working"):
    pass


class Accepted(Struct, frozen=True, tag="accepted"):
    evidence: Evidence
    checkpoint: int


class Parked(Struct, frozen=True, tag="parked"):
    reason: str
    saved: ParkedWork | None = field(default=None, name="set_aside")  # None if it changed nothing


class TaskRecord(Struct, frozen=True, kw_only=True, omit_defaults=True):
    key: str
    title: str
    kind: Kind = "task"
    state: Working | Accepted | Parked = Working()
    tally: Tally = Tally()
    attempts: int = 0
    agent: int = 0  # with --parallel, which one made the last attempt
    feedback: str = ""  # what went wrong last time
    last_words: str = ""  # how the agent summed up its last attempt
    flags: tuple[str, ...] = ()  # for a person's eyes
    proof: tuple[str, ...] = ()  # tests that fail without its change
    why_unproven: str = ""
    refused: tuple[str, ...] = ()  # rules that would have allowed what it was refused
    refusals: tuple[Refusal, ...] = ()
    excused: bool = False  # an earlier call may have done its work, so a bare claim will do
    used_browser: bool = False
    commits: tuple[str, ...] = ()  # each its short id and subject
    files: tuple[FileStat, ...] = ()
    checks: tuple[CheckResult, ...] = ()
    cost_usd: float = 0.0
    seconds: float = 0.0


class CallRecord(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Written before the call starts, so that it counts toward the caps whatever happens."""

    id: int
    run: int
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
    cache_read_tokens: int = 0
    cache_written_tokens: int = 0
    turns: int = 0
    work: str = ""  # a digest of the change that it left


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


class TimeSpent(Struct, frozen=True):
    agent: float = 0.0
    checks: float = 0.0
    waiting: float = 0.0


class Undelivered(Struct, frozen=True):
    tasks: int
    branch: str
    obstacle: str  # empty with --worktree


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
    checks: tuple[CheckResult, ...] = ()  # the latest, of accepted work
    flaky: tuple[str, ...] = ()
    loop_count: int = 0  # the calls, without the reviews
    reviews: int = 0
    cost_usd: float = 0.0
    time_spent: TimeSpent = TimeSpent()
    quota: Quota = Quota()
    refusals: list[Refusal] = []  # one per rule
    notices: list[str] = []  # what a person should know
    problems: list[Problem] = []  # the latest few
    worktree: bool = False  # no delivery is asked for
    undelivered: Undelivered | None = None
    caveats: Caveats = {}
    copies: str = ""  # the folder with copies of the uncommitted files that Ralph changed
    from_prompt: bool = False  # the plan had no task at the start
    claim: Claim = Claim()  # the agent's latest
    closing_calls_left: int = MAX_CLOSING_CALLS
    reached_service: bool = False
    allowed: list[str] = []  # by `ralph allow`
    standing_rules: list[str] = []  # by `ralph say --keep`


class Memory(Struct, kw_only=True):
    """What outlasts a run."""

    breaker: Breaker = Closed()
    sessions: dict[int, Session] = {}  # by agent
    messages: list[str] = []  # by `ralph say`, until a call has heard them
    # By task, until it is accepted:
    complaints: dict[str, str] = {}  # by `ralph reopen`
    parked: dict[str, ParkedWork] = {}
