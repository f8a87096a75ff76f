"""Going back to a checkpoint: a new commit, delivered like any other."""

from ralph_supervisor.core.work import Backlog, Snapshot
from ralph_supervisor.errors import RalphError
from ralph_supervisor.files import read_text
from ralph_supervisor.git import checkpoints, commits, storage
from ralph_supervisor.git.checkpoints import Checkpoint
from ralph_supervisor.git.delivery import InTheWay, deliver
from ralph_supervisor.git.kinds import Kinds
from ralph_supervisor.git.repository import Repository
from ralph_supervisor.git.trees import Entries, Trees, after
from ralph_supervisor.plans.file import PlanFile
from ralph_supervisor.plans.model import Plan
from ralph_supervisor.project import Layout, Project
from ralph_supervisor.store.database import open_store


def roll_back(project: Project, checkpoint: Checkpoint) -> int | None:
    """The number of the checkpoint that holds the state before; None if nothing had to change."""
    repository, plan = Repository(project.root), PlanFile(project.root / checkpoint.plan_file, ())
    repository.refuse_half_done()
    branch, head = repository.head()
    _refuse_other_work(project, repository, checkpoint, head)
    kinds = Kinds(repository.top, project.root, Layout(plan.path, None, None))
    trees = Trees({"": repository}, project.objects_dir, kinds)

    def to(tree: str) -> Entries:
        here, there = (
            trees.git("rev-parse", "-q", "--verify", each, check=False)
            for each in (f"{head}:{kinds.prefix}", tree)
        )
        diff = trees.whole_diff(here or trees.empty, there or trees.empty)
        return {kinds.prefix + path: new for path, new in after(diff).items()}

    committed, files = to(checkpoint.committed), to(checkpoint.uncommitted or checkpoint.committed)
    text = read_text(plan.path) if plan.path.is_file() else ""
    if not committed and files.keys() <= kinds.plans and checkpoint.plan in ("", text):
        return None
    with open_store(project.state_dir) as store:
        saved = max(store.work().last_checkpoint, *checkpoints.numbers(project)) + 1
    subject = f"Go back to checkpoint {checkpoint.number}: {checkpoint.title}"
    message = f"{subject}\n\n`ralph --rollback {saved}` undoes this."
    heads, tree = commits.commit(trees, {"": head}, committed, message).heads, trees.tree_of(head)
    backlog = Backlog(
        places={"": branch},
        delivered=Snapshot({"": head}, tree),
        tip=Snapshot(heads, trees.edit(tree, files)),
    )

    def restore_plan() -> None:
        title = f"Before going back to checkpoint {checkpoint.number}"
        checkpoints.record(project, repository, saved, title, checkpoint.plan_file, text)
        if checkpoint.plan:
            plan.write(Plan("checklist", checkpoint.plan, ()))

    copies = storage.new_copies(project)
    try:
        deliver(trees, backlog, copies, False, restore_plan, [])
    except InTheWay as error:
        raise RalphError(f"Cannot go back, as {error}. Commit or stash that first.") from error
    return saved


def _refuse_other_work(
    project: Project, repository: Repository, checkpoint: Checkpoint, head: str
) -> None:
    """Going "back" to it would replace this branch's work with another's."""
    ref = f"refs/heads/{checkpoint.branch}"
    if (tip := repository.refs(ref).get(ref)) and not repository.contains(head, tip):
        raise RalphError(
            f"Checkpoint {checkpoint.number} is of the branch {checkpoint.branch}, which is not "
            "merged into this one. Switch to that branch first."
        )
    with open_store(project.state_dir) as store:
        work = store.work()
    for backlog in (work.backlog, *work.other_backlogs):
        waiting = (
            each.heads[""] for each in backlog.accepted if each.job.checkpoint == checkpoint.number
        )
        if not all(repository.contains(head, commit) for commit in waiting):
            raise RalphError(
                f"Checkpoint {checkpoint.number} is on {backlog.branch}. Run `ralph deliver` first."
            )
