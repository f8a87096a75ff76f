"""After a change that is meant, look at `snapshot_report.html` and pass `--snapshot-update`."""

import os

import pytest

from ralph_supervisor.dashboard.app import Dashboard
from ralph_supervisor.store.lock import holding
from tests.dashboard.stage import CHATTER, until
from tests.views.nights import NOW, usual_night

SIZES = {"80x24": (80, 24), "200x50": (200, 50)}


@pytest.fixture(scope="module")
def report_folder():
    return os.environ["TEXTUAL_SNAPSHOT_TEMPDIR"]


@pytest.fixture(autouse=True)
def keep_report_folder(report_folder, home, monkeypatch):
    """`home` clears the environment, in which the snapshot plugin keeps this."""
    monkeypatch.setenv("TEXTUAL_SNAPSHOT_TEMPDIR", report_folder)


def looks_the_same(snap_compare, night, size, keys, words):
    async def arrange(pilot):
        for update in CHATTER:
            pilot.app.hear(update)
        await pilot.press(*keys)
        await until(pilot, words)

    dashboard = Dashboard(night.project, lambda: NOW)
    return snap_compare(dashboard, terminal_size=SIZES[size], run_before=arrange)


@pytest.mark.parametrize("theme", ["dark", "light"])
@pytest.mark.parametrize("size", SIZES)
def test_a_live_run(repo, snap_compare, size, theme):
    words = "aisle names" if size == "200x50" else "context 41k"
    night = usual_night(repo)
    with holding(night.project):
        assert looks_the_same(snap_compare, night, size, "t" * (theme == "light"), words)


@pytest.mark.parametrize(
    ("keys", "words"),
    [([], "Summary"), (["enter"], "Outcome"), (["question_mark"], "Detach:")],
    ids=["summary", "task", "help"],
)
def test_the_morning(repo, snap_compare, keys, words):
    night = usual_night(repo).end("tasks_parked", "All that is left is parked")
    assert looks_the_same(snap_compare, night, "80x24", keys, words)
