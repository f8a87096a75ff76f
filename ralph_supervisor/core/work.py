"""The work in hand: each task on its way to being accepted, and what awaits delivery."""

from datetime import datetime

from msgspec import Struct

from ralph_supervisor.core.claim import Claim
from ralph_supervisor.core.records import FileStat, Kind
from ralph_supervisor.plans.model import Edits, Task

# By repository: "" is the project's own, and "lib/" one nested in it. "" is also no commit yet.
Heads = dict[str, str]


class Snapshot(Struct, frozen=True):
    """A folder's commits, and its files with the uncommitted ones, without the plan."""

    heads: Heads = {}
    tree: str = ""


class Change(Struct, frozen=True):
    """The difference between two trees."""

    base: str
    tree: str

    def __bool__(self) -> bool:
        return self.base != self.tree


class Candidate(Struct, frozen=True, kw_only=True):
    """A task's change as a call left it, and what can be seen without running anything."""

    change: Change
    files: tuple[FileStat, ...] = ()
    digest: str = ""  # of all but notes and ignored files; empty if it changes nothing else
    conflicted: tuple[str, ...] = ()  # files with conflict markers
    weakened: tuple[str, ...] = ()
    only_comments: bool = False
    installs: bool = False  # it changes which dependencies the project declares


class Doubt(Struct, frozen=True):
    test: str  # or file; empty if it is about neither
    sentence: str


class Findings(Struct, frozen=True):
    """Of running a task's tests on the old code, and the old tests on its code."""

    proof: tuple[str, ...] = ()
    is_users: bool = False  # the proof is a test or verify command of theirs
    doubts: tuple[Doubt, ...] = ()
    why_none: str = ""


class Attempt(Struct, frozen=True, kw_only=True):
    """What one call brought, and how far it has got."""

    call: int = 0
    claim: Claim = Claim()
    claimed: bool = False
    blocked: bool = False
    others: tuple[Task, ...] = ()  # claimed besides its own
    ticks: Edits = Edits()  # which count only if it is accepted
    new_steps: bool = False
    worked: bool = False
    progress: bool = False
    conflicted: tuple[str, ...] = ()
    weakened: tuple[str, ...] = ()
    error: str = ""
    output_size: int = 0
    cut_short: bool = False
    approved: bool = False  # by the verdict; on another tree, only the checks remain
    reviewed: bool = False
    hook_runs: int = 0
    hooks_passed: bool = False
    installs: bool = False  # so its checks need its own checkout
    is_bare: bool = False  # a claim with no change beyond comments and notes, and no excuse
    findings: Findings | None = None  # None until they have been looked for
    to_review: tuple[Task, ...] = ()
    flags: tuple[str, ...] = ()

    @property
    def found(self) -> Findings:
        return self.findings or Findings()

    @property
    def doubts(self) -> tuple[Doubt, ...]:
        """About the tests and checks."""
        return (*self.found.doubts, *(Doubt("", sentence) for sentence in self.weakened))

    @property
    def is_in_doubt(self) -> bool:
        return not self.found.proof or self.is_bare or bool(self.doubts)

    @property
    def outermost_others(self) -> list[Task]:
        keys = {task.key for task in self.others}
        return [task for task in self.others if task.parent not in keys]


class Ready(Struct, frozen=True, tag="ready"):
    waits: bool = False  # until the jobs before it are done


class Calling(Struct, frozen=True, tag="calling"):
    call: int


class Checking(Struct, frozen=True, tag="checking"):
    attempt: Attempt
    among: int = 64  # the most to check together; halved each time that fails
    looks: int = 0  # at its failures without it; the second also puts back ignored files


class Reviewing(Struct, frozen=True, tag="reviewing"):
    attempt: Attempt
    call: int = 0  # 0 while it waits for one
    tries: int = 0
    part: int = 0  # of a long diff


class Unreviewed(Struct, frozen=True, tag="unreviewed"):
    """It keeps its work for a review at the next start, and the run goes on without it."""

    attempt: Attempt


class Committing(Struct, frozen=True, tag="committing"):
    attempt: Attempt


class Parking(Struct, frozen=True, tag="parking"):
    reason: str
    holds: bool = True  # False when it is only let go of, and may be assigned again


Stage = Ready | Calling | Checking | Reviewing | Unreviewed | Committing | Parking


class Job(Struct, frozen=True, kw_only=True):
    """A task, a repair, a closing call or a step from the prompt, until accepted or parked."""

    id: int
    task: Task  # as it was assigned
    kind: Kind
    since: datetime
    change: Change
    stage: Stage = Ready()
    agent: int = 1  # whose checkout it was last in
    edits: Edits = Edits()  # to the plan: new tasks, notes and ticked steps
    messages: tuple[str, ...] = ()  # of the agent's own commits
    untracked: tuple[str, ...] = ()  # files that leave git, and stay in the folder
    proved: tuple[Change, Findings] | None = None  # the latest, which an idle call does not alter
    test_changes: str = ""  # the agent's reasons for them
    reworded: bool = False  # by the user, since the last call began
    lost_part: bool = False  # to a conflict, since a call last changed anything
    again: bool = False  # it was accepted before the user's latest commits
    is_early: bool = False  # its last call began while earlier tasks were unfinished
    checkpoint: int = 0
    rules_known: int = 0  # of those from `ralph allow`, when its last call began


class AcceptedJob(Struct, frozen=True):
    job: Job
    attempt: Attempt
    heads: Heads
    ignored: tuple[str, ...] = ()  # changed files that are not delivered

    @property
    def edits(self) -> Edits:
        return self.job.edits + self.attempt.ticks


class Backlog(Struct, frozen=True, kw_only=True):
    """The accepted work for one branch and plan of the user's, and how much of it they have."""

    places: dict[str, str] = {}  # each repository's branch when the run began; "" if detached
    plan_file: str = ""
    delivered: Snapshot = Snapshot()
    tip: Snapshot = Snapshot()
    accepted: tuple[AcceptedJob, ...] = ()  # between the two
    ignored: tuple[str, ...] = ()  # files that earlier deliveries have left out
    branches: dict[str, tuple[str, str]] = {}  # each repository's ralph/ branch, and its commit

    @property
    def edits(self) -> Edits:
        return sum((each.edits for each in self.accepted), Edits())

    @property
    def all_ignored(self) -> tuple[str, ...]:
        return tuple({*self.ignored, *(path for each in self.accepted for path in each.ignored)})

    @property
    def branch(self) -> str:
        return next((name for _, (name, _) in sorted(self.branches.items())), "")

    def is_for(self, places: dict[str, str], plan_file: str) -> bool:
        return (self.places.get(""), self.plan_file) == (places.get(""), plan_file)


class Work(Struct, kw_only=True):
    jobs: dict[int, Job] = {}  # in the order in which they are judged
    backlog: Backlog = Backlog()
    other_backlogs: tuple[Backlog, ...] = ()
    notes: Change | None = None  # of parked tasks, until the next task takes them along
    edits: Edits = Edits()  # likewise
    folder: str = ""  # of the checkouts
    in_place: bool = False
    last_job: int = 0
    last_checkpoint: int = 0
