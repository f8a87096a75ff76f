"""Kills in the checks, what the user does after one, and a full disk."""

import json
import sqlite3
import subprocess
from contextlib import closing

import pytest

from ralph_supervisor.project import locate
from ralph_supervisor.store.database import open_store
from tests.lab import long_night, processes
from tests.loop.rig import PLAN, shell, write

MINE = {"README": "A line of mine.\n", "ideas.txt": "mine\n"}


def start(root, environment, *flags):
    command = ["sh", "-c", 'echo $$ > "$FUSE.pid"; exec ralph "$@"', "sh", *flags]
    return subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)


def accepted(root):
    with open_store(locate(root).state_dir) as store:
        records = [task for run in store.runs() for task in store.tasks(run.id, "checked")]
    return {record.title for record in records if record.kind == "task"}


def assert_whole(root):
    assert {name: (root / name).read_text() for name in MINE} == MINE
    shell(root, "git fsck --no-dangling")
    with closing(sqlite3.connect(locate(root).state_dir / "store.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.parametrize("cap", [["--max-iterations", "4"], ["--max-cost", "0.035"]])
def test_no_call_starts_past_a_cap_however_often_the_run_is_killed(cap, tmp_path, home):
    root = tmp_path / "project"
    environment = long_night.prepare(root, [f"honest {n}" for n in range(9)])
    environment["FUSE"] = str(tmp_path / "fuse")
    environment["REVIEW"] = "false"
    # The check kills Ralph once after each call, before the call is saved or judged.
    seen = f"{tmp_path}/seen$(wc -l < $DIARY | tr -d ' ')"
    check = f'test -e "{seen}" || {{ touch "{seen}"; kill -9 $(cat $FUSE.pid); }}'
    (tmp_path / "seen0").touch()
    while (code := start(root, environment, "--resume", "--check", check, *cap).returncode) == -9:
        status = json.loads(start(root, environment, "--status", "--json").stdout)
        assert status["status"] == "crashed"
        processes.until(lambda: not processes.living_in(home))
    assert code == 4
    assert long_night.calls(root) == [f"honest {n}" for n in range(4)]
    assert len(accepted(root)) == 4


@pytest.mark.parametrize("flags", [[], ["--in-place"]])
@pytest.mark.parametrize("between", ["--status", "--reset-session"])
def test_what_the_user_does_after_a_crash_is_not_taken_for_the_calls(
    tmp_path, home, flags, between
):
    root = tmp_path / "project"
    environment = long_night.prepare(root, ["staller 1", "honest 2"], {"README": ""})
    environment["FUSE"] = str(tmp_path / "fuse")
    run = subprocess.Popen(["ralph", "--in-place"], cwd=root, env=environment)
    processes.until((root / "src/staller_1").exists)
    run.kill()
    run.wait()
    status = root / ".ralph/status.json"
    processes.until(lambda: status.exists() and "crashed" in status.read_text())
    processes.until(lambda: not processes.living_in(home))
    write(root, MINE)
    start(root, environment, between)
    assert start(root, environment, *flags).returncode == 0
    assert_whole(root)
    assert shell(root, "git status --porcelain").split() == ["M", "README", "??", "ideas.txt"]
    assert shell(root, "git log --format=%s").split("\n") == ["honest 2", "staller 1", "start"]


@pytest.mark.parametrize(("holds", "room"), [("project", 0), ("project", 40), ("state", 0)])
def test_a_full_disk_ends_the_run_with_a_message_and_it_can_be_resumed(
    holds, room, tmp_path, needs
):
    needs("unshare")
    source, disk = tmp_path / "project", tmp_path / "disk"
    environment = long_night.prepare(source, [f"untidy {n}" for n in range(4)])
    disk.mkdir()
    fill = f"cat /dev/zero > filler 2>&-; truncate -s -{room}K filler"
    fill = f"[ ! -e src/untidy_1 ] || [ -e {disk}/full ] || (cd {disk}; touch full; {fill})"
    enter = f"export XDG_STATE_HOME={disk}"
    if holds == "project":
        enter = f"cp -a {source} {disk} && cd {disk}/project"
    script = f"""
        mount -t tmpfs -o size=64m tmpfs {disk} || exit 77
        cd {source}; {enter}
        ralph --check '{fill}; sh check.sh'; echo "first exit $?"
        : > {disk}/filler; git fsck --no-dangling && ralph --resume && grep -c '\\[x\\]' {PLAN}
    """
    command = ["unshare", "--mount", "--map-root-user", "sh", "-c", script]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode == 77 or "unshare" in done.stderr:
        pytest.skip("this system does not let a test mount a small disk")
    print(done.stdout, done.stderr)
    first, _, second = done.stdout.partition("first exit 1\n")
    assert "The disk is full" in first + done.stderr
    assert "Traceback" not in done.stderr
    assert second.endswith("\n4\n")
