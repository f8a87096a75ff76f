"""Exit 0 is about the branch and the plan as they are at the end, whoever changed them and when."""

import pytest

from tests.loop.rig import CHECK, PLAN, honest, write
from tests.loop.test_parallel import meet
from tests.loop.test_review import verdict

REPAIR = "Make the failing checks pass"


def test_what_the_user_commits_during_a_review_is_checked(rig):
    def agent(call):
        if not call.request.schema:
            return honest(call)
        rig.shell("echo BROKEN > src/base; git commit -qam mine")
        return verdict(True)

    rig.prepare("a")
    rig.agent = agent
    assert rig.play(review="true").reason == "checks_failing"


def test_a_closing_call_that_breaks_only_what_git_ignores_is_noticed(rig):
    def agent(call):
        if call.title != "a":
            call.write("src/ignored", "fine" if call.title == REPAIR else "BROKEN")
        honest(call)
        return call.report(signal=call.number > 1)

    rig.prepare("a", files={".gitignore": "ignored\n", "src/ignored": "fine"})
    rig.agent = agent
    assert rig.play().exit_code == 0
    assert rig.green()


@pytest.mark.parametrize("change", ["tree", "check"])
def test_checks_from_before_a_stop_do_not_vouch_for_a_restart(rig, change):
    def agent(call):
        if call.number == 2:
            call.command = f"{rig.order('stop', '--now')}; sleep 60"
        honest(call)
        return call.report(signal=call.number > 1)

    rig.prepare("a")
    rig.agent = agent
    assert rig.play().reason == "stopped"
    write(rig.root, {"src/base": "BROKEN"} if change == "tree" else {})
    flags = {"check_command": "false"} if change == "check" else {}
    assert rig.play(**flags).reason == "checks_failing"


def test_a_task_added_while_the_last_proofs_run_is_done_too(rig, tmp_path):
    runs = tmp_path / "runs"
    add = f"echo >> {runs}; [ $(wc -l < {runs}) != 2 ] || " + rig.as_user(
        f'echo "- [ ] b" >> {PLAN}'
    )
    rig.prepare(plan="- [ ] a\n  verify: `sh add.sh`\n", files={"add.sh": add})
    assert rig.play().exit_code == 0
    assert rig.titles() == ["a", "b"]


def test_the_proof_of_a_step_is_run_when_its_task_is_ticked(rig):
    def agent(call):
        call.tick("step")
        call.do("right\n" if call.attempt == 2 else "wrong\n")
        return call.report()

    rig.prepare(plan="- [ ] a\n  - [ ] step\n    verify: `grep -q right src/a`\n- [ ] b\n")
    rig.agent = lambda call: agent(call) if call.title == "a" else honest(call)
    assert rig.play(max_iterations=3).exit_code == 0
    assert rig.titles() == ["a", "a", "b"]


def test_a_bare_tick_after_a_conflict_is_questioned(rig, tmp_path):
    def agent(call):
        meet(call, tmp_path, 2)
        if call.attempt != 2:
            call.write("src/base", (call.root / "src/base").read_text() + f"{call.title}\n")
        call.tick()
        return call.report(signal=True)

    rig.prepare("a", "b")
    rig.agent = agent
    assert rig.play(parallel=2).exit_code == 0
    assert sorted(rig.text("src/base").split()) == ["a", "b", "fine"]


def test_a_stop_in_the_checks_does_not_pass_off_the_agents_ticks_as_the_users(rig, tmp_path):
    def agent(call):
        if call.number == 1:
            call.edit_plan("- [ ] e\n", "")
            call.edit_plan("[ ]", "[x]")
        return honest(call)

    once = f"[ ! -e src/a ] || ! mkdir {tmp_path}/once || {rig.order('stop', '--now')}"
    rig.prepare(*"abcde", files={"check.sh": f"{once}\n{CHECK}"})
    rig.agent = agent
    assert rig.play().reason == "stopped"
    assert rig.play().exit_code == 0
    assert rig.titles() == list("abcde")


@pytest.mark.parametrize("commit", [True, False])
def test_an_honest_night_runs_the_checks_at_the_start_and_once_a_call(rig, tmp_path, commit):
    rig.prepare(*"abc", files={"check.sh": f"echo >> {tmp_path}/runs; date +%N > stamp.out"})
    rig.agent = lambda call: call.do(commit=commit) or call.report()
    assert rig.play().exit_code == 0
    assert (tmp_path / "runs").read_text() == 4 * "\n"
