"""Projects for the stand-in agent."""

import os
import shlex
import sys
from pathlib import Path

from tests.loop.rig import CHECK, PLAN, shell, write

STAND_IN = shlex.join([sys.executable, "-IS", str(Path(__file__).with_name("stand_in.py"))])


def prepare(root, titles, files=None):
    """Returns the environment in which `ralph` runs the stand-in there."""
    usual = {
        PLAN: "".join(f"- [ ] {title}\n" for title in titles),
        ".ralph/PROMPT.md": "Build it well.\n",
        ".ralphrc": 'CHECK_COMMAND="sh check.sh"\nMAX_CALLS_PER_HOUR=1000000\nMAX_ITERATIONS=0\n',
        "check.sh": CHECK,
        "src/base": "fine\n",
        "tests/test_base.py": "def test_base():\n    assert 1 + 1 == 2\n",
    }
    write(root, usual | (files or {}))
    shell(root, "git init -q && git config gc.auto 0 && git add -A && git commit -qm start")
    diary(root).touch()
    return {**os.environ, "CLAUDE_CODE_CMD": STAND_IN, "DIARY": str(diary(root))}


def diary(root):
    return root.with_name(f"{root.name}.diary")


def calls(root):
    return diary(root).read_text().splitlines()
