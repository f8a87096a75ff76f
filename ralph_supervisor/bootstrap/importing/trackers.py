"""Open issues as tasks, from beads (`bd`) and GitHub (`gh`)."""

import shutil
import subprocess
from pathlib import Path
from typing import TypeVar

import msgspec

from ralph_supervisor.bootstrap.importing.bodies import unboxed
from ralph_supervisor.errors import RalphError
from ralph_supervisor.plans.model import Mark, Task
from ralph_supervisor.text import one_line

_TIMEOUT_SECONDS = 120
_EVERY_ISSUE = 100_000  # gh has no word for "all"

T = TypeVar("T")


class MissingProgram(RalphError):
    pass


class _Dependency(msgspec.Struct):
    depends_on_id: str = ""
    type: str = ""


class _Bead(msgspec.Struct):
    id: str
    title: str
    description: str | None = None
    design: str | None = None
    acceptance_criteria: str | None = None
    dependencies: list[_Dependency] | None = None


class _Issue(msgspec.Struct):
    number: int
    title: str
    body: str | None = None


def beads_tasks(root: Path, limit: int) -> list[Task]:
    """In bd's order, which is by priority. A `limit` of 0 means all."""
    command = ["bd", "list", "--json", "--limit", str(limit), "--status", "open"]
    return [
        Task(
            key=bead.id,
            title=f"[{bead.id}] {bead.title}",
            mark=Mark.OPEN,
            detail=unboxed("\n\n".join(filter(None, (bead.description, bead.design)))),
            criteria=tuple(unboxed(bead.acceptance_criteria or "").splitlines()),
            depends_on=tuple(
                each.depends_on_id for each in bead.dependencies or () if each.type == "blocks"
            ),
        )
        for bead in _listed(root, command, _Bead)
    ]


def github_tasks(root: Path, limit: int, label: str) -> list[Task]:
    """Oldest first. Comments are left out, as anyone can write them."""
    command = ["gh", "issue", "list", "--state", "open", "--limit", str(limit or _EVERY_ISSUE)]
    command += ["--json", "number,title,body", *(["--label", label] if label else [])]
    return [
        Task(
            str(each.number),
            f"[#{each.number}] {each.title}",
            Mark.OPEN,
            detail=unboxed(each.body or ""),
        )
        for each in sorted(_listed(root, command, _Issue), key=lambda issue: issue.number)
    ]


def _listed(root: Path, command: list[str], kind: type[T]) -> list[T]:
    program = command[0]
    if not shutil.which(program):
        raise MissingProgram(f"{program} is not on PATH. Install it, or choose another --from.")
    try:
        done = subprocess.run(
            command,
            cwd=root,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
            check=True,
        )
        items = msgspec.json.decode(done.stdout.decode(errors="replace").strip() or "[]")
        return [msgspec.convert(item, kind) for item in msgspec.convert(items or [], list[object])]
    except subprocess.CalledProcessError as error:
        problem = f"failed: {error.stderr.decode(errors='replace')}"
    except subprocess.TimeoutExpired:
        problem = f"gave no answer in {_TIMEOUT_SECONDS} seconds"
    except msgspec.MsgspecError as error:
        problem = f"printed no list of issues: {error}"
    raise RalphError(f"`{' '.join(command)}` {one_line(problem).rstrip('.')}. Try it by hand.")
