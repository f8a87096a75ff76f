import json
import os
import shlex
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import click
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from rich.cells import cell_len

from ralph_supervisor.cli.status import show, show_all, show_circuit
from ralph_supervisor.core.checks import Check, CheckResult
from ralph_supervisor.core.ending import End, Reason
from ralph_supervisor.core.outcome import Refusal
from ralph_supervisor.core.rails.breaker import Closed, HalfOpen, Open
from ralph_supervisor.core.records import Parked, ParkedWork, Paused, TaskRecord, Waiting
from ralph_supervisor.core.work import Calling, Change, Job, Work
from ralph_supervisor.project import locate
from ralph_supervisor.settings.options import click_options, given_flags
from ralph_supervisor.store.database import open_store
from ralph_supervisor.store.lock import holding
from ralph_supervisor.store.registry import register
from ralph_supervisor.views import outside
from ralph_supervisor.views.overview import Overview, Results, Usage
from ralph_supervisor.views.status import headline, morning, screen
from tests.views.nights import (
    AS_TEXT,
    CUPS,
    FAILED,
    HOSTILE,
    KITCHEN,
    MERGES,
    NOW,
    PASSED,
    Night,
    long_night,
    usual_night,
)


@pytest.fixture
def status(repo, capsys, monkeypatch):
    monkeypatch.chdir(repo)

    def ask(as_json=False):
        show(locate(repo), as_json)
        said = capsys.readouterr().out
        return json.loads(said) if as_json else said

    return ask


def next_command(text):
    return shlex.split(text.splitlines()[-1])


def test_a_project_that_never_ran_is_idle_with_its_plan_and_nothing_is_created(repo, status):
    Night(repo)
    before = set(repo.rglob("*"))
    told = status(as_json=True)
    assert (told["status"], told["exit_reason"], told["current_task"]) == ("idle", "", None)
    first = "Sync recipes between devices"
    assert told["tasks"] == {"total": 11, "done": 5, "open_required": 5, "next": first}
    assert next_command(status()) == ["ralph", "--monitor"]
    assert set(repo.rglob("*")) == before


def test_a_project_without_a_plan_is_told_how_to_get_one(status):
    assert status(as_json=True)["status"] == "idle"
    assert next_command(status()) == ["ralph-enable"]


def test_a_plan_that_cannot_be_read_is_named_and_the_status_still_answers(repo, status):
    (repo / "prd.json").write_text('{"userStories": [')
    assert "prd.json" in status(as_json=True)["message"]
    assert next_command(status()) == ["ralph", "doctor"]


def test_a_live_run_leads_with_its_task_and_has_the_fields_that_scripts_know(repo, status):
    night = usual_night(repo)
    with holding(night.project):
        text, told = status(), status(as_json=True)
    assert text.startswith("Still working: Group the list by supermarket aisle.")
    assert "ralph allow 'Bash(docker compose *)'" in text
    assert next_command(text) == ["ralph-monitor"]
    expected = {
        "status": "running",
        "last_action": "executing",
        "exit_reason": "",
        "loop_count": 10,
        "reviews": 2,
        "evidence": {"proven": 3, "reviewed": 1, "checked": 1},
        "cost_usd": 5.57,
        "current_task": "Group the list by supermarket aisle",
        "circuit": "CLOSED",
        "waiting_until": None,
        "max_calls_per_hour": 80,
        "max_tokens_per_hour": 0,
        "sandbox": {"provider": "none"},
    }
    assert {name: told[name] for name in expected} == expected


def test_only_the_last_sixty_minutes_count_toward_the_hour(repo):
    night = usual_night(repo)
    with open_store(night.project.state_dir) as store:
        usage = outside.observe(night.project, store, NOW).usage
    assert usage == Usage(calls=2, tokens=1800, next_reset=NOW + timedelta(minutes=14))


def test_a_waiting_run_says_until_when_and_why(repo, status):
    night = Night(repo)
    until = datetime.now(UTC).replace(microsecond=0) + timedelta(hours=2)
    night.run.phase = Waiting(until, "the 5-hour quota is spent")
    with holding(night.save().project):
        text, told = status(), status(as_json=True)
    assert (
        text.startswith("Waiting until") and f"{until:%H:%M}" in text and "quota is spent" in text
    )
    assert (told["status"], told["waiting_until"]) == ("waiting", until.isoformat())
    assert told["next_reset"] == f"{until:%H:%M:%S}"


