import os
import signal
import subprocess

import psutil
import pytest

from ralph_supervisor.processes.guardian import end_marked, guarded
from tests.processes.test_processes import SETSID, SUPERVISOR


@pytest.fixture
def start(sleepers, tmp_path):
    """Starts a guarded run whose agent, NAME, has left NAME-server behind."""
    runs = []

    def begin(name, mark="", first=""):
        call = f"{sleepers.behind(f'{name}-server', SETSID, first)}; {sleepers.command(name)}"
        arguments = [f"{tmp_path}{mark}", tmp_path / f"{name}.stamp", call]
        runs.append(subprocess.Popen([*SUPERVISOR.split(), *arguments], process_group=0))
        sleepers.process(name)
        return runs[-1]

    yield begin
    for run in runs:
        run.kill()
        run.wait()


def watcher_of(pid):
    children = (c for c in psutil.process_iter(["ppid", "cmdline"]) if c.info["ppid"] == pid)
    return next(child for child in children if "ralph-guardian" in (child.info["cmdline"] or ()))


def test_after_kill_9_everything_ends_and_the_stamp_is_touched(start, sleepers, tmp_path):
    run = start("agent", first="trap '' INT TERM")
    watcher = watcher_of(run.pid)
    os.killpg(run.pid, signal.SIGKILL)
    sleepers.until((tmp_path / "agent.stamp").exists)
    assert not sleepers.alive("agent")
    assert not sleepers.alive("agent-server")
    sleepers.until(lambda: not watcher.is_running() or watcher.status() == psutil.STATUS_ZOMBIE)


def test_an_agent_whose_label_cannot_be_read_ends_too(sleepers, tmp_path):
    call = f"{SETSID} {sleepers.command('command')} & {sleepers.command('agent')}"
    arguments = [f"{tmp_path}-unlabelled", tmp_path / "stamp", call]
    with subprocess.Popen([*SUPERVISOR.split(), *arguments]) as run:
        assert sleepers.alive("agent") and sleepers.alive("command")
        run.kill()
    sleepers.until((tmp_path / "stamp").exists)
    assert not sleepers.alive("agent") and not sleepers.alive("command")


def test_the_watcher_of_a_killed_run_spares_the_next_run(start, sleepers, tmp_path):
    first, _ = start("first"), start("second")
    first.kill()
    sleepers.until((tmp_path / "first.stamp").exists)
    assert not sleepers.alive("first-server")
    assert sleepers.alive("second") and sleepers.alive("second-server")


def test_the_next_start_ends_what_a_run_and_its_watcher_left(start, sleepers, tmp_path):
    run, _ = start("agent"), start("stranger", mark="-another-project")
    watcher_of(run.pid).kill()
    run.kill()
    run.wait()
    assert sleepers.alive("agent")
    end_marked(str(tmp_path))
    assert not sleepers.alive("agent") and not sleepers.alive("agent-server")
    assert sleepers.alive("stranger") and sleepers.alive("stranger-server")


def test_a_run_that_ends_well_leaves_no_watcher_and_no_stamp(tmp_path):
    with guarded(str(tmp_path), tmp_path / "stamp"):
        watcher = watcher_of(os.getpid())
    assert not watcher.is_running()
    assert not (tmp_path / "stamp").exists()


def test_the_watcher_holds_no_descriptor_of_the_run(tmp_path):
    reading, writing = os.pipe()
    os.set_inheritable(writing, True)
    with guarded(str(tmp_path), tmp_path / "stamp"):
        os.close(writing)
        assert os.read(reading, 1) == b""
    os.close(reading)
