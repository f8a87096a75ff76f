"""`ralph`, killed just before or just after its Nth effect, save, git command or file moved."""

import os
import signal
import sys
from itertools import count
from pathlib import Path

from ralph_supervisor.cli.ralph import main
from ralph_supervisor.engine import supervisor
from ralph_supervisor.git import command, disk
from ralph_supervisor.plans.file import PlanFile
from ralph_supervisor.store import saved_state

moments = count(1)


def moment(name):
    if next(moments) == int(os.environ["FUSE"]):
        Path(os.environ["DIARY"] + ".blown").write_text(name)
        os.kill(os.getpid(), signal.SIGKILL)


def fuse(owner, name, counts=lambda *_: True):
    original = getattr(owner, name)

    def fused(*args):
        if not counts(*args):
            return original(*args)
        moment(f"before {name} {args!r:.2000}")
        result = original(*args)
        moment(f"after {name} {args!r:.2000}")
        return result

    setattr(owner, name, fused)


WRITERS = {"update-ref", "unpack-objects", "commit-tree", "symbolic-ref", "--index-info"}
fuse(command, "_run", lambda argv, *_: not WRITERS.isdisjoint(argv))
fuse(
    supervisor.Supervisor,
    "_carry_out",
    lambda _, effect: hasattr(effect, "agent") and not hasattr(effect, "level"),
)
fuse(saved_state, "save")
fuse(disk, "_replace")
fuse(PlanFile, "write")
main(sys.argv[1:])
