"""A model of the engine: it steps the core against a `World`, and checks what must always hold."""

from datetime import UTC, datetime, timedelta

import msgspec
from msgspec.structs import replace

from ralph_supervisor.core import effects, events
from ralph_supervisor.core.checks import Check, Report
from ralph_supervisor.core.ending import End, Reason
from ralph_supervisor.core.outcome import Interrupted, Outcome
from ralph_supervisor.core.rails import breaker, quota, session
from ralph_supervisor.core.rails.permit import Caps
from ralph_supervisor.core.records import Memory, Paused, Run, Running
from ralph_supervisor.core.state import Rules, State
from ralph_supervisor.core.step import step
from ralph_supervisor.core.work import Backlog, Work
from ralph_supervisor.plans.queries import is_owed
from tests.core.world import CHORES, FORMAT, REPLY, SUITE

FIELDS = State.__struct_fields__
SAVED = FIELDS[FIELDS.index("run") : FIELDS.index("started")]
Saved = msgspec.defstruct("Saved", [(name, State.__annotations__[name]) for name in SAVED])
STOPPED = End(Reason.STOPPED, "Stopped.")
START = datetime(2030, 1, 1, tzinfo=UTC)
BLAMELESS = frozenset({"honest", "outage", "quota", *CHORES})
MOST_STEPS = 3000


