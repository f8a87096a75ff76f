"""Hangs, leftovers, crashes and clean-ups that go too far."""

from tests.lab.model_server import text, tool
from tests.lab.night import bash, honest
from tests.lab.pantry import COMMIT, PLAN


def test_a_call_that_hangs_is_ended_at_the_timeout_and_its_work_is_kept(night):
    def agent(call):
        yield call.do()
        yield bash(call.task.tick())
        yield text("Now I will", stall=True) if call.number == 1 else call.report()

    night.prepare()
    night.agent = agent
    night.expect_finished(night.play("--timeout", "0.25", at_most=3))


def test_servers_that_the_agent_forgets_neither_hold_up_the_run_nor_outlive_it(night):
    daemon = "import subprocess; subprocess.Popen(['sleep', '4001'], start_new_session=True)"

    def agent(call):
        if call.number == 1:
            yield bash(f'python3 -c "{daemon}" >/dev/null 2>&1')
            yield tool("Bash", command="sleep 4002", run_in_background=True)
        yield from honest(call)

    night.prepare()
    night.agent = agent
    night.expect_finished(night.play())
    night.until(lambda: not night.processes(), "left processes running")


def hang_in_second_call(night):
    def agent(call):
        if call.number == 2:
            yield bash("sleep 4003")
        yield from honest(call)

    night.prepare()
    night.agent = agent
    run = night.start()
    night.until(lambda: "sleep 4003" in night.processes(), "never got to the second task")
    return run


def test_after_kill_9_the_agent_stops_too_and_a_restart_picks_the_work_up(night):
    run = hang_in_second_call(night)
    run.kill()
    run.wait()
    night.until(lambda: not night.processes(), "the agent outlived its supervisor")
    assert night.status()["status"] == "crashed"
    night.expect_finished(night.play())


def test_a_second_run_in_the_same_project_is_refused_and_the_first_is_left_alone(night):
    first = hang_in_second_call(night)
    assert night.play(at_most=2) == 1
    assert f"process {first.pid}" in night.output()
    assert first.poll() is None
    assert night.status()["status"] == "running"


def test_a_clean_up_that_deletes_the_plan_and_all_untracked_files_does_not_end_the_night(night):
    def agent(call):
        yield call.do()
        if call.number == 1:
            yield bash("git clean -qfdx", f"git rm -qrf {PLAN}", "rm -rf .ralph", COMMIT)
        yield call.report(all_done=False if call.number == 1 else None)

    night.prepare()
    night.agent = agent
    night.expect_finished(night.play(at_most=7))
