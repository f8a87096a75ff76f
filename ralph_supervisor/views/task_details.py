"""All that is known of one task: what it asks, its record, its checks' output and its diff."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ralph_supervisor.core.records import Parked, Run, TaskRecord, Working
from ralph_supervisor.errors import RalphError
from ralph_supervisor.git.command import run_git
from ralph_supervisor.plans.model import Mark, Task
from ralph_supervisor.project import Project
from ralph_supervisor.views.account import check_outcome
from ralph_supervisor.views.document import Block, Fact, Facts, Heading, Paragraph, Verbatim
from ralph_supervisor.views.outside import store_if_run
from ralph_supervisor.views.task_record import record_blocks

_DIFF_CHARACTERS = 200_000
_OUTPUT_BYTES, _OUTPUT_LINES = 4000, 12


class Details(NamedTuple):
    blocks: list[Block]
    diff: str = ""


def details_of(project: Project, task: Task) -> Details:
    run, record = _last_record(project, task)
    blocks: list[Block] = [Heading(1, task.name)]
    if not (run and record):
        words = "Ticked outside Ralph's runs." if task.mark is Mark.DONE else "Not started."
        return Details([*blocks, Paragraph(words), *_asked(task)])
    blocks += [*record_blocks(record), *_asked(task), *_outputs(record)]
    try:
        return Details(blocks, _diff(project, record))
    except RalphError as error:  # git prunes what only an old run refers to
        return Details([*blocks, Heading(2, "Diff"), Paragraph(f"No longer at hand: {error}")])


def _last_record(project: Project, task: Task) -> tuple[Run | None, TaskRecord | None]:
    with store_if_run(project) as store:
        if not (store and (run := store.run())):
            return None, None
        record = store.task(run.id, task.key)
        return run, record or (store.last_acceptance(task.key) if task.mark is Mark.DONE else None)


def _asked(task: Task) -> Iterator[Block]:
    facts = [Fact("Criterion", criterion) for criterion in task.criteria]
    facts += [Fact("Verify", "", task.verify)] if task.verify else []
    if facts or task.detail.strip():
        yield Heading(2, "What it asks")
    if task.detail.strip():
        yield Verbatim(task.detail)
    if facts:
        yield Facts(facts)


def _outputs(record: TaskRecord) -> Iterator[Block]:
    for result in record.checks:
        if output := result.excerpt.strip() or _end_of(Path(result.log)):
            yield Heading(2, f"{result.check.command}: {check_outcome(result)}")
            yield Verbatim(output)
        if output and result.log:
            yield Facts([Fact("All of it", "", result.log)])


def _end_of(log: Path) -> str:
    """Of a check that passed, only the log holds the output, until it is pruned."""
    with suppress(OSError), log.open("rb") as file:
        file.seek(max(log.stat().st_size - _OUTPUT_BYTES, 0))
        return "\n".join(file.read().decode(errors="replace").strip().splitlines()[-_OUTPUT_LINES:])
    return ""


def _diff(project: Project, record: TaskRecord) -> str:
    """Of its commits, of its parked branch, or of the work in hand."""
    revisions, places = [commit.split()[0] for commit in record.commits], {}
    command = ["show", "--format=", "--ignore-missing"]
    if isinstance(record.state, Parked) and (saved := record.state.saved):
        revisions = [saved.attempt]
    elif isinstance(record.state, Working):
        with store_if_run(project) as store:
            jobs = store.work().jobs.values() if store else ()
        revisions = next(
            ([j.change.base, j.change.tree] for j in jobs if j.task.key == record.key), []
        )
        command, places = ["diff"], {"GIT_OBJECT_DIRECTORY": str(project.objects_dir)}
    if not revisions:
        return ""
    options = ("--no-color", "--no-ext-diff", "--no-textconv", "--find-renames")
    patch = run_git(project.root, *command, *options, *revisions, "--", env=places).stdout
    rest = "\n[The rest of the diff is left out.]\n" * (len(patch) > _DIFF_CHARACTERS)
    return patch[:_DIFF_CHARACTERS].decode(errors="replace") + rest
