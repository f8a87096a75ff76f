"""The files that other programs and people read while a run goes on.

They only mirror the store, so one that cannot be written never holds up the run.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from ralph_supervisor.core.rails.session import Session
from ralph_supervisor.core.records import CallRecord, Run
from ralph_supervisor.files import append_text, write_text
from ralph_supervisor.project import Project
from ralph_supervisor.store.database import Store
from ralph_supervisor.text import one_line
from ralph_supervisor.views.fields import as_json, fields_of
from ralph_supervisor.views.overview import Overview, overview_of
from ralph_supervisor.views.wording import padded, stamp

SESSIONS_KEPT = 50


class ViewFiles:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._session: Session | None = None
        self._calls_since_loop = 0
        self._logged_run = 0

    def refresh(self, store: Store) -> None:
        if run := store.run():
            write_status(self._project, overview_of(self._project, store, run, datetime.now(UTC)))
        with suppress(OSError):
            self._write_session(store.memory().sessions.get(1))

    def call_ended(self, run: Run, call: CallRecord, plan_path: Path) -> None:
        self._calls_since_loop += 1
        if call.loop and not call.review:
            _append(metrics_file(self._project), _metrics(run, call, self._calls_since_loop))
            self._calls_since_loop = 0
        if call.loop or call.cost_usd:
            log = plan_path.with_name("cost_log.txt")
            has_heading = self._logged_run == run.id and log.exists()
            _append(log, ("" if has_heading else _cost_heading(run)) + _cost_of(call))
            self._logged_run = run.id

    def keep_session(self, session: Session) -> None:
        """Enter it in the history. One that serves a single call is never the current one."""
        history = self._project.ralph_dir / "sessions" / "history"
        name = re.sub(r"[^\w-]", "_", f"{session.started:%Y-%m-%d_%H-%M-%S}_{session.id:.64}")
        with suppress(OSError):
            write_text(history / f"{name}.json", _session_json(session))
            for old in sorted(history.glob("????-??-??_*.json"))[:-SESSIONS_KEPT]:
                old.unlink()

    def _write_session(self, session: Session | None) -> None:
        current = self._project.ralph_dir / "sessions" / "current.json"
        if session != self._session or not current.exists():
            write_text(current, _session_json(session))
            current.with_name("history").mkdir(exist_ok=True)
            self._session = session


def write_status(project: Project, overview: Overview) -> None:
    with suppress(OSError):
        write_text(project.ralph_dir / "status.json", as_json(fields_of(overview)) + "\n")


def metrics_file(project: Project) -> Path:
    return project.logs_dir / "metrics.jsonl"


def _session_json(session: Session | None) -> str:
    if session is None:
        return as_json({"session_id": None}) + "\n"
    described = {
        "session_id": session.id,
        "agent": session.agent,
        "created_at": stamp(session.started),
        "last_used": stamp(session.last_used),
        "context_tokens": session.context_tokens,
        "cost_usd": round(session.cost_usd, 6),
    }
    return as_json(described) + "\n"


def _metrics(run: Run, call: CallRecord, calls: int) -> str:
    ended_well = call.ending == "finished" and call.verdict not in ("rejected", "parked")
    line = {
        "timestamp": stamp(call.started),
        "loop": call.loop,
        "duration": round(call.seconds),
        "success": ended_well or call.verdict == "accepted",
        "calls": calls,
        "run": run.id,
        "task": call.title,
        "verdict": call.verdict,
        "cost_usd": round(call.cost_usd, 6),
        "tokens": call.tokens,
    }
    return msgspec.json.encode(line).decode() + "\n"


def _cost_heading(run: Run) -> str:
    started = f"\nRun {run.id}, started {run.started.astimezone():%Y-%m-%d %H:%M}\n"
    return started + _cost_row("Iteration", "Work", "Cost", "Time", "Turns")


def _cost_of(call: CallRecord) -> str:
    work = one_line(f"Review: {call.title}" if call.review else call.title)
    loop = str(call.loop or "-")
    return _cost_row(loop, work, f"${call.cost_usd:.4f}", f"{call.seconds:.0f}s", str(call.turns))


def _cost_row(loop: str, work: str, cost: str, time: str, turns: str) -> str:
    return f"{loop:>9}  {padded(work, 60)}  {cost:>9}  {time:>6}  {turns:>5}\n"


def _append(path: Path, text: str) -> None:
    with suppress(OSError):
        append_text(path, text)
