import os
import subprocess
import sys
import threading
import time

import pytest

from ralph_supervisor.errors import RalphError
from ralph_supervisor.project import locate
from ralph_supervisor.store.lock import heartbeat_file, holder, holding, is_live, last_alive

HOLD = """
import pathlib, sys
from ralph_supervisor.project import locate
from ralph_supervisor.store.lock import holding
with holding(locate(pathlib.Path.cwd())):
    print("held", flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def other_run(project):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLD], cwd=project.root, **pipes) as run:
        assert run.stdout.readline() == b"held\n"
        yield run


def beat_from_elsewhere(project, seconds_ago):
    project.state_dir.mkdir(parents=True)
    heartbeat_file(project).write_text('{"pid": 4242, "host": "node-17"}')
    os.utime(heartbeat_file(project), (time.time() - seconds_ago,) * 2)


def test_a_second_run_is_refused_with_the_first_ones_process_and_the_way_out(project, other_run):
    before = last_alive(project)
    with pytest.raises(RalphError, match=f"process {other_run.pid} .*ralph stop"), holding(project):
        pass
    assert holder(project).pid == other_run.pid
    assert last_alive(project) == before


def test_a_killed_run_holds_nothing(project, other_run):
    other_run.kill()
    other_run.wait()
    assert not is_live(project)
    assert last_alive(project) is not None
    with holding(project):
        assert holder(project).pid == os.getpid()


def test_a_run_that_asks_whether_it_is_live_keeps_its_lock(project):
    with holding(project):
        assert is_live(project)
        assert is_live(project)
    assert not is_live(project)


def test_asking_creates_nothing(project):
    assert (is_live(project), holder(project), last_alive(project)) == (False, None, None)
    assert not project.state_dir.parent.exists()


def test_asking_never_makes_a_start_fail(project):
    def keep_asking():
        while not done.is_set():
            is_live(project)

    done, asker = threading.Event(), threading.Thread(target=keep_asking)
    asker.start()
    try:
        for _ in range(200):
            with holding(project) as heartbeat:
                assert heartbeat.exists()
    finally:
        done.set()
        asker.join()


def test_two_projects_in_one_repository_run_side_by_side(project, other_run):
    (project.root / "web").mkdir()
    web = locate(project.root / "web", here=True)
    with holding(web):
        assert (holder(web).pid, holder(project).pid) == (os.getpid(), other_run.pid)


def test_a_run_on_another_host_is_live_by_its_heartbeat(project):
    beat_from_elsewhere(project, seconds_ago=5)
    assert is_live(project)
    with pytest.raises(RalphError, match="4242 on node-17"), holding(project):
        pass


def test_a_run_on_another_host_that_fell_silent_is_dead(project):
    beat_from_elsewhere(project, seconds_ago=600)
    assert not is_live(project)
    with holding(project):
        assert not holder(project).is_elsewhere
