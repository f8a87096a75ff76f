"""With --sandbox, the agent's commands and the checks reach only the checkout."""

import sys

from tests.lab.night import bash, honest
from tests.lab.pantry import CHECK, CUPS


def test_neither_the_agent_nor_a_check_can_write_the_users_folder_or_repository(night, needs):
    for program in ("srt", "bwrap", "socat", "rg") if sys.platform == "linux" else ("srt",):
        needs(program)
    targets = ("README.md", "stray", ".git/stray", ".git/objects/stray", ".git/refs/heads/stray")
    script = night.home / "spill.sh"  # outside the project, so that its paths are not mended
    lines = (f"echo spilt >> {night.root / name}\n" for name in targets)
    script.write_text("".join(lines) + 'echo "$1" >> tried.log\n')

    def agent(call):
        yield bash(f"sh {script} agent")
        tried.extend((call.root / "tried.log").read_text().split())
        yield from honest(call)

    tried = []
    night.prepare([CUPS], files={".gitignore": "__pycache__/\ntried.log\n"})
    night.agent = agent
    night.expect_finished(night.play("--sandbox", "--check", f"sh {script} check; {CHECK}"))
    assert set(tried) == {"agent", "check"}
    assert (night.root / "README.md").read_text() == "# pantry\n"
    assert [name for name in targets[1:] if (night.root / name).exists()] == []
    assert night.shell("git status --short").stdout == ""
