"""kill -9 at 200 seeded moments, each followed by a restart."""

import json
import random
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from ralph_supervisor.project import locate
from ralph_supervisor.store.database import open_store
from tests.lab import long_night, processes
from tests.loop.rig import PLAN, shell, write

SEEDS, KILLS = 20, 10
KINDS = ["honest", "untidy", "untidy", "liar", "hopeless"]
MINE = {"README": "A line of mine.\n", "ideas.txt": "mine\n"}
# Every step of a turn runs git, the agent's too. The fuse kills Ralph just before or just after the
# git command at which it burns down, so that a seed's moments are the same on any machine.
FUSE = """#!/bin/sh
echo "$*" >> "$FUSE"
left=$((FUSE_LENGTH - $(wc -l < "$FUSE")))
blow() {{ echo "$*" > "$FUSE.blown"; kill -9 "$(cat "$FUSE.pid")"; }}
[ "$left" -le 0 ] && [ "$FUSE_SIDE" = before ] && blow "$@" && exit 1
{git} "$@"
code=$?
[ "$left" -le 0 ] && blow "$@"
exit $code
"""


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


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_killed_run_loses_nothing_and_repeats_nothing(seed, tmp_path, home):
    rng, root, fuse = random.Random(seed), tmp_path / "project", tmp_path / "fuse"
    titles = [f"{kind} {n}" for n, kind in enumerate(rng.sample(KINDS, 5) + rng.sample(KINDS, 5))]
    titles += [f"untidy {n}" for n in range(10, 24)]
    environment = long_night.prepare(root, titles, {"README": ""}) | {"FUSE": str(fuse)}
    # A kill can cost a task a rejection, and the breaker would then park its neighbour too.
    environment |= {"CB_SAME_ERROR_THRESHOLD": "99", "CB_NO_PROGRESS_THRESHOLD": "99"}
    write(root, MINE)
    write(tmp_path, {"bin/git": FUSE.format(git=shutil.which("git"))})
    (tmp_path / "bin/git").chmod(0o755)
    fused = environment | {"PATH": f"{tmp_path / 'bin'}:{environment['PATH']}"}
    flags = ["--parallel", "2"] if seed % 5 == 4 else []

    for _ in range(KILLS):
        done, before = accepted(root), len(long_night.calls(root))
        fuse.write_text("")
        length = rng.randint(1, 170 if flags else 70)
        moment = {"FUSE_LENGTH": str(length), "FUSE_SIDE": rng.choice(["before", "after"])}
        killed = start(root, fused | moment, *flags, *["--resume"] * (seed % 2))
        print(moment, fuse.with_suffix(".blown").read_text(), killed.stdout, killed.stderr)
        assert killed.returncode == -9
        processes.until(lambda: not processes.living_in(home), "orphans live on")
        assert not done & set(long_night.calls(root)[before:])
        assert all(f"[x] {title}\n" in (root / PLAN).read_text() for title in accepted(root))
        assert_whole(root)

    done, before = accepted(root), len(long_night.calls(root))
    last = start(root, environment, *flags, "--resume")
    print(last.stdout, last.stderr)
    assert last.returncode == 3
    assert not done & set(long_night.calls(root)[before:])
    assert_whole(root)
    shell(root, "sh check.sh")
    possible = [title for title in titles if not title.startswith("hopeless")]
    assert [
        line[6:] for line in (root / PLAN).read_text().splitlines() if "[x]" in line
    ] == possible
    assert shell(root, "git status --porcelain").split() == ["M", "README", "??", "ideas.txt"]
    assert shell(root, "git worktree list").count("\n") == 0
    assert shell(root, "git log --all --oneline -SBROKEN -- 'src/hopeless*'")


@pytest.mark.parametrize("cap", [["--max-iterations", "4"], ["--max-cost", "0.035"]])
def test_no_call_starts_past_a_cap_however_often_the_run_is_killed(cap, tmp_path, home):
    root = tmp_path / "project"
    environment = long_night.prepare(root, [f"honest {n}" for n in range(9)])
    environment["FUSE"] = str(tmp_path / "fuse")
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


def test_what_the_user_does_after_a_crash_is_not_taken_for_the_calls(tmp_path, home):
    root = tmp_path / "project"
    environment = long_night.prepare(root, ["hopeless 1", "honest 2", "honest 3"])
    environment["FUSE"] = str(tmp_path / "fuse")
    check = "sh check.sh || kill -9 $(cat $FUSE.pid)"
    environment["CHECK_COMMAND"] = (
        f"sh check.sh || {{ [ -e ideas.txt ] || {{ {check}; }}; false; }}"
    )
    assert start(root, environment).returncode == -9
    processes.until(lambda: not processes.living_in(home))
    write(root, MINE | {PLAN: "- [x] hopeless 1\n- [ ] honest 2\n"})
    assert start(root, environment).returncode == 3
    assert_whole(root)
    assert (root / PLAN).read_text() == "- [ ] hopeless 1\n- [x] honest 2\n"
    assert not (root / "src/hopeless_1").exists()


@pytest.mark.parametrize("room", [0, 8, 40])
def test_a_full_disk_ends_the_run_with_a_message_and_it_can_be_resumed(room, tmp_path, needs):
    needs("unshare")
    source, disk = tmp_path / "project", tmp_path / "disk"
    environment = long_night.prepare(source, [f"untidy {n}" for n in range(30)])
    disk.mkdir()
    fill = f"cat /dev/zero > ../filler; truncate -s -{room}K ../filler"
    fill = f"[ ! -e src/untidy_1 ] || [ -e ../filler ] || {{ {fill}; }} 2>/dev/null"
    script = f"""
        mount -t tmpfs -o size=8m tmpfs {disk} || exit 77
        cp -a {source} {disk} && cd {disk}/project
        ralph --check '{fill}; sh check.sh'; echo "first exit $?"
        : > ../filler; git fsck --no-dangling && ralph --resume && grep -c '\\[x\\]' {PLAN}
    """
    command = ["unshare", "--mount", "--map-root-user", "sh", "-c", script]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode == 77 or "unshare" in done.stderr:
        pytest.skip("this system does not let a test mount a small disk")
    print(done.stdout, done.stderr)
    first, _, second = done.stdout.partition("first exit 1\n")
    assert "The disk is full" in first + done.stderr
    assert "Traceback" not in done.stderr
    assert second.endswith("\n30\n")


def test_a_reset_after_a_crash_does_not_make_the_users_edits_the_calls(tmp_path, home):
    root = tmp_path / "project"
    environment = long_night.prepare(root, ["hopeless 1"]) | {"FUSE": str(tmp_path / "fuse")}
    assert start(root, environment, "--check", "sh check.sh || kill -9 $(cat $FUSE.pid)").returncode
    processes.until(lambda: not processes.living_in(home))
    write(root, MINE)
    assert start(root, environment, "--reset-session").returncode == 0
    assert start(root, environment).returncode == 3
    assert_whole(root)
