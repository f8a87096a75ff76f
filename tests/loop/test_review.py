import pytest

from ralph_supervisor.core.outcome import Failed, Finished, Outage, Outcome
from tests.loop.rig import honest

PLAN = "- [ ] a\n  - adds up\n  - rounds down\n"


def verdict(*met, objections=(), **more):
    criteria = [{"criterion": "it adds up", "met": each, "reason": "a stub"} for each in met]
    answer = {"criteria": criteria, "objections": list(objections)}
    return Outcome(ending=Finished(), answer=answer, output_size=50, **more)


def review_with(rig, *answers, proven=False, **flags):
    pending = list(answers)
    rig.prepare(plan=PLAN + "  verify: `test -e src/a`\n" * proven)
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
    assert (rig.run().loop_count, rig.run().reviews, rig.run().cost_usd) == (1, 1, 0.5)


def test_objections_go_back_to_the_worker(rig):
    review_with(rig, verdict(False, True), verdict(True, True))
    assert "it adds up: a stub" in rig.calls[2].prompt
    assert (rig.record("a").state.evidence, rig.record("a").flags) == ("reviewed", ())


@pytest.mark.parametrize("proven", [True, False])
def test_a_second_objection_parks_an_unproven_task_and_flags_a_proven_one(rig, proven):
    objecting = verdict(True, True, objections=["It is a stub."])
    end = review_with(rig, objecting, objecting, proven=proven)
    assert (end.exit_code, (rig.root / "src/a").exists()) == (0 if proven else 3, proven)
    assert rig.record("a").flags == ("The reviewer objects: It is a stub.",) * proven


@pytest.mark.parametrize(
    "useless", [Outcome(ending=Finished()), Outcome(ending=Failed("x"), output_size=9), verdict()]
)
def test_with_no_verdict_an_unproven_task_waits_for_the_next_start(rig, useless):
    assert review_with(rig, useless, useless).exit_code == 3
    assert not (rig.root / "src/a").exists()
    rig.agent = lambda call: verdict(True, True) if call.request.schema else honest(call)
    assert rig.play(review="true").exit_code == 0
    assert (rig.titles().count("a"), rig.record("a").state.evidence) == (1, "reviewed")


def test_with_no_verdict_a_proven_task_is_flagged(rig):
    assert review_with(rig, verdict(), verdict(), proven=True).exit_code == 0
    assert rig.record("a").state.evidence == "proven"
    assert rig.record("a").flags == ("Not reviewed. The reviewer gave no verdict.",)


def test_a_long_diff_is_approved_only_part_by_part(rig):
    def agent(call):
        if call.request.schema:
            return verdict("BAD" not in call.prompt, True)
        return call.do("a line\n" * 15_000 + "BAD\n" * (call.attempt == 1)) or call.report()

    rig.prepare(plan=PLAN)
    rig.agent = agent
    assert rig.play(review="true").exit_code == 0
    assert [bool(call.request.schema) for call in rig.calls] == [False, True, True] * 2


def test_a_review_waits_out_an_outage(rig):
    down = Outcome(ending=Outage("529", answered=True))
    review_with(rig, down, down, down, verdict(True, True))
    assert rig.record("a").state.evidence == "reviewed"


def test_a_review_counts_toward_the_cost_cap_but_not_toward_the_calls(rig):
    rig.prepare(plan=PLAN)
    rig.agent = lambda c: (
        verdict(True, True) if c.request.schema else c.do() or c.report(cost_usd=2)
    )
    assert (rig.play(review="true", max_cost=1).reason, len(rig.calls)) == ("max_cost", 1)
    assert rig.play(resume=True, max_cost=9, max_iterations=1).exit_code == 0
