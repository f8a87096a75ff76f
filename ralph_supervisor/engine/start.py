"""From the last run's state to a started one: finish what it left, then refuse or begin."""

import asyncio
import os
from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path

from msgspec.structs import replace

from ralph_supervisor.agents.events import Account
from ralph_supervisor.bootstrap.archive import begin_feature
from ralph_supervisor.core import events
from ralph_supervisor.core.checks import CheckResult, Report
from ralph_supervisor.core.ending import End, Reason
from ralph_supervisor.core.rails import breaker
from ralph_supervisor.core.records import Run, Running
from ralph_supervisor.core.state import State
from ralph_supervisor.core.work import Backlog, Change, Snapshot, Work
from ralph_supervisor.engine import vetting
from ralph_supervisor.engine.actions import Actions
from ralph_supervisor.engine.opening import unrun_warning
from ralph_supervisor.engine.reporter import Reporter
from ralph_supervisor.engine.setup import Setup, caps_for, objection_to, read_plan_files, way_out_of
from ralph_supervisor.engine.supervisor import Supervisor
from ralph_supervisor.engine.workspace import Workspace
from ralph_supervisor.errors import RalphError
from ralph_supervisor.git import branches, checkpoints, copying, following, storage
from ralph_supervisor.git.commits import uncommitted_files
from ralph_supervisor.git.kinds import DRAFT, Kinds
from ralph_supervisor.git.paths import literal, nul_split, shown
from ralph_supervisor.git.repository import Repository, with_nested
from ralph_supervisor.git.trees import Trees
from ralph_supervisor.plans.model import Plan
from ralph_supervisor.plans.queries import summarize, unread_notice
from ralph_supervisor.text import counted, listed

_MOST_NAMED = 200


class Interrupted(Exception):
    """The run was told to stop before it had started."""


def next_run(
    setup: Setup,
    account: Account,
    state: State,
    resume: bool,
    given: Mapping[str, str],
    now: datetime,
) -> Run:
    """The last one again if it is to be resumed and has work left, and else a new one."""
    settings, last, caps = (
        setup.settings,
        state.run,
        caps_for(setup.settings, setup.agent, account, now),
    )
    end = last.phase if isinstance(last.phase, End) else None
    if state.rules.only_deliver:
        return replace(last, phase=Running(), assignments={}, worktree=False, updated=now)
    run = Run(id=last.id + 1, started=now, updated=now, agent="", payer="", plan_file="", caps=caps)
    if resume and last.id and not (end and end.exit_code == 0):
        if "until" not in given and not (end and end.reason == Reason.DEADLINE):
            caps = replace(caps, deadline=last.caps.deadline or caps.deadline)
        run = replace(last, phase=Running(), assignments={}, caps=caps, updated=now)
    return replace(
        run,
        flags=setup.flags,
        agent=setup.agent.name,
        model=settings.model,
        payer=account.payer,
        sandbox="native" if settings.sandbox else "none",
        plan_file=setup.plan_file,
        worktree=settings.worktree,
    )


