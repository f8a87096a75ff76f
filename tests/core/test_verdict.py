from hypothesis import given
from hypothesis import strategies as st

from ralph_supervisor.core.claim import Claim
from ralph_supervisor.core.rails import exit_gate
from ralph_supervisor.core.verdict import Accept, Facts, Park, Question, Reject, Tally, decide

FACTS = st.builds(
    Facts,
    claimed=st.booleans(),
    failure=st.booleans(),
    doubts=st.sampled_from([(), ("no_change",), ("weakened",), ("no_change", "weakened")]),
    blocked=st.sampled_from([None] * 9 + ["no key"]),
)


def verdicts(*calls):
    tally, found = Tally(), []
    for facts in calls:
        tally, verdict = decide(tally, facts)
        found.append(type(verdict))
    return found


def test_the_third_rejection_parks():
    assert verdicts(*[Facts(claimed=True, failure=True)] * 3) == [Reject, Reject, Park]


def test_each_doubt_is_asked_once():
    bare, weak = (Facts(claimed=True, doubts=(doubt,)) for doubt in ("no_change", "weakened"))
    assert verdicts(bare, weak, weak) == [Question, Question, Accept]


def test_sound_work_is_accepted_even_if_the_agent_says_that_it_is_blocked():
    assert verdicts(Facts(claimed=True, blocked="on the next one")) == [Accept]


def test_a_call_that_was_cut_short_is_not_held_against_the_task():
    cut_short = Facts(claimed=True, failure=True, cut_short=True)
    assert set(verdicts(*[cut_short] * 20)) == {Reject}


def test_a_ticked_step_gives_the_task_its_calls_again():
    idle, step = Facts(claimed=False), Facts(claimed=False, step_ticked=True)
    assert verdicts(*[idle] * 9, step, *[idle] * 10).index(Park) == 19


@given(st.lists(FACTS, min_size=10, max_size=10))
def test_a_task_is_settled_within_ten_calls_and_never_accepted_failing(calls):
    found = verdicts(*calls)
    assert {Accept, Park} & set(found)
    accepted = [facts for facts, verdict in zip(calls, found, strict=True) if verdict is Accept]
    assert all(facts.claimed and not facts.failure for facts in accepted)


@given(
    st.builds(Claim, st.booleans(), st.booleans(), st.booleans()),
    st.integers(0, 2),
    st.sampled_from([True, False, None]),
)
def test_the_gate_never_opens_without_the_signal_or_against_a_veto(claim, open_tasks, checks):
    if exit_gate.opens(claim, open_tasks, checks):
        assert claim.exit_signal and not open_tasks and checks is not False


def test_with_no_checks_the_gate_needs_one_more_word_from_the_agent():
    assert exit_gate.opens(Claim(exit_signal=True), 0, True)
    assert not exit_gate.opens(Claim(exit_signal=True), 0, None)
    assert exit_gate.opens(Claim(exit_signal=True, tests_pass=True), 0, None)
