import pytest

from ralph_supervisor.core.outcome import Failed, Finished, Outage, Outcome
from tests.loop.rig import honest

PLAN = "- [ ] a\n  - adds up\n  - rounds down\n"


def verdict(*met, objections=(), **more):
    criteria = [{"criterion": "it adds up", "met": each, "reason": "a stub"} for each in met]
    answer = {"criteria": criteria, "objections": list(objections)}
    return Outcome(ending=Finished(), answer=answer, output_size=50, **more)


def review_with(rig, *answers, **flags):
    pending = list(answers)
    rig.prepare(plan=PLAN)
    rig.agent = lambda call: pending.pop(0) if call.request.schema else honest(call)
    end = rig.play(review="true", **flags)
    assert not pending
    return end


def test_an_approved_task_is_reviewed_by_a_fresh_call_that_saw_its_diff(rig):
    assert review_with(rig, verdict(True, True, cost_usd=0.5), review_model="big").exit_code == 0
    request = rig.calls[1].request
    assert (request.resume, request.model) == (None, "big")
    assert "rounds down" in request.prompt and "+fine" in request.prompt
    assert rig.record("a").state.evidence == "reviewed"
    assert (rig.run().loop_count, rig.run().cost_usd) == (2, 0.5)


def test_objections_go_back_to_the_worker(rig):
    review_with(rig, verdict(False, True), verdict(True, True))
    assert "it adds up: a stub" in rig.calls[2].prompt
    assert (rig.record("a").state.evidence, rig.record("a").flags) == ("reviewed", ())


def test_after_two_rounds_the_objections_are_flagged(rig):
    objecting = verdict(True, True, objections=["The test asserts nothing."])
    assert review_with(rig, objecting, objecting).exit_code == 0
    assert rig.record("a").state.evidence == "checked"
    assert rig.record("a").flags == ("The reviewer objects: The test asserts nothing.",)


@pytest.mark.parametrize(
    "useless",
    [Outcome(ending=Finished()), Outcome(ending=Failed("crashed"), output_size=9), verdict()],
)
def test_no_verdict_is_no_approval(rig, useless):
    review_with(rig, useless, useless)
    assert rig.record("a").state.evidence == "checked"
    assert rig.record("a").flags == ("Not reviewed: the reviewer gave no verdict.",)


def test_a_review_waits_out_an_outage(rig):
    down = Outcome(ending=Outage("529", answered=True))
    review_with(rig, down, down, down, verdict(True, True))
    assert rig.record("a").state.evidence == "reviewed"


def test_no_review_starts_past_a_cap(rig):
    review_with(rig, max_iterations=1)
    assert len(rig.calls) == 1
    assert "--max-iterations" in rig.record("a").flags[0]
