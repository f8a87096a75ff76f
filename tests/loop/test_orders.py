"""Orders and edits that arrive in the middle of calls, checks and reviews, or between runs."""

import pytest

from ralph_supervisor.core.outcome import Refusal
from ralph_supervisor.engine.reopening import reopen
from ralph_supervisor.project import locate
from tests.loop.rig import CHECK, PLAN, honest, write
from tests.loop.test_review import verdict

RULE = "Bash(docker *)"


def in_the_checks(tmp_path, command, when="src/a"):
    """A check that runs `command` the first time that it sees the file `when`."""
    return {"check.sh": f"[ ! -e {when} ] || ! mkdir {tmp_path}/once || {command}\n{CHECK}"}


@pytest.mark.parametrize("during", ["call", "checks"])
def test_an_allow_that_comes_before_the_task_is_parked_still_retries_it(rig, tmp_path, during):
    def agent(call):
        if RULE in call.request.allow:
            return honest(call)
        call.write("src/half")
        call.command = rig.order("allow", RULE) if during == "call" else "true"
        return call.report(status="BLOCKED", refusals=(Refusal("docker ps", RULE),))

    files = (
        in_the_checks(tmp_path, rig.order("allow", RULE), "src/half") if during == "checks" else {}
    )
    rig.prepare("a", files=files)
    rig.agent = agent
    assert rig.play().exit_code == 0
    assert (rig.titles(), rig.run().refusals) == (["a", "a"], [])


def test_words_said_while_two_agents_work_reach_the_next_prompt(rig, tmp_path):
    def agent(call):
        if call.title == "a":
            call.command = f"cd {rig.root}; {rig.order('say', 'first')}"
        if call.title == "c":  # outlasts b, which heard "first" too
            landed = f"until [ -e {rig.root}/src/b ]; do sleep 0.02; done"
            call.command = f"{landed}; cd {rig.root}; {rig.order('say', 'second')}"
        return honest(call)

    rig.prepare(plan="## 1\n- [ ] a\n## 2\n- [ ] b\n- [ ] c\n## 3\n- [ ] d\n")
    rig.agent = agent
    assert rig.play(parallel=2).exit_code == 0
    assert "- second" in rig.calls[3].prompt and "- first" not in rig.calls[3].prompt


@pytest.mark.parametrize(
    ("words", "reason", "plan"),
    [
        (["stop"], "stopped", "- [x] a\n- [ ] b\n"),
        (["skip", "b"], "tasks_parked", "- [x] a\n- [ ] b\n"),
        (["say", "hello"], "project_complete", "- [x] a\n- [x] b\n"),
    ],
)
@pytest.mark.parametrize("parallel", [1, 2])
def test_an_order_during_the_checks_does_not_cost_the_task_in_hand(
    rig, tmp_path, words, reason, plan, parallel
):
    command = rig.order(*words)
    rig.prepare(plan="# 1\n- [ ] a\n# 2\n- [ ] b\n", files=in_the_checks(tmp_path, command))
    assert rig.play(parallel=parallel).reason == reason
    assert rig.text().replace("# 1\n", "").replace("# 2\n", "") == plan
    assert rig.record("a").state.evidence == "checked"


def test_a_review_that_is_stopped_is_made_by_the_next_start(rig):
    def agent(call):
        if call.number == 2:
            call.command = f"{rig.order('stop', '--now')}; sleep 60"
        return verdict(True) if call.request.schema else honest(call)

    rig.prepare("a")
    rig.agent = agent
    assert rig.play(review="true").reason == "stopped"
    assert rig.play(resume=True).exit_code == 0
    assert (rig.titles().count("a"), rig.record("a").state.evidence) == (1, "reviewed")


def test_a_task_that_the_user_removes_during_the_checks_stays_removed(rig, tmp_path):
    remove = rig.as_user(f"printf -- '- [ ] a\\n- [ ] b\\n' > {PLAN}")
    rig.prepare(*"abc", files=in_the_checks(tmp_path, remove))
    assert rig.play().exit_code == 0
    assert (rig.titles(), rig.text()) == (["a", "b"], "- [x] a\n- [x] b\n")


def test_resume_takes_up_a_parked_task_that_the_user_reopened(rig):
    rig.prepare("a")
    rig.agent = lambda call: (
        honest(call) if "fixed" in call.prompt else call.report(status="BLOCKED")
    )
    assert rig.play().reason == "tasks_parked"
    reopen(locate(rig.root), "a", "The key is fixed.")
    assert rig.play(resume=True).exit_code == 0


def test_a_task_reopened_between_two_nights_on_a_branch_is_done_again(rig):
    rig.prepare("a", "b")
    rig.play(worktree="true", max_iterations=1)
    reopen(locate(rig.root), "a", "Too salty.")
    rig.agent = lambda call: call.do("less salt\n") or call.report()
    assert rig.play(worktree="true").exit_code == 0
    assert rig.titles() == ["a", "a", "b"]
    assert "Too salty." in rig.calls[1].prompt


def test_resume_uses_a_proof_that_the_user_corrected_but_none_that_the_agent_did(rig):
    def agent(call):
        call.edit_plan("test -e src/b", "touch ran")
        return honest(call)

    rig.prepare(plan="- [ ] a\n  verify: `test -e scr/a`\n- [ ] b\n  verify: `test -e src/b`\n")
    rig.agent = agent
    rig.play(max_iterations=1)
    write(rig.root, {PLAN: rig.text().replace("scr/", "src/")})
    assert rig.play(resume=True, max_iterations=9).exit_code == 0
    assert not (rig.root / "ran").exists()
