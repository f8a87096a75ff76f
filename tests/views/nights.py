"""Stores as a run leaves them, at a fixed time."""

import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta

import pytest

from ralph_supervisor.core.checks import Check, CheckResult
from ralph_supervisor.core.ending import End, Reason
from ralph_supervisor.core.outcome import Refusal
from ralph_supervisor.core.rails.permit import Caps
from ralph_supervisor.core.rails.quota import FIVE_HOUR, WEEKLY, Quota, Window
from ralph_supervisor.core.records import (
    Accepted,
    Assignment,
    CallRecord,
    FileStat,
    Memory,
    Parked,
    ParkedWork,
    Problem,
    Run,
    TaskRecord,
    TimeSpent,
)
from ralph_supervisor.plans.file import PlanFile
from ralph_supervisor.plans.queries import summarize
from ralph_supervisor.project import locate
from ralph_supervisor.store.database import open_store
from ralph_supervisor.views.outside import store_if_run

NOW = datetime(2026, 3, 10, 7, 30, tzinfo=UTC)
HOSTILE = "[bold red]a[/] \x1b[2J\x1b]0;title\x07<b>*c*</b> [@click=app.quit]d[/] `e` [/nope]"
AS_TEXT = "[bold red]a[/] <b>*c*</b> [@click=app.quit]d[/] `e` [/nope]"
PLAN = ".ralph/fix_plan.md"
TESTS = Check("tests", "pytest -q")
PASSED = CheckResult(TESTS, "passed", excerpt="64 passed in 3.10s", seconds=3.1, tests=64)
FAILED = CheckResult(
    TESTS,
    "failed",
    ("tests/test_sync.py::test_offline_edits_merge",),
    "FAILED tests/test_sync.py::test_offline_edits_merge - assert 2 == 3\n1 failed, 63 passed",
    tests=64,
)
CUPS, MERGES = "tests/test_units.py::test_cups[us]", "tests/test_list.py::test_merges_flour"
NO_TEST = "It brings no test that the checks run."
KITCHEN = """\
# Kitchen

## Recipes
- [x] Parse recipes from Markdown
- [x] Convert between metric and US units
- [x] Scale a recipe to any number of servings
- [x] 支持中文菜谱和市制单位（斤、两）
- [ ] Sync recipes between devices

## Shopping
- [x] Merge ingredients into one shopping list
- [ ] Group the list by supermarket aisle
  Use the aisle names in data/aisles.csv.
  - [ ] Let people rename an aisle
- [ ] Export the list as PDF
- [!] Order from the corner shop

## Optional
- [ ] Suggest a wine
"""


@pytest.fixture(autouse=True)
def in_utc(home):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


def ago(minutes):
    return NOW - timedelta(minutes=minutes)


def ralph(module, *arguments, cwd):
    """Run the command in `cli/MODULE.py` as its own process."""
    code = f"from ralph_supervisor.cli.{module} import main; main()"
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


def _last_run(project):
    with store_if_run(project) as store:
        return store.run().id if store else 0


