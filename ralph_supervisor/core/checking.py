"""Which checks to run on a tree, and taking in what they say."""

from collections.abc import Sequence

from msgspec.structs import replace

from ralph_supervisor.core import events, second_looks
from ralph_supervisor.core.checks import Check, CheckResult, Report, as_counted, brought_in
from ralph_supervisor.core.effects import Effects, RunChecks, notice
from ralph_supervisor.core.second_looks import Again
from ralph_supervisor.core.state import State
from ralph_supervisor.core.work import Change, Job
from ralph_supervisor.text import listed

_MOST_FLAKY = 50


def whole_suite(state: State, agent: int, change: Change, jobs: Sequence[Job] = ()) -> RunChecks:
    """A check that has once run stays in it, but need not run for changes that cannot reach it."""
    known = tuple(each.check for each in state.baseline.results if each.present)
    files = [file.path for job in jobs for file in state.record(job.task).files]
    can_inherit = (
        files and state.baseline.tree == change.base and all(j.kind == "task" for j in jobs)
    )
    return RunChecks(
        agent=agent,
        job=jobs[-1].id if jobs else 0,
        heads=state.work.backlog.tip.heads,
        change=change,
        checks=known,
        whole=True,
        left_out=tuple(
            c for c in known if can_inherit and all(f.startswith(c.beyond_reach) for f in files)
        ),
    )


def some_checks(
    state: State, agent: int, job: int, change: Change, wanted: Again | Sequence[str]
) -> RunChecks:
    """Failures once more, or verify commands for the first time."""
    again = wanted if isinstance(wanted, Again) else None
    checks = (
        (wanted.check,) if isinstance(wanted, Again) else tuple(Check("verify", c) for c in wanted)
    )
    heads = state.work.backlog.tip.heads
    return RunChecks(
        agent=agent, job=job, heads=heads, change=change, checks=checks, whole=False, again=again
    )


def unverified(
    report: Report, commands: Sequence[str], flaky: frozenset[str]
) -> Again | list[str] | None:
    """What is still to be run of these verify commands."""
    done = {result.check.command for result in report.verified}
    failed = [result for result in report.of_commands(commands) if result.failing]
    return [c for c in commands if c not in done] or second_looks.unsure(report, failed, flaky)


def unconfirmed(state: State, failed: Sequence[CheckResult]) -> Again | None:
    """Of the baseline's failures. One bad result does not excuse a test for the whole run."""
    if again := second_looks.unsure(state.baseline, failed, state.flaky, state.steady):
        return again
    state.steady |= {name for result in failed for name in second_looks.names_of(result)}
    return None


def checked(state: State, action: RunChecks, event: events.Checked) -> Effects:
    run, tree = state.run, action.change.tree
    seconds = sum(result.seconds for result in event.results)
    run.time_spent = replace(run.time_spent, checks=run.time_spent.checks + seconds)
    is_tip = not action.job and tree == state.work.backlog.tip.tree
    report = (
        state.baseline
        if is_tip and state.baseline.tree == tree
        else state.reports.get(tree, Report())
    )
    effects = Effects()
    if action.again:
        result = event.results[0]
        result = result if result.narrowed else as_counted(result, state.baseline)
        # Another call may have ended meanwhile, and the first result been dropped.
        if any(each.check == action.again.check for each in (*report.results, *report.verified)):
            report, changed = second_looks.with_result(report, action.again, result)
            effects += [] if action.undo_since else _found_flaky(state, changed)
    else:
        # Of a typecheck or lint that was not installed at the start, its first run decides.
        new = {old.check for old in state.baseline.results if not old.present}
        effects += tolerate(state, [each for each in event.results if each.check in new])
        if action.whole:
            inherited = tuple(r for r in state.baseline.results if r.check in action.left_out)
            report = Report(results=inherited, is_partial=bool(inherited))
        report = report.with_results([counted(state, each) for each in event.results])
    job = state.work.jobs.get(action.job)
    if job and job.change.tree == tree:  # only a job's commit can take in what they refreshed
        tree = state.put(job, change=Change(job.change.base, event.tree)).change.tree
    report = replace(report, tree=tree)
    in_use = {state.work.backlog.tip.tree, *(job.change.tree for job in state.jobs)}
    in_use |= {state.lacking.tree} if state.lacking else set()
    state.reports = {key: each for key, each in state.reports.items() if key in in_use}
    state.reports |= {tree: report}
    if is_tip:
        state.baseline = report
    if action.whole:
        state.steady -= {name for result in report.results for name in result.passed}
    return effects


def tolerate(state: State, first_results: Sequence[CheckResult]) -> Effects:
    """What a typecheck or lint complains of before any work is not the run's to fix."""
    old = tuple(each for each in first_results if each.failing and each.check.kind != "tests")
    state.tolerated += old
    told = (
        f"`{each.check.command}` already complains, so only new complaints count." for each in old
    )
    return [notice("check.tolerated", text) for text in told]


def counted(state: State, result: CheckResult) -> CheckResult:
    if result.failing and any(old.check == result.check for old in state.tolerated):
        worse = brought_in(state.tolerated, [result])
        return worse[0] if worse else replace(result, status="no_worse", failures=(), excerpt="")
    return as_counted(result, state.baseline)


def _found_flaky(state: State, names: Sequence[str]) -> Effects:
    new = [name for name in names if name not in state.flaky]
    state.flaky |= {*new}
    state.run.flaky = (*state.run.flaky, *(n for n in new if n not in state.run.flaky))[
        :_MOST_FLAKY
    ]
    told = f"Flaky, as it both failed and passed on the same code: {listed(new, 3)}"
    return [notice("check.flaky", told)] if new else []
