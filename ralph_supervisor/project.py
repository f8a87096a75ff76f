"""Where a project is, and which of its files are the plan, the prompt and the notes."""

import os
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from ralph_supervisor.errors import RalphError
from ralph_supervisor.plans.model import holds_stories
from ralph_supervisor.settings.table import Settings

PROMPT = ".ralph/PROMPT.md"
SCRIPT_FOLDER = "scripts/ralph"
PLANS = (
    ".ralph/fix_plan.md",
    ".ralph/@fix_plan.md",
    "prd.json",
    f"{SCRIPT_FOLDER}/prd.json",
    ".ralph/prd.json",
)
_FLAT_PLANS = ("@fix_plan.md", "fix_plan.md")
_NOTES = (".ralph/AGENT.md", ".ralph/@AGENT.md", "progress.txt")


class Project(Struct, frozen=True):
    root: Path
    git_dir: Path  # the worktree's own
    key: str  # tells apart the project folders and worktrees of one repository

    @property
    def state_dir(self) -> Path:
        return self.git_dir / "ralph" / self.key

    @property
    def objects_dir(self) -> Path:
        return self.state_dir / "objects"

    @property
    def ralph_dir(self) -> Path:
        return self.root / ".ralph"

    @property
    def logs_dir(self) -> Path:
        return self.ralph_dir / "logs"


class Layout(Struct, frozen=True):
    plan: Path  # does not exist in a run from the prompt alone
    prompt: Path | None
    notes: Path | None
    other_plans: tuple[Path, ...] = ()


def locate(start: Path, here: bool = False) -> Project:
    """The project that `start` is in, or with `here` the one whose root it is."""
    candidates = _enclosing(start.resolve())
    if not candidates:
        raise RalphError(f"{start}: is not in a git repository. Run `git init` there first.")
    return candidates[0] if here else next(filter(_is_project, candidates), candidates[0])


def find_root(start: Path, here: bool = False) -> Path:
    """The root that `locate` gives, for commands that also work outside git."""
    return locate(start, here).root if _enclosing(start.resolve()) else start.resolve()


def _enclosing(start: Path) -> list[Project]:
    """Each folder from `start` up to the top of its worktree. Empty outside git."""
    folders = [start, *start.parents]
    for depth, top in enumerate(folders):
        if git_dir := _git_dir(top):
            worktree = git_dir.name if (git_dir / "commondir").exists() else ""
            return [
                Project(folder, git_dir, _key(worktree, folder.relative_to(top)))
                for folder in folders[: depth + 1]
            ]
    return []


def _git_dir(folder: Path) -> Path | None:
    entry = folder / ".git"
    if not entry.is_file():
        return entry.resolve() if (entry / "HEAD").exists() else None
    target = folder / os.fsdecode(entry.read_bytes()).removeprefix("gitdir: ").rstrip("\r\n")
    if not (target / "HEAD").exists():
        raise RalphError(f"{entry}: points to no git repository. Try `git worktree repair`.")
    return target.resolve()


def _key(worktree: str, folder: Path) -> str:
    return f"{zlib.crc32(os.fsencode(f'{worktree}:{folder}')):08x}"


def _is_project(project: Project) -> bool:
    if (project.state_dir / "store.db").exists():
        return True
    holds_its_parents_plan = project.root.match(SCRIPT_FOLDER) or project.root.name == ".ralph"
    markers = (*PLANS, PROMPT, ".ralphrc", "@fix_plan.md")
    return not holds_its_parents_plan and bool(_existing(project.root, markers))


def find_layout(project: Project, settings: Settings) -> Layout:
    return layout_at(project.root, settings)


def layout_at(root: Path, settings: Settings) -> Layout:
    plans = [_named(root, settings.plan_file, "plan")] if settings.plan_file else []
    plans = plans or _existing(root, PLANS)
    plan = plans[0] if plans else root / PLANS[0]
    if settings.prompt_file:
        prompt: Path | None = _named(root, settings.prompt_file, "prompt")
    else:
        prompt = next(_prompts(root, plan, settings.tool), None)
    if not plans:
        _require_prompt_alone(root, prompt)
    return Layout(plan, prompt, _notes(root, plan), tuple(plans[1:]))


def _existing(folder: Path, names: Iterable[str]) -> list[Path]:
    return [folder / name for name in names if (folder / name).is_file()]


def _named(root: Path, name: str, role: str) -> Path:
    path = Path(os.path.normpath(root / os.path.expanduser(name)))  # noqa: PTH111 (never raises)
    if not path.is_file():
        problem = "is not a file" if path.exists() else "does not exist"
        raise RalphError(f"{path}: the {role} {problem}. Check --{role} or {role.upper()}_FILE.")
    return path


def _require_prompt_alone(root: Path, prompt: Path | None) -> None:
    flat = _existing(root, _FLAT_PLANS if prompt else (*_FLAT_PLANS, "PROMPT.md", "@AGENT.md"))
    if flat and prompt != root / PROMPT:
        raise RalphError(
            f"{flat[0]}: is in the old flat layout. Run `ralph-migrate` to move it into .ralph/, "
            "or name your files with --plan and --prompt."
        )
    if not prompt:
        raise RalphError(
            f"{root}: has no plan ({PLANS[0]} or prd.json) and no prompt ({PROMPT}). "
            "Run `ralph-enable`, or name a checklist with --plan FILE."
        )


def _prompts(root: Path, plan: Path, tool: str) -> Iterator[Path]:
    """The prompt files that the project has, best first."""
    if holds_stories(plan):
        names = ("CLAUDE.md", "prompt.md") if tool == "claude" else ("prompt.md", "CLAUDE.md")
        for folder in sorted((plan.parent, root / SCRIPT_FOLDER, root), key=root.__eq__):
            yield from filter(_is_story_prompt, _existing(folder, names))
    yield from _existing(root, [PROMPT])


def _is_story_prompt(path: Path) -> bool:
    """Most files named CLAUDE.md are a project's own notes, which the agent reads by itself."""
    return (
        path.name != "CLAUDE.md"
        or path.parent.match(SCRIPT_FOLDER)
        or path.with_name("ralph.sh").exists()
        or b"prd.json" in path.read_bytes()
    )


def _notes(root: Path, plan: Path) -> Path | None:
    if not holds_stories(plan):
        return next(iter(_existing(root, _NOTES)), None)
    beside = plan.with_name("progress.txt")
    return next(filter(Path.is_file, (beside, root / beside.name)), beside)
