"""From an opened project to a run that is ready for its first call."""

from asyncio import to_thread

from ralph_supervisor.bootstrap.archive import begin_feature
from ralph_supervisor.errors import RalphError
from ralph_supervisor.plans.model import Mark, Plan
from ralph_supervisor.plans.queries import summarize
from ralph_supervisor.rails import breaker
from ralph_supervisor.run.night import Night
from ralph_supervisor.run.sites.site import Site
from ralph_supervisor.run.start.recovery import judge_interrupted
from ralph_supervisor.run.start.setup import objection_to, way_out_of
from ralph_supervisor.store.registry import register
from ralph_supervisor.workspace import checkpoints
from ralph_supervisor.workspace.branches import check_name


async def vet(night: Night) -> None:
    """The last reasons to refuse the start. An interrupted call is judged in their place."""
    memory = night.memory
    counts_start_afresh = isinstance(memory.breaker, breaker.Closed) and not night.resumed
    if counts_start_afresh or night.settings.auto_reset_circuit:
        memory.breaker = breaker.Closed()
    if memory.in_flight:
        return
    try:
        _check_branch_name(night)
        _consult_breaker(night)
        await _first_checks(night, night.home)
    except RalphError:
        night.home.workspace.camera.keeper.take_back()
        raise


async def begin(night: Night) -> None:
    run, home, store = night.run, night.home, night.ledger.store
    last_plan, night.begun = store.plan(), True
    night.journal.open()
    register(night.project)
    _take_proofs(night, last_plan)
    home.papers.mark(night.memory.landing, Mark.OPEN)
    night.memory.landing = []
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


def _check_branch_name(night: Night) -> None:
    try:
        if branch := night.home.papers.plan.branch:
            check_name(night.home.workspace.repository, branch)
    except RalphError as error:
        raise RalphError(f"{night.layout.plan}: branchName {error}") from error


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
        found = f"The circuit breaker is open: {state.reason}, and nothing has changed since."
        raise RalphError(f"{found} {way_out_of(state, now)}")


async def _first_checks(night: Night, home: Site) -> None:
    checker, earlier = home.checker, {result.check: result for result in home.checker.baseline}
    if wanted := checker.wanted():
        commands = "; ".join(check.command for check in wanted)
        night.log("info", "checks.starting", f"Running the checks: {commands}")
    await home.check(confirm=False)
    checker.baseline = tuple(earlier.get(result.check, result) for result in checker.results)
    for result in checker.baseline:
        if objection := objection_to(result, night.settings):
            raise RalphError(night.mask(objection))
    checker.leave_out_old_failures()


def _take_proofs(night: Night, last_plan: Plan | None) -> None:
    """The `verify` commands that are the user's: never those that a call of this run wrote."""
    papers, ledger, flight = night.home.papers, night.ledger, night.memory.in_flight
    if flight and not papers.edited_after(flight):
        return
    plan = papers.file.read(papers.plan) if papers.layout.plan.exists() else papers.plan
    as_left = {t.key: t.verify for t in last_plan.tasks} if night.resumed and last_plan else {}
    kept = ledger.proofs if night.resumed else {}
    edited = {task.key: task.verify for task in plan.tasks if task.verify != as_left.get(task.key)}
    ledger.proofs = {key: proof for key, proof in (kept | edited).items() if proof}
    ledger.store.save_proofs(ledger.proofs)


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
