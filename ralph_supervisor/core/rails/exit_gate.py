"""The dual exit gate: the agent's signal, and what Ralph can see for itself."""

from ralph_supervisor.core.claim import Claim

MAX_CLOSING_CALLS = 3


def opens(claim: Claim, open_tasks: int, checks_pass: bool | None) -> bool:
    """`checks_pass` is None when the project has no checks."""
    if open_tasks or checks_pass is False:
        return False
    indicators = (not open_tasks, checks_pass or claim.tests_pass, claim.all_complete)
    return claim.exit_signal and sum(indicators) >= 2


def wants_closing_call(claim: Claim, calls: int, closing_calls_left: int) -> bool:
    """With the plan finished: may the agent still have something in hand?"""
    return calls > 0 and closing_calls_left > 0 and not claim.exit_signal
