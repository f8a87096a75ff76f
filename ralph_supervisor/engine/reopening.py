"""Reopening a task between runs, with the user's complaint."""

import os

from msgspec.structs import replace

from ralph_supervisor.core.orders import with_new_chances
from ralph_supervisor.core.records import Parked
from ralph_supervisor.core.work import AcceptedJob
from ralph_supervisor.engine.upgrade import upgrade
from ralph_supervisor.errors import RalphError
from ralph_supervisor.plans.file import PlanFile
from ralph_supervisor.plans.model import Edits, Mark, Task
from ralph_supervisor.plans.queries import lookup, with_descendants
from ralph_supervisor.project import Project, find_layout
from ralph_supervisor.settings.load import load
from ralph_supervisor.store.database import open_store
from ralph_supervisor.store.lock import holding, last_alive
from ralph_supervisor.text import listed, plain

_MOST_CHARACTERS = 8000


def reopen(project: Project, words: str, complaint: str) -> Task:
    if not 0 < len(complaint := plain(complaint).strip()) <= _MOST_CHARACTERS:
        raise RalphError(f"Say what is wrong, in up to {_MOST_CHARACTERS:,} characters.", 2)
    alive = last_alive(project) or 0.0
    with holding(project), open_store(project.state_dir) as store:
        upgrade(project, store, alive)
        run, memory, work = store.run(), store.memory(), store.work()
        loaded = load(project.root, run.flags if run else {}, os.environ)
        file = PlanFile(
            find_layout(project, loaded.settings).plan, loaded.settings.optional_sections
        )
        plan = file.read(store.plan())
        whole = file.with_edits(plan, work.backlog.edits)
        task = lookup(whole, words)
        earlier = store.last_acceptance(task.key)
        commits = listed(earlier.commits if earlier else [], 20)
        memory.complaints[task.key] = loaded.mask(
            f"This task was called done, and the user has reopened it: {complaint}"
            + (f" (Its earlier commits: {commits}.)" if commits else "")
        )
        store.save_memory(memory)
        record = store.task(run.id, task.key) if run else None
        if run and record and isinstance(record.state, Parked):  # for `ralph --resume`
            store.save_task(run.id, with_new_chances(record))
        done = (each.key for each in with_descendants(whole, [task.key]) if each.mark == Mark.DONE)
        unticks = Edits(unticks=(task.key, *done))
        accepted = tuple(_with(each, unticks) for each in work.backlog.accepted)
        store.save_unmasked("work", replace(work, backlog=replace(work.backlog, accepted=accepted)))
        store.commit()
        file.write(file.with_edits(plan, unticks))
    return task


def _with(accepted: AcceptedJob, unticks: Edits) -> AcceptedJob:
    """Delivery must not tick them again."""
    edits = replace(accepted.job.edits + unticks, unticks=())
    ticks = replace(accepted.attempt.ticks + unticks, unticks=())
    return replace(
        accepted,
        job=replace(accepted.job, edits=edits),
        attempt=replace(accepted.attempt, ticks=ticks),
    )