def test_a_paused_run_ends_with_the_way_to_resume(repo, status):
    night = Night(repo)
    night.run.phase = Paused()
    with holding(night.save().project):
        assert status(as_json=True)["status"] == "paused"
        assert next_command(status()) == ["ralph", "resume"]


def test_a_run_without_an_end_or_a_process_has_crashed_and_its_status_file_says_so(repo, status):
    night = usual_night(repo)
    night.run.phase = Waiting(NOW, "the quota is spent")
    night.save()
    told = status(as_json=True)
    assert (told["status"], told["waiting_until"]) == ("crashed", None)
    assert next_command(status()) == ["ralph", "--resume"]
    assert json.loads((repo / ".ralph/status.json").read_text())["status"] == "crashed"


def test_a_run_that_ends_while_the_status_is_read_has_not_crashed(repo, status, monkeypatch):
    night = usual_night(repo)
    monkeypatch.setattr(outside, "is_live", lambda _: not night.end("project_complete"))
    assert status(as_json=True)["status"] == "completed"


def test_the_morning_tells_the_evidence_and_what_needs_a_person(repo, status):
    usual_night(repo).end("tasks_parked", "All that is left is parked")
    text = " ".join(status().split())
    assert text.startswith("Stopped: All that is left is parked.")
    for fact in (
        "5 of 11 tasks done",
        "5 accepted in this run: 3 proven, 1 reviewed, 1 checked",
        "Sync recipes between devices: test_offline_edits_merge still fails after 3 attempts",
        "ralph/parked/sync-recipes",
        "docker compose up -d EXTRA_ALLOWED_TOOLS needs Bash(docker compose *)",
        "It removed test_halving from the tests.",
        "$5.57 for 10 calls and 2 reviews",
        "agent 2h 03m, checks 5m 10s, waiting 56m 40s",
    ):
        assert fact in text


def test_the_evidence_comes_first_with_each_tasks_proof_or_why_it_has_none(repo, status):
    night = Night(repo)
    night.accept("Parse", "proven", proof=(CUPS, MERGES))
    night.accept("Convert", "reviewed", proof=("./verify.sh",))
    night.accept("Scale", why_unproven="It changes no code.")
    night.end("stopped")
    assert [line.strip() for line in status().splitlines()[2:6]] == [
        "Done     3 accepted in this run: 1 proven, 1 reviewed, 1 checked",
        "Parse recipes from Markdown: proven by test_cups and 1 more",
        "Convert between metric and US units: reviewed, and proven by",
        "./verify.sh",
    ]
    assert "servings: checked. It changes no code." in " ".join(status().split())


def test_each_check_has_its_number_of_tests_and_flaky_ones_are_told(repo, status):
    night = Night(repo)
    night.run.checks = (CheckResult(Check("lint", "ruff check"), "no_worse"), PASSED, FAILED)
    night.run.flaky = (CUPS,)
    night.end("stopped")
    assert (
        "pytest -q failed (1 of 64 tests); ruff check has only its old complaints; "
        "pytest -q passed (64 tests); 1 flaky test"
    ) in " ".join(status().split())
    assert status(as_json=True)["flaky"] == [CUPS]


def test_the_command_that_brings_wiped_work_back_is_never_cut_or_broken(repo, status):
    night = usual_night(repo)
    command = f"git restore --source=refs/ralph/0a1b2c3d/starts/1 -- {'notes/' * 12}draft.txt"
    night.run.notices = [f"The agent wiped work. To get it back, run `{command}` in the project."]
    night.end("project_complete")
    assert command in [line.strip() for line in status().splitlines()]


@pytest.mark.parametrize(
    ("reason", "state", "command"),
    [
        ("project_complete", "completed", "ralph report"),
        ("plan_complete", "completed", "ralph report"),
        ("agent_unavailable", "halted", "ralph --resume"),
        ("error", "halted", "ralph --resume"),
        ("circuit_open", "halted", "ralph --auto-reset-circuit"),
        ("tasks_parked", "halted", "ralph"),
        ("checks_failing", "halted", "ralph"),
        ("max_iterations", "stopped", "ralph --resume --max-iterations 400"),
        ("max_cost", "stopped", "ralph --resume --max-cost 11.14"),
        ("deadline", "stopped", "ralph --resume"),
        ("quota_exhausted", "stopped", "ralph --resume"),
        ("stopped", "stopped", "ralph --resume"),
    ],
)
def test_every_end_has_its_status_and_its_next_command(repo, status, reason, state, command):
    usual_night(repo).end(reason)
    told = status(as_json=True)
    assert (told["status"], told["exit_reason"], told["current_task"]) == (state, reason, None)
    assert next_command(status()) == command.split()