class Engine:
    def __init__(self, world, *, worktree=False, caps=None, **rules):
        self.world, self.worktree, self.caps = world, worktree, caps or Caps(100)
        self.rules = Rules(
            breaker=breaker.Rules(3, 5, 70, timedelta(minutes=30)),
            quota=quota.Rules(0.02, allow_overage=False),
            session=session.Rules("claude", True, timedelta(hours=24), 100_000),
            optional_sections=("Optional",),
            **rules,
        )
        self.now = START
        self.state = State(rules=self.rules, run=self._new_run(0), memory=Memory(), work=Work())
        self.running = {}  # actions, by agent
        self.interrupted = set()
        self.left = {}  # how the calls of a dead process ended, by id
        self.unsettled = {}  # the job of each call that has ended and has no final record
        self.alarm, self.resumes = None, False
        self.spent = self.overshoot = 0.0
        self.trace, self.has_always_reviewed = [], True
        self.start()

    @property
    def end(self):
        phase = self.state.run.phase
        return phase if self.state.started and isinstance(phase, End) else None

    def play(self):
        while not self.end:
            self.advance()
        return self.end

    def advance(self):
        """Ends any one of the actions under way, or rings the alarm."""
        if self.alarm and (self.alarm <= self.now or not self.running):
            self.now, self.alarm = max(self.now, self.alarm), None
            if self.rules.in_place and self.state.obstacle and self.world.random.random() < 0.3:
                self.world.user("switch")
            self.send(events.Rang())
        elif self.running:
            action = self.running.pop(self.world.random.choice(list(self.running)))
            self.send(replace(self.finish(action), agent=action.agent))
        elif not self.state.started:
            self.send(self._started())
        else:
            assert isinstance(self.state.run.phase, Paused), "idle, with no action and no alarm"
            self.send(events.Resume())

    def kill(self):
        """Each action under way has or has not happened, and the core never hears which."""
        for action in self.running.values():
            if not getattr(action, "recover", False) and self.world.random.random() < 0.5:
                result = self._carry_out(action)
                if isinstance(action, effects.Call):
                    self.left[action.record.id] = result
        self.running, self.interrupted, self.alarm = {}, set(), None

    def start(self, resume=False):
        """A new process, which has only what was saved."""
        self.resumes = resume
        self.has_always_reviewed &= self.rules.review != "none"
        text = msgspec.json.encode({name: getattr(self.state, name) for name in SAVED})
        saved = msgspec.structs.asdict(msgspec.json.decode(text, type=Saved))
        assert saved == {name: getattr(self.state, name) for name in SAVED}
        self.state = State(rules=self.rules, **saved)
        self.send(events.Restarted(delivers=not self.worktree))
        recovered = {a.record.id for a in self.running.values() if isinstance(a, effects.Call)}
        assert recovered >= self.left.keys(), "a finished call is forgotten"

    def send(self, event):
        self.now += timedelta(seconds=1)
        event, before, was_over = replace(event, at=self.now), self.state, self.end
        self.trace.append(event)
        frozen = msgspec.msgpack.encode(before)
        self.state, made = step(before, event)
        self.trace += made
        self.steps = 0 if isinstance(event, events.Restarted) else self.steps + 1
        assert self.steps < MOST_STEPS, "the run does not end"
        assert msgspec.msgpack.encode(before) == frozen, "`step` changed its input"
        answers = [effect for effect in made if isinstance(effect, effects.Answer)]
        assert len(answers) == isinstance(event, events.Order)
        for effect in made:
            self._take_on(effect)
        self._check_jobs(before, event)
        self._check_money()
        if self.end and not was_over:
            self._check_end()
        return made

    def _take_on(self, effect):
        if isinstance(effect, effects.Alarm):
            self.alarm = effect.at
        elif isinstance(effect, effects.Log) and effect.name == "task.dropped":
            assert self.world.done & {*CHORES, "over-ticking"}, "work is dropped for no reason"
        elif isinstance(effect, effects.CallSettled):
            self.unsettled.pop(effect.record.id, None)
        elif isinstance(effect, effects.Interrupt) and effect.agent in self.running:
            self.interrupted.add(effect.agent)
        elif isinstance(effect, effects.Action):
            assert effect.agent not in self.running, "two actions on one agent"
            if isinstance(effect, effects.Call) and not effect.recover:
                self._check_call(effect)
            if isinstance(effect, effects.Commit):
                self._check_commit(effect)
            self.running[effect.agent] = effect

    def finish(self, action):
        if not isinstance(action, effects.Call):
            return self._carry_out(action)
        never_began = events.CallEnded(outcome=Outcome(ending=Interrupted()))
        recovered = action.recover and self.left.pop(action.record.id, never_began)
        result = recovered or self._carry_out(action)
        self.now += timedelta(minutes=2)
        self.unsettled[action.record.id] = action.job
        self.spent += result.outcome.cost_usd
        self.overshoot += REPLY * (result.outcome.cost_usd > (action.budget or 0))
        return result

    def _carry_out(self, action):
        world, interrupted = self.world, action.agent in self.interrupted
        self.interrupted.discard(action.agent)
        if isinstance(action, effects.Call):
            return world.call(action, self.now, interrupted)
        if interrupted and isinstance(action, effects.RunChecks | effects.Prove | effects.Commit):
            return events.Interrupted()
        return {
            effects.Look: world.look,
            effects.Merge: world.merge,
            effects.RunChecks: world.run_checks,
            effects.Prove: world.prove,
            effects.Commit: world.make_commits,
            effects.Deliver: world.deliver,
            effects.Park: world.park,
        }[type(action)](action)

    def _new_run(self, number):
        return Run(
            id=number,
            started=self.now,
            updated=self.now,
            agent="claude",
            payer="api_key",
            plan_file="plan.md",
            caps=self.caps,
            worktree=self.worktree,
        )

    def _started(self):
        world, state, places = self.world, self.state, {"": self.world.on}
        branch = world.branches[world.on]
        theirs, plan = world.snapshot(branch), FORMAT.parse(branch.plan, state.plan)
        new = Backlog(places=places, plan_file="plan.md", delivered=theirs, tip=theirs)
        known = (state.work.backlog, *state.work.other_backlogs)
        backlog = next((each for each in known if each.is_for(places, "plan.md")), new)
        tip = backlog.tip if backlog.accepted else theirs
        moved = world.moved(backlog) or events.Moved(theirs, tip, len(backlog.accepted))
        if self.resumes and state.run.id:
            run = replace(state.run, phase=Running())
        else:
            run = replace(self._new_run(state.run.id + 1), from_prompt=not plan.tasks)
            self.spent = self.overshoot = 0.0
        state.memory.breaker = breaker.at_start(state.memory.breaker, self.now, True)
        world.checked.add(moved.tip.tree)
        return events.Started(
            run=run,
            backlog=backlog,
            moved=moved,
            plan=plan,
            prompt="Cook.",
            baseline=Report(moved.tip.tree, (world.result(SUITE, moved.tip.tree),)),
            folder="checkout",
            last_checkpoint=0,
        )

    # What must always hold

    def _check_call(self, call):
        assert not (self.state.paused or self.state.stop), "a call after a pause or a stop"
        others = [a for a in self.running.values() if isinstance(a, effects.Call)]
        assert all(other.record.task != call.record.task for other in others)
        made = [*self.world.calls, *others]
        assert all(each.record.id != call.record.id for each in made), "a call is repeated"
        assert call.agent <= self.rules.agents
        assert call.record.task not in self.state.skips, "a call for a skipped task"
        if isinstance(call, effects.StartWork) and not call.record.task.startswith("("):
            assert f"[ ] {call.record.title}\n" in call.plan, "a call for a task that is not open"

    def _check_commit(self, commit):
        world, tip = self.world, commit.backlog.tip.tree
        tree = tip
        for draft in commit.drafts:
            assert draft.change.base == tree, "a commit would take back accepted work"
            tree = draft.change.tree
        assert tree in world.checked, "the tree was not checked"
        before, after = world.result(SUITE, tip), world.result(SUITE, tree)
        assert set(after.failures) <= set(before.failures), "it brings in a failure"
        for job in (self.state.work.jobs[draft.job] for draft in commit.drafts):
            attempt = job.stage.attempt
            if self.rules.review != "none" and self.has_always_reviewed and job.kind == "task":
                assert attempt.reviewed or not attempt.is_in_doubt, "neither proven nor reviewed"
        ticks = {tick for draft in commit.drafts for tick in draft.edits.ticks}
        for task in commit.plan.tasks:
            if task.verify and (task.key, task.title) in ticks:
                verified = world.result(Check("verify", task.verify), tree)
                assert not verified.failing, "its verify command fails"

    def _check_jobs(self, before, event):
        for job in before.jobs:
            if job.change and job.id not in self.state.work.jobs:
                kept = isinstance(event, events.Committed | events.WorkParked | events.Merged)
                assert kept, "work is neither committed nor parked"
        if not self.world.done & {*CHORES}:
            assert not any(job.reworded for job in self.state.jobs), "the user rewrote nothing"

    def _check_money(self):
        assert abs(self.state.run.cost_usd - self.spent) < 1e-9, "money is miscounted"
        calls = [action for action in self.running.values() if isinstance(action, effects.Call)]
        if cap := self.state.run.caps.cost_usd:
            reserved = sum(call.budget or 0 for call in calls)
            assert self.spent + reserved <= cap + self.overshoot + 1e-9, "the cap is passed"

    def _check_end(self):
        world, backlog = self.world, self.state.work.backlog
        assert not self.running, "the run ended with an action under way"
        assert self.state.work.jobs.keys() >= {*self.unsettled.values()}, "a call is not recorded"
        if world.done <= BLAMELESS:
            reasons = [self.state.records[key].state.reason for key in self.state.parked]
            assert all("skip" in reason for reason in reasons), "an honest agent is blamed"
        for branch in world.branches.values():
            jobs = [job for name in world.history(branch.head) if (job := world.commits[name].job)]
            assert len(set(jobs)) == len(jobs), "a commit is doubled"
        branch = world.branches[backlog.places[""]]
        if self.end.exit_code or (branch.unseen and world.on != backlog.places[""]):
            return
        plan, head = FORMAT.parse(branch.plan, self.state.plan), branch.head
        tree = world.commits[head].tree
        if self.state.run.worktree and backlog.accepted:
            plan, (_, head) = FORMAT.with_edits(plan, backlog.edits), backlog.branches[""]
            tree = world.commits[head].tree
        assert head == backlog.tip.heads[""], "exit 0 with undelivered work"
        assert not any(map(is_owed, plan.tasks)), "exit 0 with a task open"
        checks = [
            SUITE,
            *(Check("verify", t.verify) for t in plan.tasks if t.verify and t.required),
        ]
        assert tree in world.checked, "exit 0 on a tree that was not checked"
        assert not any(world.result(check, tree).failing for check in checks), "exit 0, failing"
