"""The SQLite store. Each record is a JSON document; columns hold only what queries need."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar

import msgspec

from ralph_supervisor.core.rails.rate_limit import HOUR
from ralph_supervisor.core.records import (
    Accepted,
    CallRecord,
    Kind,
    Memory,
    Parked,
    Run,
    TaskRecord,
)
from ralph_supervisor.errors import RalphError
from ralph_supervisor.plans.model import Plan

if TYPE_CHECKING:
    from ralph_supervisor.core.work import Work

T = TypeVar("T")
Standing = Literal["working", "parked", "unverified", "checked", "proven", "reviewed"]

VERSION = 2
_JOURNAL_ROWS = 5000
_SCHEMA = """
CREATE TABLE IF NOT EXISTS runs (id INTEGER PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS tasks (
    run INTEGER NOT NULL, key TEXT NOT NULL, kind TEXT NOT NULL, standing TEXT NOT NULL,
    flagged INTEGER NOT NULL, record TEXT NOT NULL, UNIQUE (run, key));
CREATE INDEX IF NOT EXISTS tasks_by_standing ON tasks (run, standing, kind, flagged);
CREATE TABLE IF NOT EXISTS calls (
    id INTEGER PRIMARY KEY, run INTEGER NOT NULL, started REAL NOT NULL, tokens INTEGER NOT NULL,
    record TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS calls_by_run ON calls (run);
CREATE INDEX IF NOT EXISTS calls_by_start ON calls (started, tokens);
CREATE TABLE IF NOT EXISTS documents (name TEXT PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS journal (
    id INTEGER PRIMARY KEY, run INTEGER NOT NULL, event TEXT NOT NULL);
"""


@contextmanager
def open_store(folder: Path, mask: Callable[[str], str] = str) -> Iterator["Store"]:
    """The store in `folder`, which is made if need be. See `has_store` before only reading."""
    path = folder / "store.db"
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    try:
        # The default rollback journal is kept: WAL does not work on NFS.
        with closing(sqlite3.connect(path, timeout=30)) as connection:
            connection.execute("PRAGMA cache_size = -128")  # KiB; memory stays flat all night
            version = connection.execute("PRAGMA user_version").fetchone()[0]
            if version > VERSION:
                raise RalphError(f"{path}: was written by a newer Ralph. Upgrade to open it.")
            if version == 0:
                connection.executescript(
                    f"BEGIN IMMEDIATE; {_SCHEMA} PRAGMA user_version = {VERSION}; COMMIT;"
                )
            yield Store(connection, mask, version or VERSION)
    except (sqlite3.Error, msgspec.DecodeError) as error:
        raise _explain(error, path) from error


def has_store(folder: Path) -> bool:
    return (folder / "store.db").exists()


def _explain(error: Exception, path: Path) -> RalphError:
    if isinstance(error, sqlite3.OperationalError):
        return RalphError(f"{path}: {error}. Check that the disk has room and can be written.")
    return RalphError(f"{path}: {error}. Move it away to start afresh; your files are not in it.")


def standing(record: TaskRecord) -> Standing:
    if isinstance(record.state, Accepted):
        return record.state.evidence
    return "parked" if isinstance(record.state, Parked) else "working"


class _PlanText(msgspec.Struct):
    text: str


class Store:
    """Writes take effect together, at `commit`. Format 1 reads like this one, but has no `work`."""

    def __init__(
        self, connection: sqlite3.Connection, mask: Callable[[str], str], version: int
    ) -> None:
        self._connection, self._mask, self.version = connection, mask, version

    def run(self, run_id: int | None = None) -> Run | None:
        """That run, or the latest."""
        query = "SELECT record FROM runs WHERE id = coalesce(?, (SELECT max(id) FROM runs))"
        return next(iter(self._read(Run, query, run_id)), None)

    def runs(self) -> list[Run]:
        return self._read(Run, "SELECT record FROM runs ORDER BY id")

    def task(self, run_id: int, key: str) -> TaskRecord | None:
        return self.task_as(TaskRecord, run_id, key)

    def task_as(self, kind: type[T], run_id: int, key: str) -> T | None:
        query = "SELECT record FROM tasks WHERE run = ? AND key = ?"
        return next(iter(self._read(kind, query, run_id, key)), None)

    def tasks(
        self, run_id: int, *standings: Standing, flagged: bool = False, last: int = -1
    ) -> list[TaskRecord]:
        """In the order of their last change; all of them unless narrowed down."""
        # Chosen from the index alone, so that only the chosen records are read.
        chosen = "SELECT rowid FROM tasks WHERE run = ? AND flagged >= ?"
        if standings:
            chosen += f" AND standing IN ({', '.join('?' * len(standings))})"
        chosen += " ORDER BY rowid DESC LIMIT ?"
        query = f"SELECT record FROM tasks WHERE rowid IN ({chosen}) ORDER BY rowid"
        return self._read(TaskRecord, query, run_id, flagged, *standings, last)

    def standings(self, run_id: int) -> dict[str, Standing]:
        """How each of the plan's tasks that the run has touched stands, by key."""
        query = "SELECT key, standing FROM tasks WHERE run = ? AND kind = 'task'"
        return dict(self._connection.execute(query, (run_id,)).fetchall())

    def counts(self, run_id: int) -> list[tuple[Standing, Kind, bool, int]]:
        """How many records there are of each standing and kind, flagged and not."""
        query = """SELECT standing, kind, flagged, count(*) FROM tasks WHERE run = ?
                   GROUP BY standing, kind, flagged"""
        return self._connection.execute(query, (run_id,)).fetchall()

    def last_acceptance(self, key: str) -> TaskRecord | None:
        query = """SELECT record FROM tasks WHERE key = ? AND standing NOT IN ('working', 'parked')
                   ORDER BY rowid DESC LIMIT 1"""
        return next(iter(self._read(TaskRecord, query, key)), None)

    def calls(self, run_id: int, last: int = -1) -> list[CallRecord]:
        query = "SELECT record FROM calls WHERE run = ? ORDER BY id DESC LIMIT ?"
        return self._read(CallRecord, query, run_id, last)[::-1]

    def recent_calls(self, run_id: int, now: datetime) -> list[CallRecord]:
        """The run's, those of the last hour, and the very last."""
        query = """SELECT record FROM calls
                   WHERE run = ? OR started > ? OR id = (SELECT max(id) FROM calls) ORDER BY id"""
        return self._read(CallRecord, query, run_id, (now - HOUR).timestamp())

    def call(self, call_id: int) -> CallRecord:
        return self._read(CallRecord, "SELECT record FROM calls WHERE id = ?", call_id)[0]

    def last_hour(self, now: datetime) -> tuple[int, int, float | None]:
        """Of whichever run: the calls, their tokens, and when the first began."""
        query = "SELECT count(*), total(tokens), min(started) FROM calls WHERE started > ?"
        calls, tokens, first = self._connection.execute(
            query, ((now - HOUR).timestamp(),)
        ).fetchone()
        return calls, int(tokens), first

    def memory(self) -> Memory:
        return self.document("memory", Memory) or Memory()

    def plan(self) -> Plan | None:
        """The user's, as Ralph last read it or delivered to it."""
        return self.document("plan", Plan)

    def plan_text(self) -> str | None:
        """The text of `plan`, without the cost of building its tasks."""
        plan = self.document("plan", _PlanText)
        return plan.text if plan else None

    def prompt(self) -> str | None:
        return self.document("prompt", str)

    def work(self) -> "Work":
        from ralph_supervisor.core.work import Work  # the status has no need of it

        return self.document("work", Work) or Work()

    def has_unjudged_ticks(self) -> bool:
        """Whether a call that was working in the user's own plan was interrupted."""
        query = """SELECT 1 FROM documents
                   WHERE name = 'memory' AND json_type(record, '$.in_flight') = 'object'
                   OR name = 'work' AND json_extract(record, '$.in_place')
                      AND record LIKE '%"type":"calling"%'"""
        return self._connection.execute(query).fetchone() is not None

    def save_run(self, run: Run) -> None:
        self._connection.execute("REPLACE INTO runs VALUES (?, ?)", (run.id, self._encode(run)))

    def save_task(self, run_id: int, task: TaskRecord) -> None:
        row = (run_id, task.key, task.kind, standing(task), bool(task.flags), self._encode(task))
        self._connection.execute("REPLACE INTO tasks VALUES (?, ?, ?, ?, ?, ?)", row)

    def save_call(self, call: CallRecord) -> None:
        row = (call.id, call.run, call.started.timestamp(), call.tokens, self._encode(call))
        self._connection.execute("REPLACE INTO calls VALUES (?, ?, ?, ?, ?)", row)

    def save_memory(self, memory: Memory) -> None:
        self._save_document("memory", self._encode(memory))

    def save_unmasked(self, name: Literal["plan", "prompt", "work"], value: object) -> None:
        """These hold the user's own words, which go back into their files as they are."""
        self._save_document(name, msgspec.json.encode(value).decode())

    def append(self, run_id: int, event: object) -> None:
        """To the journal, which is for finding out what happened. Nothing is replayed from it."""
        row = (run_id, self._encode(event)[:20_000])
        last = self._connection.execute("INSERT INTO journal VALUES (NULL, ?, ?)", row).lastrowid
        self._connection.execute("DELETE FROM journal WHERE id <= ? - ?", (last, _JOURNAL_ROWS))

    def upgrade(self) -> None:
        """The tables. It takes effect with the documents that the caller then saves."""
        self._connection.executescript(
            f"BEGIN IMMEDIATE; {_SCHEMA} PRAGMA user_version = {VERSION};"
        )
        self.version = VERSION

    def commit(self) -> None:
        self._connection.commit()

    def rollback(self) -> None:
        self._connection.rollback()

    def _save_document(self, name: str, record: str) -> None:
        self._connection.execute("REPLACE INTO documents VALUES (?, ?)", (name, record))

    def document(self, name: str, kind: type[T]) -> T | None:
        query = "SELECT record FROM documents WHERE name = ?"
        return next(iter(self._read(kind, query, name)), None)

    def _encode(self, record: object) -> str:
        return self._mask(msgspec.json.encode(record).decode())

    def _read(self, kind: type[T], query: str, *values: object) -> list[T]:
        rows = self._connection.execute(query, values).fetchall()
        return [msgspec.json.decode(record, type=kind) for (record,) in rows]
