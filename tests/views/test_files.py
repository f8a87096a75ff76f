import json
import shutil

import pytest
from msgspec.structs import replace

from ralph_supervisor.core.rails.session import Session
from ralph_supervisor.core.records import CallRecord
from ralph_supervisor.store.database import open_store
from ralph_supervisor.views.files import SESSIONS_KEPT, ViewFiles
from tests.views.nights import NOW, ago, ralph, usual_night

CALL = CallRecord(
    id=1,
    run=1,
    started=NOW,
    task="boil",
    title="Boil\nwater",
    loop=1,
    ending="finished",
    verdict="accepted",
    seconds=95.2,
    cost_usd=0.36661,
    turns=17,
)


@pytest.fixture
def night(repo):
    return usual_night(repo)


@pytest.fixture
def files(night):
    return ViewFiles(night.project)


def refresh(night, files):
    with open_store(night.save().project.state_dir) as store:
        files.refresh(store)


def read(night, name):
    return json.loads((night.root / ".ralph" / name).read_text())


def test_the_status_file_follows_the_run_and_comes_back_when_deleted(night, files):
    refresh(night, files)
    assert read(night, "status.json")["status"] == "running"
    shutil.rmtree(night.root / ".ralph")
    refresh(night.end("max_cost"), files)
    assert read(night, "status.json")["exit_reason"] == "max_cost"
    assert read(night, "sessions/current.json") == {"session_id": None}


def test_the_latest_sessions_are_kept_whatever_their_ids(night, files):
    for number in range(SESSIONS_KEPT + 3):
        night.memory.sessions[1] = Session(f"../../{number}", "claude", ago(99 - number), NOW)
        files.keep_session(night.memory.sessions[1])
        refresh(night, files)
    history = sorted((night.root / ".ralph/sessions/history").iterdir())
    ids = [json.loads(path.read_text())["session_id"] for path in history]
    assert ids == [f"../../{number}" for number in range(3, SESSIONS_KEPT + 3)]
    assert read(night, "sessions/current.json")["session_id"] == ids[-1]


def test_the_cost_log_has_a_row_for_each_iteration_beside_the_plan(night, files):
    files.call_ended(night.run, CALL, night.plan_path)
    files.call_ended(night.run, replace(CALL, loop=0, cost_usd=0), night.plan_path)
    files.call_ended(night.run, replace(CALL, review=True), night.plan_path)
    rows = (night.root / ".ralph/cost_log.txt").read_text().strip().splitlines()
    assert [" ".join(row.split()) for row in rows] == [
        "Run 1, started 2026-03-10 04:20",
        "Iteration Work Cost Time Turns",
        "1 Boil water $0.3666 95s 17",
        "1 Review: Boil water $0.3666 95s 17",
    ]


def test_a_file_that_cannot_be_written_does_not_hold_up_the_others(night, files):
    for name in ("logs", "sessions"):
        (night.root / ".ralph" / name).write_text("in the way")
    files.call_ended(night.run, CALL, night.plan_path)
    refresh(night, files)
    assert (night.root / ".ralph/cost_log.txt").exists() and read(night, "status.json")


def test_stats_add_up_the_loops_and_count_calls_that_were_cut_short(night, files):
    outage = replace(CALL, loop=0, ending="outage", verdict="", cost_usd=0)
    for call in (CALL, outage, replace(CALL, loop=2, verdict="rejected", seconds=10)):
        files.call_ended(night.run, call, night.plan_path)
    assert json.loads(ralph("stats", cwd=night.root).stdout) == {
        "total_loops": 2,
        "successful": 1,
        "avg_duration": 52.5,
        "total_calls": 3,
        "total_cost_usd": 0.73322,
    }


def test_stats_read_the_earlier_tools_file_and_name_a_line_that_was_cut_off(night, files):
    line = (
        '{"timestamp": "2026-01-09T10:30:00+00:00","loop":1,"duration":45,"success":true,"calls":1}'
    )
    night.project.logs_dir.mkdir()
    (night.project.logs_dir / "metrics.jsonl").write_text(f"\ufeff{line}\r\n\r\n{line[:20]}")
    files.call_ended(night.run, CALL, night.plan_path)
    answer = ralph("stats", cwd=night.root)
    assert json.loads(answer.stdout)["avg_duration"] == 70
    assert "lines: 3." in answer.stderr


def test_stats_without_a_file_are_an_error_in_json(repo):
    answer = ralph("stats", cwd=repo)
    assert (answer.returncode, answer.stdout) == (1, "")
    assert "metrics.jsonl" in json.loads(answer.stderr)["error"]
