import json
import sqlite3
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from ralph_supervisor.errors import RalphError
from ralph_supervisor.store.database import VERSION, open_store

# What format 1 kept of the user's folder. test_upgrade.py shows what becomes of the work in hand.
SUPERSEDED = {
    "start",
    "spans",
    "steps",
    "left",
    "modules",
    "session",
    "bookmark",
    "in_flight",
    "landing",
}


@pytest.fixture(params=[1, 2])
def released(tmp_path, request):
    """A store as that version left it: two runs, and work in hand."""
    with closing(sqlite3.connect(tmp_path / "store.db")) as database:
        database.executescript(Path(__file__).with_name(f"version-{request.param}.sql").read_text())
    return tmp_path


def rows(folder, query):
    with closing(sqlite3.connect(folder / "store.db")) as database, database:
        return [json.loads(record) for (record,) in database.execute(query)]


def holds(new, old):
    if isinstance(old, dict):
        return all(key in new and holds(new[key], old[key]) for key in old.keys() - SUPERSEDED)
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_a_released_store_opens_whole(released):
    tables = ("runs", "tasks", "calls")
    written = [rows(released, f"SELECT record FROM {table} ORDER BY rowid") for table in tables]
    written.append(
        rows(released, "SELECT record FROM documents WHERE name != 'proofs' ORDER BY name")
    )
    with open_store(released) as store:
        runs = store.runs()
        read = [
            runs,
            [task for run in runs for task in store.tasks(run.id)],
            [call for run in runs for call in store.calls(run.id)],
            [store.memory(), store.plan(), store.prompt(), store.work()][: len(written[-1])],
        ]
    assert all(written)
    assert holds(json.loads(msgspec.json.encode(read)), written)


def test_a_newer_store_is_refused_and_left_as_it_is(released):
    rows(released, f"PRAGMA user_version = {VERSION + 1}")
    before = (released / "store.db").read_bytes()
    with pytest.raises(RalphError, match="newer Ralph"), open_store(released):
        pass
    assert (released / "store.db").read_bytes() == before


@pytest.mark.parametrize("damage", ["file", "record"])
def test_a_damaged_store_is_named_with_the_way_out(released, damage):
    if damage == "file":
        (released / "store.db").write_text("not a database" * 100)
    else:
        rows(released, "UPDATE runs SET record = '{'")
    with (
        pytest.raises(RalphError, match=r"store\.db: .*Move it away"),
        open_store(released) as store,
    ):
        store.run()
