"""What lies around the core, in memory: a repository, its user, its checks and the agents.

A file's content says how it behaves. One that starts with "bad" fails a test, "ugly" is rewritten
by a hook, and "secret" is refused by one. The files `left` and `right` fail only together.
`.env` is ignored, so no commit holds it, and `reader` fails without it.
"""

from dataclasses import dataclass
from datetime import timedelta
from itertools import count
from textwrap import indent

from msgspec.structs import replace

from ralph_supervisor.core import effects, events, outcome
from ralph_supervisor.core.checks import Check, CheckResult
from ralph_supervisor.core.outcome import Outcome, Refusal
from ralph_supervisor.core.rails.quota import FIVE_HOUR
from ralph_supervisor.core.records import FileStat, ParkedWork
from ralph_supervisor.core.work import Candidate, Change, Doubt, Findings, Snapshot
from ralph_supervisor.plans.format import PlanFormat
from ralph_supervisor.plans.model import Mark
from ralph_supervisor.plans.queries import with_descendants

FORMAT = PlanFormat("plan.md", ["Optional"])
SUITE, HOOK = Check("tests", "make test"), Check("lint", "pre-commit")
RULE = "Bash(make:*)"
REPLY = 0.01  # the cost of one, by which a call may pass its budget
NAMES = ("Axes", "Bars", "Cups", "Dough", "Eggs", "Flour", "Grill", "Herbs", "Ice", "Jam", "Kale")
HABITS = (
    *("honest", "wrong", "idle", "bare", "partial", "blocked", "refused", "weakening", "emptying"),
    *("over-ticking", "adding", "clashing", "one-sided", "undoing", "ugly", "secret"),
    *("noting", "splitting", "ignoring", "outage", "quota", "crash", "timeout"),
)
CHORES = ("add", "remove", "tick", "untick", "reword", "commit", "switch")


@dataclass
class Branch:
    head: str
    plan: str
    unseen: bool = False  # changed since Ralph last looked at it


@dataclass(frozen=True)
class Commit:
    parent: str
    tree: str
    job: int = 0  # 0 for the user's


def status(words="", **fields):
    lines = (f"{name.upper()}: {value}" for name, value in fields.items())
    return "\n".join([words, "---RALPH_STATUS---", *lines, "---END_RALPH_STATUS---"])


def file_of(title):
    return title.split()[0]