class Start:
    def __init__(
        self,
        setup: Setup,
        supervisor: Supervisor,
        reporter: Reporter,
        repository: Repository,
        kinds: Kinds,
        interrupt: asyncio.Event,
    ) -> None:
        self._setup, self._supervisor, self._reporter = setup, supervisor, reporter
        self._repository, self._kinds, self._interrupt = repository, kinds, interrupt
        self._repositories = with_nested(repository)
        self._findings: list[str] = []

    async def finish_last_run(self, last_alive: float) -> None:
        """Judge its interrupted calls, and deliver what it had accepted."""
        supervisor, state = self._supervisor, self._supervisor.state
        work = state.work
        if not (work.jobs or work.notes or work.backlog.accepted or work.other_backlogs):
            return
        known = {p: each for p, each in self._repositories.items() if p in work.backlog.places}
        self._kinds.plans.add(self._kinds.place_of_plan(work.backlog.plan_file))
        if isinstance(state.run.phase, End):
            last_alive = state.run.updated.timestamp()
        actions = self._actions(known, work.backlog.places, work.folder, last_alive)
        state.work = self._still_wanted(actions.workspace.trees, work)
        state.update_plan()
        supervisor.feed(events.Restarted(not self._setup.settings.worktree))
        await supervisor.until_idle()

    async def prepare(self, run: Run, account: Account) -> events.Started:
        """Raises RalphError if the start is refused."""
        setup, state = self._setup, self._supervisor.state
        self._repository.refuse_half_done()
        plan, prompt = self._take_up_plan(state)
        self._findings += filter(None, [unread_notice(plan)])
        found = {prefix: each.head() for prefix, each in self._repositories.items()}
        places, heads = ({prefix: head[at] for prefix, head in found.items()} for at in (0, 1))
        folder = (
            "" if state.rules.in_place else str(storage.claim(setup.project, state.work.folder))
        )
        actions = self._actions(self._repositories, places, folder)
        workspace, trees = actions.workspace, actions.workspace.trees
        now = await asyncio.to_thread(self._read_folder, state, workspace, heads)
        backlog = _backlog_for(state, places, setup.plan_file, now)
        changed = (now, plan.text, prompt) != (
            state.work.backlog.delivered,
            state.users_plan.text,
            state.prompt,
        )
        _consult_breaker(state, changed, setup.settings.auto_reset_circuit, run.updated)
        moved = await asyncio.to_thread(following.on_top_of, trees, backlog, now)
        if state.jobs or backlog.accepted:
            workspace.rule = copying.changed_by_the_user
        baseline = await self._first_checks(actions, moved.tip, state.run.checks)
        uncommitted = await asyncio.to_thread(uncommitted_files, trees, now)
        run = replace(
            run,
            branch=places[""] or None,
            from_prompt=run.from_prompt if run.id == state.run.id else not summarize(plan).total,
            caveats=run.caveats
            | {"uncommitted": tuple(map(self._kinds.name, uncommitted[:_MOST_NAMED]))},
        )
        if folder:
            storage.mark_work(Path(folder), True)
        return events.Started(
            run=run,
            backlog=backlog,
            moved=moved,
            plan=plan,
            prompt=prompt,
            baseline=baseline,
            folder=folder,
            last_checkpoint=self._checkpoint(state, run, plan),
            findings=(*self._findings, *_worth_knowing(account, state.work, backlog)),
        )

    def _actions(
        self,
        repositories: dict[str, Repository],
        places: dict[str, str],
        folder: str,
        last_alive: float = 0.0,
    ) -> Actions:
        project = self._setup.project
        trees = Trees(repositories, project.objects_dir, self._kinds)
        workspace = Workspace(project, trees, places, folder, self._reporter.log)
        actions = Actions(self._setup, workspace, self._reporter, self._supervisor.feed, last_alive)
        self._supervisor.perform = actions.perform
        return actions

    def _still_wanted(self, trees: Trees, work: Work) -> Work:
        others = tuple(
            b for b in work.other_backlogs if not branches.is_discarded(self._repository, b)
        )
        jobs = (*work.jobs.values(), *(each.job for each in work.backlog.accepted))
        needed = "".join(f"{job.change.base}\n{job.change.tree}\n" for job in jobs).encode()
        if trees.run(
            "rev-list", "--objects", "--quiet", "--stdin", stdin=needed, check=False
        ).returncode:
            where = (
                f" What was accepted is on {work.backlog.branch}." if work.backlog.branch else ""
            )
            self._findings.append(
                f"Git has pruned what the work in hand was built on, so it starts again.{where}"
            )
        elif not branches.is_discarded(self._repository, work.backlog):
            return replace(work, other_backlogs=others)
        return replace(work, jobs={}, notes=None, backlog=Backlog(), other_backlogs=others)

    def _take_up_plan(self, state: State) -> tuple[Plan, str]:
        """The plan and the prompt, on the branch that a prd.json names."""
        setup, repository, log = self._setup, self._repository, self._reporter.log
        layout, settings = setup.layout, setup.settings
        last = state.plan if state.run.plan_file == setup.plan_file else None
        plan, prompt = read_plan_files(layout, settings, last)
        if plan.branch and not branches.is_valid(repository, plan.branch):
            raise RalphError(
                f"{layout.plan}: branchName {plan.branch!r} is not a valid name "
                "for a git branch. Choose another."
            )
        if plan.kind != "prd" or state.rules.only_deliver:
            return plan, prompt
        if plan.branch not in ("", repository.head()[0]) and not settings.worktree:
            branches.switch(repository, plan.branch, os.path.relpath(layout.plan, repository.top))
            log.log("info", "branch.switched", f"Working on the plan's branch, {plan.branch}.")
            plan, prompt = read_plan_files(layout, settings, plan)
        if sentence := begin_feature(layout.plan, plan, state.users_plan):
            log.log("info", "feature.archived", sentence)
        return plan, prompt

    def _read_folder(self, state: State, workspace: Workspace, heads: dict[str, str]) -> Snapshot:
        """The user's files. Unfinished work that a run in place left among them is not theirs."""
        trees = workspace.trees
        self._repository.exclude([*map(literal, sorted(self._kinds.views)), f"*{DRAFT}"])
        workspace.users.read_as_users()
        workspace.in_place().end_dead_runs_trial()
        whole = now = Snapshot(heads, workspace.users.tree)
        for job in state.jobs if state.work.in_place else ():
            now = following.without(trees, now, job.change)
        if now != whole and workspace.folder:
            workspace.in_place().hold(now)
            names = listed([*map(self._kinds.name, trees.diff(now.tree, whole.tree))])
            self._findings.append(
                f"The unfinished work on {names} has moved from your folder to the agent's "
                f"checkout. Copies are in {workspace.copies}."
            )
        return now

    async def _first_checks(
        self, actions: Actions, tip: Snapshot, known: tuple[CheckResult, ...]
    ) -> Report:
        checker, interrupt, settings = actions.checker, self._interrupt, self._setup.settings
        checkout = await actions.workspace.checkout(1, tip, interrupt)
        await asyncio.to_thread(vetting.require_signing, checkout)
        await asyncio.to_thread(checkout.hold, tip)
        if suite := checker.suite(checkout.root):
            commands = "; ".join(check.command for check in suite)
            self._reporter.log.log("info", "checks.starting", f"Running the checks: {commands}")
        if settings.in_place:
            await checker.start_sandbox(checkout)
            results = [await checker.run(check, checkout, interrupt) for check in suite]
        else:
            results = await vetting.checks_in_copy(checker, checkout, tip.tree, known, interrupt)
        await asyncio.to_thread(checkout.after_checks, tip.heads, Change(tip.tree, tip.tree), False)
        self._findings += await vetting.try_hooks(checker, checkout, tip, interrupt)
        if interrupt.is_set():
            raise Interrupted
        for result in results:
            if objection := objection_to(result, settings):
                raise RalphError(objection)
        listing = checkout.trees.git(
            "ls-tree", "-rz", "--name-only", f"{tip.tree}:{self._kinds.prefix}", check=False
        )
        self._findings += filter(None, [unrun_warning(map(shown, nul_split(listing)), results)])
        return Report(tip.tree, tuple(results))

    def _checkpoint(self, state: State, run: Run, plan: Plan) -> int:
        """Returns the highest number in use."""
        project, repository = self._setup.project, self._repository
        last = max([state.work.last_checkpoint, *checkpoints.numbers(project)])
        if state.rules.only_deliver or not (summarize(plan).open_required or run.from_prompt):
            return last
        checkpoints.prune(project, repository)
        checkpoints.record(
            project, repository, last + 1, f"Start of run {run.id}", run.plan_file, plan.text
        )
        return last + 1