class Night:
    def __init__(self, root, text=KITCHEN, plan_file=PLAN):
        self.root, self.plan_path = root, root / plan_file
        self.plan_path.parent.mkdir(exist_ok=True)
        self.plan_path.write_text(text)
        self.project = locate(root)
        self.plan = PlanFile(self.plan_path, ("Optional",)).read()
        self.run = Run(
            id=_last_run(self.project) + 1,
            started=ago(190),
            updated=ago(4),
            agent="claude",
            model="sonnet",
            payer="subscription",
            plan_file=plan_file,
            branch="main",
            caps=Caps(80, iterations=200),
            tasks=summarize(self.plan),
        )
        self.memory, self.records, self.calls = Memory(), {}, []

    def task(self, words):
        return next(task for task in self.plan.tasks if words in task.title)

    def record(self, words, state, costs=(0.4,), **fields):
        """Also makes one call for each of `costs`."""
        task = self.task(words) if isinstance(words, str) else words
        for cost in costs:
            self.run.loop_count += 1
            self.run.cost_usd += cost
            started = ago(max(190 - 16 * self.run.loop_count, 5))
            facts = {"loop": self.run.loop_count, "cost_usd": cost, "tokens": 900, "seconds": 400}
            facts |= {"id": self.run.id * 10_000 + self.run.loop_count, "run": self.run.id}
            self.calls.append(CallRecord(started=started, task=task.key, title=task.name, **facts))
        effort = {"attempts": len(costs), "cost_usd": sum(costs), "seconds": 400 * len(costs)}
        self.records[task.key] = TaskRecord(
            key=task.key, title=task.name, state=state, **effort, **fields
        )

    def accept(self, words, evidence="checked", **fields):
        self.record(words, Accepted(evidence, len(self.records) + 1), checks=(PASSED,), **fields)

    def assign(self, words, agent=1, attempt=1):
        task = self.task(words)
        self.run.assignments[agent] = Assignment(task.key, task.name, attempt, ago(3.2))

    def end(self, reason, message="that is all"):
        self.run.phase, self.run.assignments = End(Reason(reason), message), {}
        return self.save()

    def save(self):
        with open_store(self.project.state_dir) as store:
            store.save_run(self.run)
            store.save_unmasked("plan", self.plan)
            store.save_memory(self.memory)
            for record in self.records.values():
                store.save_task(self.run.id, record)
            for call in self.calls:
                store.save_call(call)
            store.commit()
        return self


def usual_night(root):
    """Five tasks done, one parked, one under way."""
    night = Night(root)
    night.accept(
        "Parse recipes",
        "proven",
        proof=("tests/test_parse.py::test_fractions", "tests/test_parse.py::test_ranges"),
        costs=(0.62,),
        commits=["3f9c2ab Parse recipes from Markdown"],
        files=[FileStat("kitchen/parse.py", 88, 0), FileStat("tests/test_parse.py", 54, 0)],
        last_words="Recipes are parsed from Markdown, with tests for fractions and ranges.",
    )
    night.accept("Convert between", "proven", costs=(0.35, 0.21), proof=(CUPS,))
    flags = ["It removed test_halving from the tests."]
    night.accept("Scale a recipe", costs=(0.44,), flags=flags, why_unproven=NO_TEST)
    night.accept("中文", "reviewed", costs=(0.83,), why_unproven="It changes no code.")
    saved = ParkedWork("ralph/parked/sync-recipes", ("kitchen/sync.py",))
    parked = Parked("test_offline_edits_merge still fails after 3 attempts", saved)
    night.record("Sync recipes", parked, (1.1, 0.7, 0.5), checks=(FAILED,), feedback=FAILED.excerpt)
    night.accept("Merge ingredients", "proven", costs=(0.3, 0.52), proof=(MERGES,))
    night.assign("Group the list", attempt=2)
    run = night.run
    run.reviews = 2
    run.checks, run.time_spent = (PASSED,), TimeSpent(7400, 310, 3400)
    run.refusals = [Refusal("docker compose up -d", "Bash(docker compose *)")]
    run.problems = [
        Problem(ago(75), "The service is overloaded (529); trying again in 10s"),
        Problem(ago(52), "Parked: Sync recipes between devices"),
    ]
    run.quota = Quota((Window(FIVE_HOUR, 0.62, ago(-97)), Window(WEEKLY, 0.31, ago(-4500))))
    return night.save()


def long_night(root, tasks):
    """All but the last task done."""
    lines = [f"- [{' x'[number < tasks]}] Cook dish {number}\n" for number in range(1, tasks + 1)]
    night = Night(root, "".join(lines))
    for task in night.plan.tasks[:-1]:
        night.accept(task, files=[FileStat(f"{task.key}.py", 20, 1)], last_words="Done. " * 60)
    return night.save()
