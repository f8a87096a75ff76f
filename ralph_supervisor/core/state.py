"""All that a decision depends on."""

from copy import copy
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from ralph_supervisor.core.checks import CheckResult, Report
from ralph_supervisor.core.effects import Action
from ralph_supervisor.core.ending import End
from ralph_supervisor.core.events import Lacking
from ralph_supervisor.core.rails import breaker, quota, session
from ralph_supervisor.core.rails.backoff import Backoff
from ralph_supervisor.core.records import CallRecord, Kind, Memory, Parked, Run, TaskRecord
from ralph_supervisor.core.work import Checking, Committing, Job, Ready, Unreviewed, Work
from ralph_supervisor.plans.format import PlanFormat
from ralph_supervisor.plans.model import NO_PLAN, Edits, Plan, Task
from ralph_supervisor.plans.queries import summarize

_SLOW_SUITE_SECONDS = 2


class Rules(Struct, frozen=True, kw_only=True):
    """The settings, as far as they bear on decisions."""

    breaker: breaker.Rules
    quota: quota.Rules
    session: session.Rules
    models: tuple[str, ...] = ("",)  # a ladder, like the efforts
    efforts: tuple[str, ...] = ("",)
    agents: int = 1
    review: Literal["none", "auto", "all"] = "none"
    in_place: bool = False
    calls_while_delivering: bool = False  # for a CLI that takes longer to start than that
    only_deliver: bool = False  # `ralph deliver`, which makes no call
    cap_for_a_key: float = 0.0  # applies if a key turns out to pay
    optional_sections: tuple[str, ...] = ()
    plan_copy: str = ""  # the agent's, if that is not where the user's is
    notes_name: str = ""
    logs: str = ""  # the folder of the calls' streams


class State(Struct, kw_only=True):
    """`step` works on a `copy`: it sets fields, and replaces whole what they hold."""

    rules: Rules
    # Saved
    run: Run
    memory: Memory
    work: Work
    users_plan: Plan = NO_PLAN  # as last read, or as delivered since
    plan: Plan = NO_PLAN  # that, with the edits of undelivered work
    prompt: str = ""
    records: dict[str, TaskRecord] = {}  # the run's, in the order of their last change
    calls: dict[int, CallRecord] = {}  # the last, those of the last hour, and the unsettled
    seen: frozenset[str] = frozenset()  # the digests of the run's changes
    # Begun afresh by each start
    started: bool = False
    busy: dict[int, Action] = {}  # by agent
    baseline: Report = Report()  # of the latest accepted tree that was checked
    reports: dict[str, Report] = {}  # by tree
    tolerated: tuple[CheckResult, ...] = ()  # of a typecheck or lint that failed from the start
    flaky: frozenset[str] = frozenset()
    steady: frozenset[str] = frozenset()  # old failures that have been confirmed
    looked: bool = False  # at the user's folder, since anything else took time
    obstacle: str = ""  # as of that look
    delivery_due: bool = False
    delivery_obstacle: str = ""
    lacking: Lacking | None = None  # as of the last delivery
    tried_last_delivery: bool = False
    remarks: dict[int, tuple[str, ...]] = {}  # for each agent's next prompt
    backoff: Backoff | None = None
    quota_before: dict[int, quota.Quota] = {}  # each agent's call
    alarm: datetime | None = None
    announced_wait: datetime | None = None  # the end of the last one that was notified
    paused: bool = False
    try_now: bool = False
    skips: frozenset[str] = frozenset()
    stop: End | None = None  # no further call starts
    at_once: bool = False  # nor anything else

    def copy(self) -> "State":
        return replace(self, run=copy(self.run), memory=copy(self.memory), work=copy(self.work))

    @property
    def now(self) -> datetime:
        return self.run.updated

    @property
    def format(self) -> PlanFormat:
        return PlanFormat(self.run.plan_file, self.rules.optional_sections)

    @property
    def jobs(self) -> list[Job]:
        return list(self.work.jobs.values())

    @property
    def unreviewed(self) -> list[Job]:
        return [job for job in self.jobs if isinstance(job.stage, Unreviewed)]

    @property
    def parked(self) -> list[str]:
        return [key for key, record in self.records.items() if isinstance(record.state, Parked)]

    def is_early(self, job: Job) -> bool:
        return any(j.id < job.id and not isinstance(j.stage, Unreviewed) for j in self.jobs)

    def is_waiting(self, job: Job) -> bool:
        """It needs no agent for now."""
        waits = job.stage == Ready(True) and self.is_early(job)
        return waits or isinstance(job.stage, Unreviewed) or self.has_freed_its_agent(job)

    def has_freed_its_agent(self, job: Job) -> bool:
        """Agents do not wait for a slow suite, which then runs in a checkout of its own."""
        if self.rules.agents == 1 or not isinstance(job.stage, Checking | Committing):
            return False
        is_slow = sum(result.seconds for result in self.baseline.results) >= _SLOW_SUITE_SECONDS
        return is_slow and job.stage.attempt.claimed and not job.stage.attempt.installs

    def record(self, task: Task, kind: Kind = "task") -> TaskRecord:
        return self.records.get(task.key) or TaskRecord(key=task.key, title=task.name, kind=kind)

    def note(self, task: Task, kind: Kind = "task", **changes: Any) -> TaskRecord:
        """Change a task's record."""
        record = replace(self.record(task, kind), title=task.name, **changes)
        self.records = without(self.records, task.key) | {task.key: record}
        return record

    def put(self, job: Job, **changes: Any) -> Job:
        job = replace(job, **changes)
        self.work.jobs = self.work.jobs | {job.id: job}
        return job

    def remove(self, job: Job) -> None:
        self.work.jobs = without(self.work.jobs, job.id)

    def free_agent(self, wanted: int = 1) -> int | None:
        """The one wanted if possible, and else one that no job is at home with."""
        taken = {job.agent for job in self.jobs if not self.is_waiting(job)}
        idle = (n for n in range(1, self.rules.agents + 1) if n not in self.busy)
        return min(idle, key=lambda agent: (agent != wanted, agent in taken), default=None)

    def update_plan(self) -> None:
        again = (Edits(job.edits.additions) for job in self.jobs if job.again)
        edits = sum(again, self.work.backlog.edits) + self.work.edits
        self.plan = self.format.with_edits(self.users_plan, edits)
        self.run.tasks = summarize(self.plan)


def without(mapping: dict[Any, Any], key: object) -> dict[Any, Any]:
    rest = mapping.copy()
    rest.pop(key, None)
    return rest