def test_the_next_command_gives_a_new_run_the_same_flags(repo, status, monkeypatch):
    night = Night(repo, plan_file="my plan's 计划.md")
    night.run.flags = flags = {
        "plan_file": "my plan's 计划.md",
        "check_command": "make test && echo $HOME",
        "continue_session": "false",
        "sandbox": "native",
        "review": "true",
    }
    night.end("tasks_parked")
    parser = click.Command("ralph", params=click_options())
    assert given_flags(parser.make_context("ralph", next_command(status())[1:]).params) == flags

    (repo / "src").mkdir()
    monkeypatch.chdir(repo / "src")
    assert next_command(status())[:4] == ["cd", str(repo), "&&", "ralph"]


def test_a_plan_edited_after_the_run_is_counted_as_it_is_now(repo, status):
    night = Night(repo, "- [x] Boil\n").end("plan_complete")
    assert "changed since" not in status()
    night.plan_path.write_text("- [x] Boil\n- [ ] Fry\n")
    tasks = {"total": 2, "done": 1, "open_required": 1, "next": "Fry"}
    assert status(as_json=True)["tasks"] == tasks
    assert "The plan has changed since" in status()
    assert next_command(status()) == ["ralph"]


def test_a_tick_that_is_not_judged_yet_does_not_count(repo, status):
    night = usual_night(repo)
    night.plan_path.write_text(KITCHEN.replace("[ ]", "[x]"))
    with holding(night.project):
        assert status(as_json=True)["tasks"]["done"] == 5


def test_nor_does_it_count_after_a_crash_in_place_though_a_task_added_since_does(repo, status):
    night = Night(repo, "- [ ] Boil\n")
    change = Change("tree", "tree")
    job = Job(
        id=1, task=night.task("Boil"), kind="task", since=NOW, change=change, stage=Calling(1)
    )
    with open_store(night.project.state_dir) as store:
        store.save_unmasked("work", Work(jobs={1: job}, in_place=True))
        store.commit()
    night.save().plan_path.write_text("- [x] Boil\n")
    assert "0 of 1 task done" in status() and "changed since" not in status()
    night.plan_path.write_text("- [x] Boil\n- [ ] Fry\n")
    assert "0 of 2 tasks done" in status() and "changed since" in status()


def test_a_worktree_run_of_the_first_release_counts_its_own_plan_and_ends_with_the_merge(
    repo, status
):
    night = Night(repo, "- [x] Boil\n")
    night.plan_path.write_text("- [ ] Boil\n")
    night.run.worktree, night.run.branch = True, "ralph/night-1"
    night.end("plan_complete")
    assert status(as_json=True)["tasks"]["done"] == 1
    assert next_command(status()) == ["git", "merge", "ralph/night-1"]


def test_the_status_outlives_the_plan(repo, status):
    usual_night(repo).end("stopped").plan_path.unlink()
    assert status(as_json=True)["tasks"]["total"] == 11


def test_what_an_agent_wrote_stays_text(repo, status):
    night = Night(repo)
    night.record("Sync", Parked(HOSTILE))
    night.end("tasks_parked", HOSTILE)
    with open_store(night.project.state_dir) as store:
        for text in (morning(night.project, store), headline(night.project, store)[1]):
            assert AS_TEXT in text and "\x1b" not in text and "\x07" not in text


