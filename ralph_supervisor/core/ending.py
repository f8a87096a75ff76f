"""The ways in which a run ends, and what the outside sees of each."""

from enum import StrEnum

from msgspec import Struct


class Reason(StrEnum):
    PROJECT_COMPLETE = "project_complete"
    PLAN_COMPLETE = "plan_complete"
    AGENT_UNAVAILABLE = "agent_unavailable"
    ERROR = "error"
    CIRCUIT_OPEN = "circuit_open"
    TASKS_PARKED = "tasks_parked"
    CHECKS_FAILING = "checks_failing"
    UNDELIVERED = "undelivered"
    MAX_ITERATIONS = "max_iterations"
    MAX_COST = "max_cost"
    DEADLINE = "deadline"
    QUOTA_EXHAUSTED = "quota_exhausted"
    STOPPED = "stopped"


_OUTSIDE = {
    Reason.PROJECT_COMPLETE: ("completed", 0),
    Reason.PLAN_COMPLETE: ("completed", 0),
    Reason.AGENT_UNAVAILABLE: ("halted", 1),
    Reason.ERROR: ("halted", 1),
    Reason.CIRCUIT_OPEN: ("halted", 3),
    Reason.TASKS_PARKED: ("halted", 3),
    Reason.CHECKS_FAILING: ("halted", 3),
    Reason.UNDELIVERED: ("halted", 3),
    Reason.MAX_ITERATIONS: ("stopped", 4),
    Reason.MAX_COST: ("stopped", 4),
    Reason.DEADLINE: ("stopped", 4),
    Reason.QUOTA_EXHAUSTED: ("stopped", 4),
    Reason.STOPPED: ("stopped", 130),
}


class End(Struct, frozen=True, tag="ended"):
    reason: Reason
    message: str
    terminated: bool = False  # by SIGTERM

    @property
    def status(self) -> str:
        return _OUTSIDE[self.reason][0]

    @property
    def exit_code(self) -> int:
        return 143 if self.terminated else _OUTSIDE[self.reason][1]
