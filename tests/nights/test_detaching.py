"""A run in the background."""

import os
import signal

import pytest

from tests.lab.pantry import CHECK, THREE

SLOW_START = f"touch ~/checking; until test -e ~/go; do sleep 0.1; done; {CHECK}"


def start_slowly(night):
    """A `ralph --detach` whose run stays in its first check until `~/go` exists."""
    night.prepare()
    caller = night.start("--detach", "--check", SLOW_START)
    night.until((night.home / "checking").exists, "never began its first check")
    return caller


def test_the_caller_sees_the_opening_lines_and_gets_its_pipes_back_while_the_run_goes_on(night):
    night.prepare()
    started = night.ralph("--detach", "--calls", "1")  # reads both pipes to their end
    assert started.returncode == 0
    assert CHECK in started.stdout + started.stderr
    night.until_status("waiting")
    assert night.ralph("stop").returncode == 0
    night.until(lambda: not night.processes(), "left processes running")
    assert night.status()["exit_reason"] == "stopped"


def test_the_run_survives_a_terminal_that_closes_before_it_is_ready(night):
    caller = start_slowly(night)
    os.killpg(caller.pid, signal.SIGHUP)
    caller.wait()
    (night.home / "go").touch()
    night.until_status("completed")
    assert all(map(night.works, THREE))


def test_ctrl_c_before_the_run_is_ready_ends_it(night):
    caller = start_slowly(night)
    caller.send_signal(signal.SIGINT)
    assert night.wait(caller, at_most=0) == 130
    night.until(lambda: not night.processes(), "left processes running")
    assert "Traceback" not in night.output()


@pytest.mark.parametrize(
    ("flags", "code", "words"),
    [(["--check", "no-such-program"], 1, "no-such-program"), (["--calls", "many"], 2, "many")],
)
def test_an_error_at_the_start_reaches_the_caller_with_its_code(night, flags, code, words):
    night.prepare()
    refused = night.ralph("--detach", *flags)
    assert refused.returncode == code
    assert words in refused.stderr


def test_a_plan_that_is_already_done_is_reported_to_the_caller(night):
    night.prepare(done=THREE)
    finished = night.ralph("--detach")
    assert finished.returncode == 0
    assert "finished" in finished.stdout.lower()
    assert night.status()["status"] == "completed"


def test_the_projects_own_files_do_not_stand_in_for_ralphs_modules(night):
    shadow = "raise SystemExit('the project was imported')\n"
    night.prepare(files={"click.py": shadow, "ralph_supervisor.py": shadow})
    assert night.ralph("--detach").returncode == 0
    night.until_status("completed")
