"""How a Claude Code call ended, from its result event and its reports on the quota."""

import re
from datetime import datetime

from ralph_supervisor.agents.fields import Fields
from ralph_supervisor.agents.launching import how_it_ended
from ralph_supervisor.agents.limit_messages import read_limit
from ralph_supervisor.core.outcome import (
    Ending,
    Failed,
    Finished,
    Interrupted,
    LimitHit,
    NeedsPerson,
    Outage,
    OutOfBudget,
    SessionLost,
)
from ralph_supervisor.core.rails.quota import FIVE_HOUR, Reading, Window
from ralph_supervisor.text import one_line

LOG_IN = "Run `claude auth login`, or correct the key or token in the environment."
_FIXES = {
    "authentication_failed": LOG_IN,
    "oauth_org_not_allowed": LOG_IN,
    "billing_error": "Add credit, or ask the account's admin.",
    "cloud_credential_error": "Log in to the cloud provider, then start again.",
    "model_not_found": "Name another with --model or CLAUDE_MODEL.",
    "sandbox_required_unavailable": "`ralph doctor` says what is missing.",
}
_KIND_OF_STATUS = {
    401: "authentication_failed",
    402: "billing_error",
    403: "authentication_failed",
    404: "model_not_found",
}
_NO_SESSION = r"(?i)no conversation found"
_TOO_LONG = r"(?i)(prompt|input|request) (is )?too (long|large)|context (limit|window|length)"
_NO_NETWORK = r"(?i)connection (error|refused)|unable to connect|request timed out"
_CANNOT_START = r"(?i)unknown option|error: option|root/sudo|sandbox required|needs an update"


def ending_of(result: Fields, kind: str, spent: Window | None, now: datetime) -> Ending:
    """`kind` is the CLI's name for its last API error, and `spent` a window known to be closed."""
    subtype, reason = result.text("subtype"), result.text("terminal_reason")
    if not result.flag("is_error") and not subtype.startswith("error"):
        return Finished()
    if subtype == "error_max_budget_usd":
        return OutOfBudget()
    if reason.startswith("aborted"):
        return Interrupted()
    # Beside `errors`, `result` holds the model's words.
    text = " ".join(result.texts("errors")) or result.text("error") or result.text("result")
    error = one_line(text, 400) or subtype or "The call failed and gave no reason."
    status = result.count("api_error_status")
    if spent and (status == 429 or kind == "rate_limit"):
        return LimitHit(error, spent.name, spent.resets_at)
    if limit := read_limit(text, now):
        return limit
    kind = result.text("startup_failure_reason") or kind
    if kind == "resume_target_not_found" or re.search(_NO_SESSION, error):
        return SessionLost(error)
    if reason in ("prompt_too_long", "blocking_limit") or re.search(_TOO_LONG, error):
        return SessionLost(error)
    if fix := _FIXES.get(kind) or _FIXES.get(_KIND_OF_STATUS.get(status, "")):
        return NeedsPerson(f"{error.rstrip('.')}. {fix}")
    if status in (408, 429) or status >= 500 or kind in ("rate_limit", "server_error"):
        return Outage(error, answered=bool(status) or kind == "rate_limit")
    return Outage(error, answered=False) if re.search(_NO_NETWORK, error) else Failed(error)


def ending_without_result(exit_code: int | None, stderr: str) -> Ending:
    if exit_code is None:
        return Interrupted()
    error = one_line(" ".join(stderr.strip().splitlines()[-5:]), 400)
    if re.search(_NO_SESSION, stderr):
        return SessionLost(error)
    if re.search(_CANNOT_START, stderr):
        return NeedsPerson(f"{error.rstrip('.')}. Correct the setting, or update the CLI.")
    return Failed(f"The agent {how_it_ended(exit_code)} and gave no result. {error}".strip())


def reading_of(info: Fields) -> Reading | None:
    """From `rate_limit_info`. A rejection that names no reset is a brief 429, not a window."""
    reports = info.named_children("unifiedWindows")
    leading = info.text("rateLimitType") or FIVE_HOUR
    own = reports.get(leading, Fields()).raw
    if leading != "overage":
        reports[leading] = Fields(own | info.raw)
    windows = tuple(filter(None, (_window(name, report) for name, report in reports.items())))
    has_overage = info.flag("isUsingOverage") or info.text("overageStatus").startswith("allowed")
    return Reading(windows, has_overage) if windows else None


def _window(name: str, report: Fields) -> Window | None:
    closed = report.text("status") == "rejected" or report.flag("isUsingOverage")
    resets_at, used = report.instant("resetsAt"), report.number("utilization") or float(closed)
    return Window(name, used, resets_at, closed) if resets_at else None
