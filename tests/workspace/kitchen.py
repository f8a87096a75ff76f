"""A real repository, with a shell that plays the user, the agent and the checks."""

import os
import stat
import subprocess

from ralph_supervisor.project import locate
from ralph_supervisor.workspace.kinds import MAX_FILE_BYTES
from ralph_supervisor.workspace.model import Span
from ralph_supervisor.workspace.tree import Workspace

PLAN = ".ralph/fix_plan.md"
OWN_FILES = (PLAN, ".ralph/PROMPT.md", ".ralph/AGENT.md")
COMMIT = "git add -A && git commit -qm work"
GC = "git reflog expire --expire=now --all; git -c core.hooksPath=/dev/null gc -q --prune=now"
LARGE = "dd if=/dev/zero bs=1 count=0 seek=50000001 2>/dev/null of="
TICK = f"echo '- [x] Soup' > {PLAN}"
STOCK = f"""
mkdir -p .ralph src
echo '- [ ] Soup' > {PLAN}; echo Cook. > .ralph/PROMPT.md; echo Notes > .ralph/AGENT.md
seq 1 20 > src/soup.py; echo bread > src/bread.py; echo '*.log' > .gitignore
"""


def shell(folder, script):
    result = subprocess.run(["bash", "-ec", script], cwd=folder, capture_output=True)
    assert result.returncode == 0, result.stderr.decode(errors="replace")
    return os.fsdecode(result.stdout).removesuffix("\n")


def files_in(root):
    """Every file outside .git, with its bytes or its link's target, and its executable bit."""
    found = {}
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (root / folder / name for name in {*names, *folders} - {".git"}):
            name = str(path.relative_to(root))
            if path.is_symlink():
                found[name] = os.readlink(path)  # noqa: PTH115 (the target, as written)
            elif path.is_file():
                found[name] = (_content(path), bool(path.stat().st_mode & stat.S_IXUSR))
    return found


def _content(file):
    """Of a large file, its size and its first bytes."""
    size = file.stat().st_size
    with file.open("rb") as stream:
        return b"%d %s" % (size, stream.read(20)) if size > MAX_FILE_BYTES else stream.read()


class Kitchen:
    def __init__(self, root, workspace=None):
        self.root, self.spans = root, []
        self.project = workspace.project if workspace else locate(root, here=True)
        self.workspace = workspace or self.restarted()

    @classmethod
    def stocked(cls, root, script=COMMIT):
        root.mkdir(parents=True, exist_ok=True)
        shell(root, f"{STOCK}\n{script}")
        kitchen = cls(root)
        kitchen.workspace.prepare()
        return kitchen

    def restarted(self):
        self.workspace = Workspace(
            self.project, self.root, [self.root / name for name in OWN_FILES]
        )
        return self.workspace

    def sh(self, script):
        return shell(self.root, script)

    def read(self, name):
        return (self.root / name).read_text()

    def status(self):
        return self.sh("git status --porcelain -uall --no-renames").splitlines()

    def call(self, script):
        before = self.workspace.snapshot()
        self.sh(script)
        self.sentences = self.workspace.settle(before)
        self.spans.append(Span(before, self.workspace.snapshot()))
        return self.spans[-1]

    def checks(self, script):
        before = self.workspace.snapshot()
        self.sh(script)
        return self.workspace.snapshot_after_checks(before)

    def changed(self):
        return [file.path for file in self.workspace.changes(self.spans)]

    def park(self):
        return self.workspace.set_aside("soup", self.spans)