def _backlog_for(state: State, places: dict[str, str], plan_file: str, now: Snapshot) -> Backlog:
    known = (state.work.backlog, *state.work.other_backlogs)
    if not (
        backlog := next((b for b in known if b.accepted and b.is_for(places, plan_file)), None)
    ):
        again = any(job.again for job in state.jobs) and known[0].is_for(places, plan_file)
        return Backlog(
            places=places,
            plan_file=plan_file,
            delivered=now,
            tip=now,
            branches=known[0].branches if again else {},
        )
    if state.rules.in_place and not state.work.in_place:
        raise RalphError(
            f"The accepted work on {backlog.branch} is not delivered yet. Run `ralph deliver` "
            "before working in place, or delete that branch."
        )
    # Work for a nested repository waits for the branch that it was made on.
    return replace(
        backlog, places=places | {p: backlog.places[p] for p in backlog.branches if p in places}
    )


def _consult_breaker(state: State, changed: bool, reset: bool, now: datetime) -> None:
    tripped = breaker.Closed() if reset else breaker.at_start(state.memory.breaker, now, changed)
    if isinstance(tripped, breaker.Open) and not state.rules.only_deliver:
        found = f"The circuit breaker has tripped: {tripped.reason}, and nothing has changed since."
        raise RalphError(f"{found} {way_out_of(tripped, now)}")
    state.memory.breaker = tripped


def _worth_knowing(account: Account, work: Work, backlog: Backlog) -> Iterator[str]:
    if variable := account.overriding_variable:
        yield (
            f"{variable} IS PAYING, NOT YOUR SUBSCRIPTION: the key overrides your login. "
            f"To use the subscription, stop, run `unset {variable}` and start again."
        )
    for other in (work.backlog, *work.other_backlogs):
        if other.accepted and not other.is_for(backlog.places, backlog.plan_file):
            tasks, branch = (
                counted(len(other.accepted), "task"),
                other.places[""] or "a detached HEAD",
            )
            yield f"{other.branch} has {tasks} of {other.plan_file}, undelivered to {branch}."
