"""`ralph --status` and `ralph --circuit-status`."""

from datetime import UTC, datetime

import click

from ralph_supervisor.core.rails.breaker import Breaker, Closed, HalfOpen
from ralph_supervisor.errors import RalphError
from ralph_supervisor.project import Project, locate
from ralph_supervisor.store.database import has_store, open_store
from ralph_supervisor.text import counted, one_line
from ralph_supervisor.views import fields, status
from ralph_supervisor.views.account import breaker_word, status_word
from ralph_supervisor.views.outside import observe, observe_idle, store_if_run
from ralph_supervisor.views.overview import results_of
from ralph_supervisor.views.wording import clock, dollars, sentence

_COLOURS = {
    "completed": "green",
    "running": "cyan",
    "halted": "red",
    "crashed": "red",
    "idle": None,
}


def show(project: Project, as_json: bool) -> None:
    now = datetime.now(UTC)
    with store_if_run(project) as store:
        if store is None:
            idle = observe_idle(project, now)
            told, lines = fields.idle_fields(idle), status.idle_screen(idle)
        else:
            overview = observe(project, store, now)
            told = fields.fields_of(overview)
            lines = [] if as_json else status.screen(overview, results_of(store, overview.run.id))
    click.echo(fields.as_json(told) if as_json else _coloured(lines, told.status))


def show_all(as_json: bool) -> None:
    """The latest run of every project on this machine, the newest first."""
    runs = sorted(_latest_runs(), key=lambda run: run.started or "", reverse=True)
    if as_json:
        click.echo(fields.as_json(runs))
    elif runs:
        click.echo(f"{'Status':<10} {'Tasks':>9} {'Cost':>9}  {'Started':<16}  Project")
        click.echo("\n".join(map(_table_row, runs)))
    else:
        click.echo("Ralph has not run on this machine yet.")


def show_circuit(project: Project) -> None:
    breaker: Breaker = Closed()
    if has_store(project.state_dir):
        with open_store(project.state_dir) as store:
            breaker = store.memory().breaker
    click.echo(
        f"Circuit breaker: {breaker_word(breaker)}\n{_explained(breaker, datetime.now(UTC))}"
    )


def _coloured(lines: list[str], state: str) -> str:
    answer = click.style(
        "\n".join(lines[: lines.index("")]), _COLOURS.get(state, "yellow"), bold=True
    )
    facts = [
        click.style(line[: status.LABEL_WIDTH], dim=True) + line[status.LABEL_WIDTH :]
        for line in lines[lines.index("") : -1]
    ]
    return "\n".join([answer, *facts, click.style(lines[-1], bold=True)])


def _latest_runs() -> list[fields.Fields]:
    from ralph_supervisor.store.registry import projects

    runs = []
    for root in projects():
        try:
            project = locate(root, here=True)
            with store_if_run(project) as store:
                if store:
                    runs.append(fields.fields_of(observe(project, store, datetime.now(UTC))))
        except (RalphError, OSError) as error:  # one broken project must not hide the others
            click.echo(f"ralph: {one_line(str(error), 500)}", err=True)
    return runs


def _table_row(run: fields.Fields) -> str:
    state = click.style(f"{status_word(run.status):<10}", _COLOURS.get(run.status, "yellow"))
    tasks = f"{run.tasks.done}/{run.tasks.total}"
    started = clock(datetime.fromisoformat(run.started or run.timestamp), datetime.now(UTC))
    return f"{state} {tasks:>9} {dollars(run.cost_usd):>9}  {started:<16}  {run.project}"


def _explained(breaker: Breaker, now: datetime) -> str:
    if isinstance(breaker, Closed):
        idle = counted(breaker.idle, "call")
        return f"{idle} in a row without progress, {breaker.repeats} with the same error."
    reason = f"Reason: {sentence(breaker.reason)}"
    if isinstance(breaker, HalfOpen):
        return f"{reason}\nProgress within {counted(breaker.tries_left, 'more call')} resets it."
    when = f"after {clock(breaker.retry_at, now)}" if breaker.retry_at > now else "now"
    return f"{reason}\nA run may try again {when}; `ralph --reset-circuit` resets it at once."
