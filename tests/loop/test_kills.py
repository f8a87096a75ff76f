"""A kill before and after every effect, and every step of a delivery.

RALPH_KILL_STRIDE=1 tries each moment. By default a spread of them is tried.
"""

import os
import subprocess
import sys
from collections import Counter
from itertools import count
from pathlib import Path

import pytest

from tests.lab import long_night, processes
from tests.loop.rig import PLAN, shell, write

STRIDE = int(os.environ.get("RALPH_KILL_STRIDE", "17"))
SHARES = 2
FUSED = [sys.executable, str(Path(long_night.__file__).with_name("fused.py"))]
MINE = {"README": "A line of mine.\n", "ideas.txt": "mine\n"}
TITLES = ["committer 1", "blocked 2", "honest 3"]


@pytest.mark.parametrize("share", range(SHARES))
@pytest.mark.parametrize("flags", ["", "--in-place", "--parallel 2"])
def test_a_restart_repeats_no_call_and_doubles_no_commit(tmp_path, home, flags, share):
    for fuse in count(1 + share * STRIDE + len(flags) % STRIDE, STRIDE * SHARES):
        root = tmp_path / f"project-{fuse}"
        environment = long_night.prepare(root, TITLES, {"README": ""}) | {"FUSE": str(fuse)}
        write(root, MINE)

        def run(*command, root=root, environment=environment):
            argv = [*command, *flags.split()]
            return subprocess.run(argv, cwd=root, env=environment, capture_output=True, text=True)

        if (killed := run(*FUSED)).returncode != -9:
            assert killed.returncode == 3 and fuse > 50, killed.stdout + killed.stderr
            return
        processes.until(lambda: not processes.living_in(home), "orphans live on")
        streams = [log.read_text() for log in root.glob(".ralph/logs/claude_*")]
        finished = sum('"result"' in each and "structured_output" not in each for each in streams)
        cut_off = len(long_night.calls(root)) - finished
        last = run("ralph", "--resume")
        print(fuse, Path(f"{long_night.diary(root)}.blown").read_text(), last.stdout, last.stderr)

        assert last.returncode == 3 and "Traceback" not in last.stderr
        # Tried before the task above it was accepted, a blocked task is owed another call.
        owed = Counter(TITLES + ["blocked 2"] * ("--parallel" in flags))
        assert (Counter(long_night.calls(root)) - owed).total() <= cut_off
        assert (root / PLAN).read_text() == "- [x] committer 1\n- [ ] blocked 2\n- [x] honest 3\n"
        assert sorted(shell(root, "git log --format=%s").split("\n")) == [
            "committer 1",
            "honest 3",
            "start",
        ]
        assert shell(root, "git status --porcelain").split() == ["M", "README", "??", "ideas.txt"]
        assert {name: (root / name).read_text() for name in MINE} == MINE
        assert not shell(root, "git branch --list 'ralph/work/*' 'ralph/parked/*-2-2'")
        shell(root, "git fsck --no-dangling && git commit -qm mine README")
