"""From an opened project to a run that is ready for its first call."""

from asyncio import to_thread

from ralph_supervisor.bootstrap.archive import begin_feature
from ralph_supervisor.errors import RalphError
from ralph_supervisor.plans.model import Plan
from ralph_supervisor.plans.queries import summarize
from ralph_supervisor.rails import breaker
from ralph_supervisor.run.night import Night
from ralph_supervisor.run.sites.site import Site
from ralph_supervisor.run.start.recovery import judge_interrupted
from ralph_supervisor.store.registry import register
from ralph_supervisor.text import duration, one_line
from ralph_supervisor.workspace import checkpoints


async def vet(night: Night) -> None:
    """The last reasons to refuse the start. An interrupted call is judged in their place."""
    memory = night.memory
    counts_start_afresh = isinstance(memory.breaker, breaker.Closed) and not night.resumed
    if counts_start_afresh or night.settings.auto_reset_circuit:
        memory.breaker = breaker.Closed()
    if not memory.in_flight:
        _consult_breaker(night)
        await _first_checks(night, night.home)


async def begin(night: Night) -> None:
    run, home, store = night.run, night.home, night.ledger.store
    last_plan, night.begun = store.plan(), True
    night.journal.open()
    register(night.project)
    if not night.resumed and not _agent_wrote_plan(night):
        night.ledger.proofs = _proofs(night)
        store.save_proofs(night.ledger.proofs)
    run.tasks, run.checks = summarize(home.papers.plan), home.checker.results
    run.from_prompt = run.from_prompt if night.resumed else not run.tasks.total
    if not (run.start and home.record):  # the work of a task in hand is not the user's
        run.start = home.snapshot
    night.save()
    await to_thread(home.workspace.pin_start, run.id, run.start)
    await judge_interrupted(night)
    if home.papers.plan.kind == "prd":
        await _begin_feature(night, last_plan)
    await to_thread(checkpoints.prune, night.project)
    if night.run.tasks.open_required or run.from_prompt:
        await to_thread(checkpoints.record, home.workspace, home.snapshot, f"Start of run {run.id}")


def _consult_breaker(night: Night) -> None:
    memory, home, now = night.memory, night.home, night.clock.now()
    store, bookmark = night.ledger.store, memory.bookmark
    changed = (
        bookmark is None
        or bookmark.snapshot.state != home.snapshot.state
        or (store.plan_text(), store.prompt()) != (home.papers.plan.text, home.papers.prompt)
    )
    state = memory.breaker = breaker.at_start(memory.breaker, now, changed)
    if isinstance(state, breaker.Open):
        left = duration((state.retry_at - now).total_seconds())
        raise RalphError(
            f"The circuit breaker is open: {state.reason}, and nothing has changed since. Edit the "
            f"plan, the prompt or the code, wait {left}, or run `ralph --reset-circuit`."
        )


async def _first_checks(night: Night, home: Site) -> None:
    checker, earlier = home.checker, {result.check: result for result in home.checker.baseline}
    if wanted := checker.wanted():
        commands = "; ".join(check.command for check in wanted)
        night.log("info", "checks.starting", f"Running the checks: {commands}")
    await home.check(confirm=False)
    checker.baseline = tuple(earlier.get(result.check, result) for result in checker.results)
    for result in checker.baseline:
        command = f"The check `{one_line(result.check.command)}`"
        if result.status == "cannot_start":
            why = one_line(result.excerpt[-200:])
            raise RalphError(f"{command} cannot start ({why}). Fix --check or CHECK_COMMAND.")
        if result.status == "timed_out":
            limit = duration(night.settings.check_timeout_minutes * 60)
            raise RalphError(
                f"{command} did not finish in {limit}. Raise CHECK_TIMEOUT_MINUTES, "
                "or name a quicker check with --check."
            )
    checker.leave_out_old_failures()


def _agent_wrote_plan(night: Night) -> bool:
    """Last, in the interrupted call: then its `verify` commands are not the user's."""
    flight = night.memory.in_flight
    return bool(flight and flight.ended and not night.home.papers.edited_since(flight.ended))


def _proofs(night: Night) -> dict[str, str]:
    papers = night.home.papers
    plan = papers.file.read(papers.plan) if papers.layout.plan.exists() else papers.plan
    return {task.key: task.verify for task in plan.tasks if task.verify}


async def _begin_feature(night: Night, last_plan: Plan | None) -> None:
    home = night.home
    plan = home.papers.plan
    if plan.branch and plan.branch != home.snapshot.branch and not night.settings.worktree:
        await to_thread(home.workspace.switch, plan.branch)
        night.log("info", "branch.switched", f"Working on the plan's branch, {plan.branch}.")
        night.reread(home)
    if sentence := begin_feature(home.papers.layout.plan, home.papers.plan, last_plan):
        night.log("info", "feature.archived", sentence)
    home.stale = True
    await home.catch_up()
