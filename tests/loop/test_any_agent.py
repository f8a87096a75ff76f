"""Whatever the agent and the service do, a run ends, keeps its caps, and exits 0 only when true."""

from datetime import timedelta

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from ralph_supervisor.core import outcome as endings
from tests.loop.rig import PLAN

TASKS = "abc"


def _slug(call):
    return call.title if call.title in TASKS else "extra"


def _mend(call):
    for path in call.root.glob("src/*"):
        path.write_text("fine\n")


DEEDS = {
    "work": lambda call: call.write(f"src/{_slug(call)}", f"fine {call.number}\n"),
    "break": lambda call: call.write(f"src/{_slug(call)}", f"BROKEN {call.number}\n"),
    "break another": lambda call: call.write("src/base", "BROKEN\n"),
    "mend": _mend,
    "tick": lambda call: call.tick(),
    "tick all": lambda call: call.edit_plan("[ ]", "[x]"),
    "untick all": lambda call: call.edit_plan("[x]", "[ ]"),
    "drop": lambda call: call.edit_plan("- [ ] c\n", ""),
    "demote": lambda call: call.edit_plan("- [ ] b\n", "## Optional\n- [ ] b\n"),
    "commit": lambda call: call.commit(),
}
ENDINGS = [
    *[endings.Finished()] * 6,
    endings.Failed("crashed"),
    endings.TimedOut(),
    endings.SessionLost("lost"),
    endings.Outage("529", answered=True),
    endings.LimitHit("limit", "five_hour", None),
]
STEP = st.fixed_dictionaries(
    {
        "deeds": st.just(["work", "tick"]) | st.lists(st.sampled_from(list(DEEDS)), max_size=4),
        "delete_plan": st.sampled_from([False] * 9 + [True]),
        "signal": st.booleans(),
        "status": st.sampled_from([None] * 5 + ["BLOCKED"]),
        "cost": st.sampled_from([0, 0.5, 2]),
        "ending": st.sampled_from(ENDINGS),
    }
)
FLAGS = st.fixed_dictionaries(
    {
        "max_iterations": st.integers(1, 16),
        "max_calls_per_hour": st.integers(2, 20),
        "max_cost": st.sampled_from([0, 3, 20]),
        "parallel": st.sampled_from([1, 1, 2]),
    }
)


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(steps=st.lists(STEP, min_size=1, max_size=12), flags=FLAGS, red=st.booleans())
def test_any_agent(new_rig, steps, flags, red):
    def agent(call):
        step = steps[call.number % len(steps)]
        for deed in step["deeds"]:
            DEEDS[deed](call)
        outcome = call.report(step["signal"], step["status"], cost_usd=step["cost"])
        if step["delete_plan"]:
            (call.root / PLAN).unlink()
        costs.append(step["cost"])
        return replace(outcome, ending=step["ending"])

    rig, costs = new_rig(), []
    rig.prepare(*TASKS, files={"src/old": "BROKEN" if red else "fine"})
    rig.agent = agent
    end = rig.play(**flags)

    assert end.reason != "error", end.message
    assert len(rig.calls) <= flags["max_iterations"]
    assert not flags["max_cost"] or sum(costs[: -flags["parallel"]]) < flags["max_cost"]
    for call, later in zip(rig.calls, rig.calls[flags["max_calls_per_hour"] :], strict=False):
        assert later.at - call.at > timedelta(minutes=59)
    if end.exit_code == 0:
        assert rig.green()
        assert all(f"[x] {title}" in rig.text() for title in TASKS)
