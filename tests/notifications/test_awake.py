"""Against stand-ins for the system's programs, which run the command that they are given."""

import subprocess
import sys

import psutil

from ralph_supervisor.processes.awake import keep_awake

HOLDERS = "caffeinate systemd-inhibit"
AGREES = 'echo $$ > pid; while [ "${1#-}" != "$1" ]; do shift; done; "$@"'


def is_alive(pid_file):
    try:
        return psutil.Process(int(pid_file.read_text())).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_the_machine_is_held_awake_only_while_the_run_lasts(install, tmp_path):
    install(HOLDERS, AGREES)
    with keep_awake() as awake:
        assert awake
        assert is_alive(tmp_path / "pid")
    assert not is_alive(tmp_path / "pid")


def test_the_hold_ends_when_the_run_is_killed(install, tmp_path, wait_for):
    install(HOLDERS, AGREES)
    program = (
        "import os\nfrom ralph_supervisor.processes.awake import keep_awake\n"
        "with keep_awake(): os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == -9
    wait_for(lambda: not is_alive(tmp_path / "pid"))


def test_a_system_that_refuses_is_not_said_to_stay_awake(install):
    install(HOLDERS, "exit 1")
    with keep_awake() as awake:
        assert not awake


def test_a_system_that_never_answers_does_not_hold_up_the_run(install, tmp_path):
    install(HOLDERS, "echo $$ > pid; exec sleep 6000")
    with keep_awake() as awake:
        assert not awake
    assert not is_alive(tmp_path / "pid")


def test_a_system_without_the_means_still_runs(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with keep_awake() as awake:
        assert not awake
