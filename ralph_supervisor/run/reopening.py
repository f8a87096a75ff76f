"""Reopening a task between runs, with the user's complaint."""

import os

from ralph_supervisor.errors import RalphError
from ralph_supervisor.plans.model import Task
from ralph_supervisor.plans.queries import lookup
from ralph_supervisor.project import Project, find_layout
from ralph_supervisor.run.sites.papers import Papers
from ralph_supervisor.settings.load import load
from ralph_supervisor.store.database import open_store
from ralph_supervisor.store.lock import holding
from ralph_supervisor.store.records import Parked
from ralph_supervisor.text import listed, plain

_MOST_CHARACTERS = 8000


def reopen(project: Project, words: str, complaint: str) -> Task:
    if not 0 < len(complaint := plain(complaint).strip()) <= _MOST_CHARACTERS:
        raise RalphError(f"Say what is wrong, in up to {_MOST_CHARACTERS:,} characters.", 2)
    with holding(project), open_store(project.state_dir) as store:
        run = store.run()
        loaded = load(project.root, run.flags if run else {}, os.environ)
        papers = Papers.read(find_layout(project, loaded.settings), loaded.settings, store.plan())
        task, memory = lookup(papers.plan, words), store.memory()
        earlier = store.last_acceptance(task.key)
        commits = listed(earlier.commits if earlier else [], 20)
        memory.complaints[task.key] = loaded.mask(
            f"This task was called done, and the user has reopened it: {complaint}"
            + (f" (Its earlier commits: {commits}.)" if commits else "")
        )
        store.save_memory(memory)
        record = store.task(run.id, task.key) if run else None
        if run and record and isinstance(record.state, Parked):  # for `ralph --resume`
            record.retry()
            store.save_task(run.id, record)
        store.commit()
        papers.untick([task.key])
    return task
