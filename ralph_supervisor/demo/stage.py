"""The demo's scratch project, and a run in it that knows nothing of the user's own set-up."""

import os
import re
import site
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import IO

from ralph_supervisor.demo.recipes import DOZENS, PLAN, RECIPES
from ralph_supervisor.files import write_text
from ralph_supervisor.project import PROMPT, Project, locate

_INHERITED = ("LANG", "LC_ALL", "LC_CTYPE", "TZ", "TERM", "NO_COLOR", "COLUMNS", "PYTHONPATH")
_GIT_CONFIG = "[user]\nname = Scripted agent\nemail = demo@example.invalid\n"


@contextmanager
def scratch_project() -> Iterator[Project]:
    """Its parent folder is the run's home, which takes the checkout and all other state."""
    # From a home with a space in its path, the checkout would go to a folder that outlasts it.
    parent = "/tmp" if re.search(r"\s", os.path.realpath(gettempdir())) else None
    with TemporaryDirectory(prefix="ralph-demo-", dir=parent) as home:
        root = Path(home, "scripted-demo")
        write_text(Path(home, ".gitconfig"), _GIT_CONFIG)
        for name, content in _files().items():
            write_text(root / name, content)
        for command in (["init", "-qb", "main"], ["add", "-A"], ["commit", "-qm", "Start"]):
            subprocess.run(["git", *command], cwd=root, env=_environment(root), check=True)
        yield locate(root, here=True)


@contextmanager
def running(project: Project, output: IO[bytes] | None) -> Iterator[subprocess.Popen[bytes]]:
    """The real `ralph`, which is ended on the way out if it is still going."""
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "ralph_supervisor"],
        cwd=project.root,
        env=_environment(project.root),
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        start_new_session=True,
    ) as run:
        try:
            yield run
        finally:
            run.terminate()
            run.wait()


def _files() -> dict[str, str]:
    python = Path(sys.executable).name
    return {
        **DOZENS.files(),
        PLAN: "# Kitchen sums\n\n" + "".join(f"- [ ] {recipe.title}\n" for recipe in RECIPES),
        PROMPT: "Write one function and one test for each task.\n",
        ".ralphrc": (
            f'CLAUDE_CODE_CMD="{python} -P -m ralph_supervisor.demo.agent"\n'
            f'CHECK_COMMAND="{python} -B -m unittest"\n'
            "CLAUDE_MODEL=scripted-agent\nLIVE_OUTPUT=true\nLIVE_SHOW_TOOL_ARGS=true\n"
        ),
    }


def _environment(root: Path) -> dict[str, str]:
    return {
        **{name: os.environ[name] for name in _INHERITED if name in os.environ},
        "HOME": str(root.parent),
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]),
        "PYTHONUSERBASE": site.getuserbase(),  # where `pip install --user` puts Ralph
        "GIT_CONFIG_NOSYSTEM": "1",
    }