WORDS = st.one_of(
    st.text("ab 菜谱，\n\x1b", max_size=30),
    st.sampled_from(["x" * 900, "菜" * 900, "two words " * 90]),
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(words=WORDS, numbers=st.tuples(*[st.integers(0, 12)] * 4), changed=st.booleans())
def test_the_status_fits_one_screen_however_bad_the_night(repo, words, numbers, changed):
    run = Night(repo).run
    parked, flagged, refused, notices = numbers
    run.phase, run.branch, run.checks = End(Reason.TASKS_PARKED, words), words, (FAILED,) * 9
    run.refusals = [Refusal(words, f"Bash(tool{number} *)") for number in range(refused)]
    run.notices = [f"{number} {words}" for number in range(notices)]
    saved = ParkedWork("ralph/parked/one", ())
    task = TaskRecord(key="k", title=words, state=Parked(words, saved), flags=[words])
    tasks = [replace(task, title=f"{number} {words}") for number in range(8)]
    results = Results(parked, flagged, tasks, tasks[:parked], tasks[:flagged])
    facts = {"breaker": Closed(), "usage": Usage(0, 0, NOW), "plan_changed": changed}
    overview = Overview(root=repo, now=NOW, run=run, evidence={"checked": 8}, **facts)
    lines = screen(overview, results)
    assert len(lines) <= 22 and max(map(cell_len, lines)) <= 80
    assert all(line.isprintable() for line in lines)
    assert lines[0].startswith("Stopped") and lines[-1].strip() == "ralph"
    labels = {line.split()[0] for line in lines if line.strip()}
    assert bool(labels & {"Parked", "Flagged", "Refused", "Notice"}) == any(numbers)


def test_a_notification_is_the_head_of_the_morning(repo):
    night = usual_night(repo)
    with open_store(night.project.state_dir) as store:
        title, body = headline(night.project, store)
    assert title == "Ralph, project: running"
    assert body.startswith("Still working") and "Parked: Sync recipes between devices" in body


def test_the_status_of_a_long_night_loads_no_heavy_library(repo):
    long_night(repo, 300).end("max_iterations")
    code = """
import pathlib, sys
from ralph_supervisor.cli.status import locate, show
show(locate(pathlib.Path.cwd()), False)
heavy = {"asyncio", "markdown_it", "psutil", "rich", "statistics", "subprocess", "textual"}
sys.exit(", ".join(heavy & set(sys.modules)) or 0)"""
    answer = subprocess.run([sys.executable, "-c", code], cwd=repo, capture_output=True, text=True)
    assert answer.stderr == ""
    assert "299 accepted in this run" in answer.stdout


def test_all_runs_on_the_machine_are_listed_even_beside_a_broken_one(tmp_path, capsys):
    show_all(as_json=False)
    assert "has not run" in capsys.readouterr().out
    for name in ("finished", "died", "broken"):
        subprocess.run(["git", "init", "-q", tmp_path / name], check=True)
        register(usual_night(tmp_path / name).project)
    Night(tmp_path / "finished").end("plan_complete")
    (locate(tmp_path / "broken").state_dir / "store.db").write_text("not a database" * 99)

    show_all(as_json=True)
    out, err = capsys.readouterr()
    states = {run["project"].rpartition("/")[2]: run["status"] for run in json.loads(out)}
    assert states == {"finished": "completed", "died": "crashed"}
    assert "broken" in err
    show_all(as_json=False)
    assert f"{tmp_path}/died" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("breaker", "words"),
    [
        (Closed(idle=2), ["CLOSED", "breaker: OK", "2 calls in a row without progress"]),
        (HalfOpen("no progress", 2), ["HALF_OPEN", "testing", "no progress", "2 more calls"]),
        (Open("no progress", NOW), ["OPEN", "tripped", "no progress", "ralph --reset-circuit"]),
    ],
)
def test_the_circuit_status_gives_state_reason_and_counters(repo, capsys, status, breaker, words):
    night = Night(repo)
    night.memory.breaker = breaker
    show_circuit(night.save().project)
    said = capsys.readouterr().out
    assert [word for word in words[1:] if word not in said] == []
    assert status(as_json=True)["circuit"] == words[0]


def test_the_circuit_of_a_new_project_is_ok_and_no_store_is_made(repo, capsys):
    show_circuit(locate(repo))
    assert "OK" in capsys.readouterr().out
    assert not locate(repo).state_dir.exists()


def test_an_idle_project_that_could_not_start_is_not_told_to_start(repo, status):
    (repo / "@fix_plan.md").write_text("- [ ] Boil\n")
    assert next_command(status()) == ["ralph-migrate"]
    (repo / ".ralph").mkdir()
    (repo / ".ralph/fix_plan.md").write_text("- [ ] REPLACE ME\n")
    assert "template" in status(as_json=True)["message"]


def test_a_terminal_that_cannot_show_a_title_gets_question_marks(repo):
    Night(repo, "- [ ] 煮饭\n").save()
    latin = {**os.environ, "PYTHONIOENCODING": "latin-1"}
    shown = subprocess.run(["ralph", "plan"], cwd=repo, env=latin, capture_output=True, check=True)
    assert b"??" in shown.stdout
