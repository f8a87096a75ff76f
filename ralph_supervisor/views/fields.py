"""The status for programs: `ralph --status --json` and `.ralph/status.json`."""

from datetime import datetime

import msgspec

from ralph_supervisor.core.ending import End, Reason
from ralph_supervisor.core.records import Caveats, Undelivered, Waiting
from ralph_supervisor.plans.model import Summary
from ralph_supervisor.text import plain
from ralph_supervisor.views.overview import Idle, Overview, tag
from ralph_supervisor.views.wording import stamp

# In the words of frankbria's tool, by exit reason or else by status.
_LAST_ACTION = {
    "running": "executing",
    "waiting": "api_limit",
    "completed": "graceful_exit",
    "halted": "failed",
    "stopped": "interrupted",
    "crashed": "interrupted",
    Reason.CIRCUIT_OPEN: "circuit_breaker_open",
    Reason.QUOTA_EXHAUSTED: "api_limit_exit",
    Reason.MAX_COST: "cost_limit",
}


class Fields(msgspec.Struct, frozen=True, kw_only=True):
    """The defaults are those of a project that has never run."""

    status: str = "idle"
    exit_reason: str = ""
    message: str = ""
    project: str
    run: int | None = None
    timestamp: str
    started: str | None = None
    ended: str | None = None
    evidence: dict[str, int] = {}
    loop_count: int = 0
    reviews: int = 0
    cost_usd: float = 0.0
    current_task: str | None = None
    circuit: str = "CLOSED"
    waiting_until: str | None = None
    tasks: Summary
    plan_file: str
    plan_changed: bool = False
    flaky: tuple[str, ...] = ()
    undelivered: Undelivered | None = None
    caveats: Caveats = {}
    copies: str | None = None
    calls_made_this_hour: int = 0
    max_calls_per_hour: int
    tokens_used_this_hour: int = 0
    max_tokens_per_hour: int
    next_reset: str
    last_action: str = ""
    sandbox: dict[str, str] = msgspec.field(default_factory=lambda: {"provider": "none"})


def fields_of(overview: Overview) -> Fields:
    run, usage, status = overview.run, overview.usage, overview.status
    end = run.phase if isinstance(run.phase, End) else None
    wait = run.phase if isinstance(run.phase, Waiting) and overview.live else None
    reason = end.reason.value if end else ""
    working = [] if end else sorted(run.assignments.items())
    return Fields(
        status=status,
        exit_reason=reason,
        message=end.message if end else wait.reason if wait else "",
        project=plain(str(overview.root)),
        run=run.id,
        timestamp=stamp(overview.now),
        started=stamp(run.started),
        ended=stamp(run.updated) if end else None,
        evidence=overview.evidence,
        loop_count=run.loop_count,
        reviews=run.reviews,
        cost_usd=round(run.cost_usd, 6),
        current_task=working[0][1].title if working else None,
        circuit=tag(overview.breaker),
        waiting_until=stamp(wait.until) if wait else None,
        tasks=run.tasks,
        plan_file=run.plan_file,
        plan_changed=overview.plan_changed,
        flaky=run.flaky,
        undelivered=run.undelivered,
        caveats={kind: paths for kind, paths in run.caveats.items() if paths},
        copies=run.copies or None,
        calls_made_this_hour=usage.calls,
        max_calls_per_hour=run.caps.calls_per_hour,
        tokens_used_this_hour=usage.tokens,
        max_tokens_per_hour=run.caps.tokens_per_hour,
        next_reset=_local(wait.until if wait else usage.next_reset),
        last_action=_LAST_ACTION.get(reason) or _LAST_ACTION.get(status, status),
        sandbox={"provider": run.sandbox},
    )


def idle_fields(idle: Idle) -> Fields:
    return Fields(
        message=plain(idle.problem),
        project=plain(str(idle.root)),
        timestamp=stamp(idle.now),
        tasks=idle.tasks,
        plan_file=idle.plan_file,
        max_calls_per_hour=idle.caps.calls_per_hour,
        max_tokens_per_hour=idle.caps.tokens_per_hour,
        next_reset=_local(idle.now),
    )


def as_json(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value).decode(), indent=2)


def _local(at: datetime) -> str:
    return f"{at.astimezone():%H:%M:%S}"
