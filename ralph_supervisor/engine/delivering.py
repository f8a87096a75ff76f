"""What is done with the user's own folder: looking at it, and delivering to it."""

from functools import partial

from ralph_supervisor.core.effects import Deliver, Look
from ralph_supervisor.core.events import Delivered, Lacking, Looked, NotDelivered
from ralph_supervisor.core.work import Backlog
from ralph_supervisor.engine.setup import Setup
from ralph_supervisor.engine.workspace import Workspace
from ralph_supervisor.errors import RalphError
from ralph_supervisor.files import read_text, write_text
from ralph_supervisor.git import branches, checkpoints, following
from ralph_supervisor.git.delivery import InTheWay, deliver, ignored_edits
from ralph_supervisor.git.disk import keep_copies
from ralph_supervisor.git.kinds import is_secret
from ralph_supervisor.plans.file import PlanFile
from ralph_supervisor.plans.model import NO_PLAN, Edits, Plan
from ralph_supervisor.store.accounts import QuotaFile
from ralph_supervisor.text import listed, one_line


class Deliverer:
    def __init__(self, setup: Setup, workspace: Workspace, quota: QuotaFile) -> None:
        self._setup, self._workspace, self._quota = setup, workspace, quota
        self._trees, self._had_plan = workspace.trees, False

    def look(self, action: Look) -> Looked:
        project, plan = self._setup.project, self._setup.project.root / action.backlog.plan_file
        if not project.git_dir.exists():
            raise RalphError(
                f"{project.root}: was moved or deleted. Run `ralph --resume` where it is now."
            )
        obstacle, moved = following.look(self._trees, action.backlog)
        self._had_plan |= plan.exists()
        files = {"plan": plan if self._had_plan else None, "prompt": self._setup.layout.prompt}
        texts, unreadable = {}, []
        for name, file in files.items():
            try:
                texts[name] = read_text(file) if file and not obstacle else None
            except RalphError as error:
                unreadable.append(one_line(str(error), 500))
        return Looked(
            obstacle=one_line(obstacle),
            moved=moved,
            plan=texts.get("plan"),
            prompt=texts.get("prompt"),
            unreadable=tuple(unreadable),
            quota=self._quota.read(),
        )

    def deliver(self, action: Deliver) -> Delivered | NotDelivered:
        backlog, workspace, trees = action.backlog, self._workspace, self._trees
        refs = {
            checkpoints.ref(self._setup.project, each.job.checkpoint): each.heads[""]
            for each in backlog.accepted
        }
        marks = [f"update {ref} {commit}" for ref, commit in refs.items() if commit]
        obstacle = ""
        try:
            if action.asked:
                edit_plan = partial(self._edit_plan, backlog, action.plan)
                tree = deliver(
                    trees, backlog, workspace.copies, not workspace.folder, edit_plan, marks
                )
                branches.remove_delivered(trees, backlog)
                return Delivered(
                    tree, workspace.copies_kept(), self._lacking(tree, backlog.tip.tree)
                )
        except InTheWay as error:
            obstacle = one_line(str(error), 500)
        saved = branches.save_undelivered(trees, backlog)
        trees.repositories[""].update_refs(marks)
        tree = trees.edit(backlog.tip.tree, ignored_edits(trees, backlog))
        return NotDelivered(obstacle, saved, self._lacking(tree, backlog.tip.tree))

    def _edit_plan(self, backlog: Backlog, keys: Plan) -> None:
        """Task by task, so whatever the user has done to it meanwhile stays."""
        root, optional, edits = (
            self._setup.project.root,
            self._setup.settings.optional_sections,
            backlog.edits,
        )
        old, new = (
            PlanFile(root / name, optional)
            for name in (backlog.plan_file, edits.moved_to or backlog.plan_file)
        )
        if edits == Edits():
            return
        source = old if old.path.exists() else new
        try:
            plan = source.read(keys) if source.path.exists() else NO_PLAN
        except RalphError as error:
            raise InTheWay(f"your plan cannot be read ({error})") from error
        edited = source.with_edits(plan, edits)
        if source.path != new.path:
            keep_copies(new.path.parent, [new.path.name], self._workspace.copies)
            new.write(edited)
            source.path.unlink()
        elif edited.text != plan.text:
            new.write(edited)

    def _lacking(self, delivered: str, tip: str) -> Lacking | None:
        trees, file = self._trees, self._workspace.copies.with_suffix(".patch")
        if not (paths := list(trees.diff(delivered, tip))):
            return None
        patch = trees.patch(delivered, tip, 1_000_000)
        file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        write_text(file, patch)
        changed = [
            line
            for line in patch.splitlines()
            if line[:1] in "+-" and line[:3] not in ("+++", "---")
        ]
        lines = "" if any(map(is_secret, paths)) else f" ({listed(changed, 3)})"
        names = listed([*map(trees.kinds.name, paths)], 3)
        return Lacking(delivered, f"They are to {names}{lines}, and saved in {file}.")
