"""`ralph --reset-session` and `ralph --reset-circuit`."""

import click

from ralph_supervisor.core.rails.breaker import Closed
from ralph_supervisor.engine.upgrade import upgrade
from ralph_supervisor.project import Project
from ralph_supervisor.store.database import has_store, open_store
from ralph_supervisor.store.lock import holding, last_alive
from ralph_supervisor.views.files import ViewFiles


def reset(project: Project, circuit: bool) -> None:
    if has_store(project.state_dir):
        alive = last_alive(project) or 0.0
        with holding(project), open_store(project.state_dir) as store:
            upgrade(project, store, alive)
            memory = store.memory()
            memory.sessions = {}
            if circuit:
                memory.breaker = Closed()
            store.save_memory(memory)
            store.commit()
            ViewFiles(project).refresh(store)
    also = "The circuit breaker is reset. " if circuit else ""
    click.echo(f"{also}The next call starts a fresh session.")