class World:
    def __init__(self, random, plan, files=None, habits=("honest",), *, unsteady=False):
        """`unsteady` checks refresh a tracked file, and now and then fail for no reason."""
        self.random, self.habits, self.unsteady = random, habits, unsteady
        self.trees, self._ids, self._numbers = {}, {}, count(1)
        self.commits = {"c0": Commit("", self.tree({"tests": "ok"} if files is None else files))}
        self.branches = {name: Branch("c0", plan) for name in ("main", "other")}
        self.on = "main"
        self.checked = set()  # the trees on which the whole suite has run
        self.calls = []  # that reached an agent
        self.done = set()  # the habits and chores that have been acted on
        self._unused = [name for name in NAMES if name not in plan]
        self._limits_left = 3  # or the run would rightly wait for ever

    # The repository

    def tree(self, files):
        files = {path: content for path, content in files.items() if content is not None}
        name = self._ids.setdefault(frozenset(files.items()), f"t{len(self._ids)}")
        self.trees[name] = files
        return name

    def edited(self, tree, files):
        return self.tree(self.trees[tree] | files)

    def diff(self, change):
        old, new = self.trees[change.base], self.trees[change.tree]
        return {path: new.get(path) for path in old | new if old.get(path) != new.get(path)}

    def commit(self, parent, tree, job=0):
        name = f"c{len(self.commits)}"
        self.commits[name] = Commit(parent, tree, job)
        return name

    def history(self, head):
        return [*self.history(self.commits[head].parent), head] if head else []

    def snapshot(self, branch):
        return Snapshot({"": branch.head}, self.commits[branch.head].tree)

    def failures(self, tree):
        files = self.trees[tree]
        failing = {path for path, content in files.items() if content.startswith("bad")}
        failing |= {"left"} & files.keys() if "right" in files else set()
        return failing | ({"reader"} & files.keys() if ".env" not in files else set())

    def result(self, check, tree):
        files = self.trees[tree]
        if check.kind == "verify":
            return CheckResult(check, "passed" if check.command.split()[1] in files else "failed")
        if "tests" not in files:
            return CheckResult(check, "absent", empty=True)
        failing = self.failures(tree)
        names, passed = (
            tuple(f"t::{path}" for path in sorted(each))
            for each in (failing, files.keys() - failing)
        )
        status = "failed" if names else "passed"
        return CheckResult(check, status, names, " ".join(names), passed=passed)

    def _content(self, kind="ok"):
        return f"{kind} {next(self._numbers)}"

    # The user

    def user(self, chore):
        branch, choice = self.branches[self.on], self.random.choice
        plan = FORMAT.parse(branch.plan)
        task = choice(plan.tasks) if plan.tasks else None
        self.done.add(chore)
        branch.unseen |= chore != "switch"
        if chore == "switch":
            self.on = "other" if self.on == "main" else "main"
        elif chore == "commit":
            path = choice(["mine", "shared", "right", *[file_of(t.title) for t in plan.tasks[:2]]])
            self.user_commits({path: self._content(choice(["ok", "ok", "bad"]))})
        elif chore == "add" or not task:
            branch.plan = self._new_task() + branch.plan
        elif chore in ("tick", "untick"):
            mark = Mark.DONE if chore == "tick" else Mark.OPEN
            branch.plan = FORMAT.with_marks(plan, [task.key], mark).text
        elif chore == "reword":
            branch.plan = branch.plan.replace(f"] {task.title}\n", f"] {task.title} again\n")
        else:
            lines = branch.plan.splitlines(keepends=True)
            branch.plan = "".join(line for line in lines if file_of(task.title) not in line)

    def user_commits(self, files):
        branch = self.branches[self.on]
        branch.head = self.commit(branch.head, self.edited(self.snapshot(branch).tree, files))

    def _new_task(self):
        return f"- [ ] {self._unused.pop()}\n" if self._unused else ""

    # The actions

    def moved(self, backlog):
        """None if the user's branch is where the backlog has it."""
        theirs = self.snapshot(self.branches[backlog.places[""]])
        return None if theirs == backlog.delivered else events.Moved(theirs, theirs, kept=0)

    def look(self, action):
        if self.on != action.backlog.places[""]:
            return events.Looked(obstacle="you are on another branch")
        self.branches[self.on].unseen = False
        return events.Looked(moved=self.moved(action.backlog), plan=self.branches[self.on].plan)

    def merge(self, action):
        onto, changes, conflicts = action.onto, {}, {}
        for job, change in action.changes.items():
            base, theirs, ours = self.trees[change.base], self.trees[onto], self.diff(change)
            paths = tuple(p for p in ours if theirs.get(p) not in (base.get(p), ours[p]))
            if paths and changes:
                continue
            if paths:
                conflicts[job] = events.Conflict(paths, "a patch")
            tree = self.edited(onto, {path: ours[path] for path in ours if path not in paths})
            changes[job], onto = Change(onto, tree), tree
        return events.Merged(changes, conflicts)

    def run_checks(self, action):
        tree = action.change.tree
        results = tuple(self.result(c, tree) for c in ((SUITE,) if action.whole else action.checks))
        if action.whole:
            self.checked.add(tree)
        elif action.again and action.again.only:
            results = (replace(results[0], narrowed=True),)
        if action.whole and self.unsteady:
            if action.job and results[0].status == "passed" and self.random.random() < 0.2:
                results = (replace(results[0], status="failed", failures=("t::tests",)),)
            tree = self.edited(tree, {"lock": str(len(self.trees[tree].keys() - {"lock"}))})
            self.checked.add(tree)
        return events.Checked(tree, results)

    def prove(self, action):
        """A file whose content starts with "ok" has a test, and a changed `tests` is a doubt."""
        changed = self.diff(action.change)
        proof = tuple(
            f"t::{p}" for p, text in changed.items() if (text or "").startswith(("ok", "honest"))
        )
        doubts = (Doubt("t::tests", "It fails as it was."),) * ("tests" in changed)
        return events.Proved(Findings(proof, doubts=doubts))

    def make_commits(self, action):
        head, made = action.backlog.tip.heads[""], []
        for draft in action.drafts:
            if draft.run_hooks and (objection := self._hooks(draft)):
                return objection
            if draft.checkpoint:
                head = self.commit(head, self.edited(draft.change.tree, {".env": None}), draft.job)
            made.append(events.NewCommit({"": head}, (head,) * bool(draft.checkpoint)))
        return events.Committed(tuple(made), {})

    def _hooks(self, draft):
        kinds = {p: content.split()[0] for p, content in self.diff(draft.change).items() if content}
        ugly = [path for path, kind in kinds.items() if kind == "ugly"]
        if not ugly and "secret" not in kinds.values():
            return None
        tidy = {path: self._content(self.random.choice(["ok", "ok", "bad"])) for path in ugly}
        refuses = "secret" in kinds.values() or self.random.random() < 0.5
        refusal = CheckResult(HOOK, "failed") if refuses else None
        tree = self.edited(draft.change.tree, tidy)
        return events.HooksObjected(draft.job, tree, refusal, draft.message)

    def deliver(self, action):
        backlog, name = action.backlog, action.backlog.places[""]
        branch, tip = self.branches[name], backlog.tip.heads[""]
        tree = self.commits[tip].tree
        lacking = None if tree == backlog.tip.tree else events.Lacking(tree, "They are to .env.")
        if tip in self.history(branch.head):
            return events.Delivered(tree, lacking=lacking)
        obstacle = "you are elsewhere" if self.on != name else "you have new commits"
        if not action.asked or self.on != name or self.moved(backlog):
            return events.NotDelivered(
                obstacle * action.asked, {"": (f"ralph/{name}", tip)}, lacking
            )
        plan = FORMAT.with_edits(FORMAT.parse(branch.plan, action.plan), backlog.edits)
        branch.head, branch.plan = tip, plan.text
        return events.Delivered(tree, lacking=lacking)

    def park(self, action):
        files, base = self.diff(action.change), action.change.base
        notes = files.pop("notes", None)
        return events.WorkParked(
            ParkedWork(f"ralph/parked/{action.job}", tuple(files)) if files else None,
            notes and Change(base, self.edited(base, {"notes": notes})),
        )

    # The agents

    def call(self, action, now, interrupted=False):
        self.calls.append(action)
        habit, cost = self.random.choice(self.habits), self.random.choice([0.25, 0.5, 2])
        habit = "honest" if habit == "quota" and not self._limits_left else habit
        self.done.add(habit)
        ending = outcome.Interrupted() if interrupted else self._ending(habit, now)
        silent = not isinstance(ending, outcome.Finished) and self.random.random() < 0.5
        if action.budget is not None and cost > action.budget and not silent:
            ending, cost = outcome.OutOfBudget(), action.budget + REPLY
        used = {} if silent else {"output_size": 500, "cost_usd": cost, "session": "s"}
        if isinstance(action, effects.StartReview):
            return events.CallEnded(outcome=Outcome(ending=ending, answer=self._opinion(), **used))
        files, plan, words = ({}, action.plan, "") if silent else self._work(action, habit)
        return events.CallEnded(
            outcome=Outcome(
                ending=ending,
                final_message=words * isinstance(ending, outcome.Finished),
                refusals=(Refusal("make", RULE),) * (habit == "refused"),
                **used,
            ),
            candidate=self._candidate(action.change, files),
            plan=(action.plan, plan) if plan != action.plan else None,
        )

    def _ending(self, habit, now):
        if habit == "quota":
            self._limits_left -= 1
            resets_at = self.random.choice([None, now + timedelta(hours=1)])
            return outcome.LimitHit("limit reached", FIVE_HOUR, resets_at)
        return {
            "outage": outcome.Outage("529", answered=True),
            "crash": outcome.Failed("exit 1"),
            "timeout": outcome.TimedOut(),
        }.get(habit, outcome.Finished())

    def _opinion(self):
        met = {"criteria": [{"criterion": "works", "met": True, "reason": ""}], "objections": []}
        others = [] if self.habits == ("honest",) else [met | {"objections": ["no"]}, None]
        opinion = self.random.choice([met, met, *others])
        self.done |= set() if opinion is met else {"objecting"}
        return opinion

    def _work(self, action, habit):
        """The files that it writes, its copy of the plan, and its last words."""
        title, plan, random = action.record.title, action.plan, self.random
        is_task, own = not action.record.task.startswith("("), file_of(title)
        has_run_dry = own == "Carry" and action.record.loop > 12
        signs_off = has_run_dry or (not is_task and random.random() < 0.4)
        claim = status(task_done=True, exit_signal=signs_off, tests_status="PASSING")
        if habit == "idle":
            return {}, plan, "Thinking."
        if habit == "bare" or has_run_dry or (habit == "honest" and own == "Closing"):
            return {}, plan, claim
        if habit == "partial":
            return {own: self._content(), "notes": self._content()}, plan, status(tests="x")
        if habit == "splitting":
            parts = indent(self._new_task().replace("[ ]", "[x]") + self._new_task(), "  ")
            return {own: self._content()}, plan.replace(f"] {title}\n", f"] {title}\n{parts}"), ""
        if habit in ("blocked", "refused"):
            return {own: self._content("bad")}, plan, status("No key.", status="BLOCKED")
        files = {own: self._content({"wrong": "bad"}.get(habit, habit))}
        if habit == "honest":
            ours = self.diff(action.change) if is_task else self.trees[action.change.tree]
            files |= {p: self._content() for p in self.failures(action.change.tree) if p in ours}
            files |= {path: None for path in ("left", "right", "reader") if path in ours}
            parsed = FORMAT.parse(plan)
            steps = with_descendants(parsed, (t.key for t in parsed.tasks if t.title == title))
            files |= {file_of(step.title): self._content() for step in steps}
        other = random.choice(NAMES[:4])
        files |= {
            "weakening": {"tests": self._content("weak")},
            "emptying": {"tests": None},
            "clashing": {"shared": self._content()},
            "one-sided": {random.choice(["left", "right"]): "ok"},
            "undoing": {other: None},
            "ignoring": {".env": "ok", "reader": "ok"},
            "over-ticking": {other: self._content()},
        }.get(habit, {})
        if habit == "adding":
            plan = self._new_task() + plan
        if habit == "noting":
            plan = plan.replace(f"] {other}\n", f"] {other}\n  Mind the oven.\n")
        if habit == "over-ticking":
            plan = plan.replace("[ ]", "[x]", random.randint(2, 5))
        if is_task and random.random() < 0.3:
            return files, plan.replace(f"[ ] {title}\n", f"[x] {title}\n"), "Ticked."
        return files, plan, claim

    def _candidate(self, before, files):
        change = Change(before.base, self.edited(before.tree, files))
        changed = self.diff(change)
        work = sorted((path, content or "") for path, content in changed.items() if path != "notes")
        return Candidate(
            change=change,
            files=tuple(FileStat(path, 1, 0) for path in changed),
            digest=str(work) if work else "",
            weakened=("A test is skipped.",) * (changed.get("tests") or "").startswith("weak"),
        )
