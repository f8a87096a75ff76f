import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_supervisor.core.claim import read_claim


def block(*lines):
    return "\n".join(["---RALPH_STATUS---", *lines, "---END_RALPH_STATUS---"])


@pytest.mark.parametrize(
    "message",
    [
        block("EXIT_SIGNAL: true"),
        f"Done.\n```\n{block('STATUS: COMPLETE', 'EXIT_SIGNAL: true')}\n```",
        block("EXIT_SIGNAL: True  (all done)").replace("\n", "\r\n"),
        block("**EXIT_SIGNAL:** `true`"),
        "RALPH_STATUS:\n  STATUS: COMPLETE\n  EXIT_SIGNAL: true",
        f"{block('EXIT_SIGNAL: false')}\n{block('EXIT_SIGNAL: true')}",
        "All stories pass.\n<promise>COMPLETE</promise>\n",
    ],
)
def test_these_give_the_exit_signal(message):
    assert read_claim(message).exit_signal


@pytest.mark.parametrize(
    "message",
    [
        "",
        "EXIT_SIGNAL: true",
        "It is too early for <promise>COMPLETE</promise>.",
        block("STATUS: COMPLETE", "TASKS_COMPLETED_THIS_LOOP: 1", "EXIT_SIGNAL: false"),
        block("EXIT_SIGNAL: true | false"),
        block("EXIT_SIGNAL: false", "RECOMMENDATION: next time, EXIT_SIGNAL: true"),
        f"{block('EXIT_SIGNAL: true')}\n{block('STATUS: IN_PROGRESS')}",
        f"{block('STATUS: IN_PROGRESS')}\nEXIT_SIGNAL: true",
    ],
)
def test_these_do_not(message):
    assert not read_claim(message).exit_signal


def test_a_blocked_agent_is_quoted_with_its_recommendation():
    claim = read_claim(f"No key.\n\n{block('STATUS: BLOCKED', 'RECOMMENDATION: Add one.')}")
    assert (claim.blocked, claim.words) == (True, "No key. Add one.")


def test_the_block_claims_the_task_and_gives_its_commit_message():
    claim = read_claim(block("**TASK_DONE:** true", "COMMIT_MESSAGE: fix: round the eggs"))
    assert (claim.task_done, claim.commit_message) == (True, "fix: round the eggs")
    assert not read_claim(block("TASK_DONE: true | false")).task_done
    assert not read_claim("TASK_DONE: true").task_done


@given(st.text())
def test_any_prose_leaves_the_last_block_in_force_and_the_quote_short(prose):
    claim = read_claim(f"{prose * 50}\n{block('STATUS: BLOCKED')}")
    assert claim.blocked
    assert len(claim.words) <= 401
