"""The run's log: to the terminal, to .ralph/logs/ralph.log and to whoever is attached."""

import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import Any

import click
import structlog

from ralph_supervisor.agents.events import Said, UsedTool
from ralph_supervisor.control.protocol import Activity, Update
from ralph_supervisor.core.effects import Level
from ralph_supervisor.engine.clock import Clock
from ralph_supervisor.files import append_text
from ralph_supervisor.masking import Mask
from ralph_supervisor.project import Project
from ralph_supervisor.settings.table import Settings
from ralph_supervisor.text import one_line, plain

KEPT_FILES, KEPT_BYTES = 200, 500 * 2**20  # of each kind of raw output
_ROTATE_AT = 10 * 2**20
_OLD_LOGS = 4
_COLOURS = {"loop": "cyan", "success": "green", "warning": "yellow", "error": "red"}
_CLEAR_LINE = "\r\x1b[K"


class RunLog:
    """Nothing is written into the project until `is_open`: a refused start changes nothing."""

    def __init__(self, project: Project, settings: Settings, mask: Mask, clock: Clock) -> None:
        self.publish: Callable[[Update], None] = lambda _: None
        self._project, self._settings, self._mask, self._clock = project, settings, mask, clock
        self._unwritten: list[str] = []
        self.is_open = False
        self._logger = structlog.wrap_logger(
            structlog.ReturnLogger(),
            processors=[self._clean, self._to_terminal, self._to_file, self._to_watchers],
            wrapper_class=structlog.BoundLogger,
        )

    def log(self, level: Level, event: str, message: str, agent: int = 0) -> None:
        self._logger.msg(event, level=level, message=message, agent=agent, at=self._clock.now())

    def live(self, agent: int, event: Said | UsedTool) -> None:
        """The agent's own words and tool calls, which are too many for the log."""
        if isinstance(event, Said):
            self.publish(Activity(self._clock.now(), agent, "said", event.text))
            full = shown = event.text
        else:
            full = f"{event.name} {event.argument}".strip()
            self.publish(Activity(self._clock.now(), agent, "tool", full))
            shown = f"> {full if self._settings.show_tool_args else event.name}"
        with suppress(OSError):
            append_text(self._project.ralph_dir / "live.log", f"{full}\n")
        if self._settings.live:
            print_line("\n".join(f"{self._tag(agent):>9}{line}" for line in shown.splitlines()))

    def begin_live_log(self) -> None:
        with suppress(OSError):
            (self._project.ralph_dir / "live.log").unlink()

    def keep_traceback(self) -> Path:
        """Of the exception being handled. A detached run has no terminal to show it in."""
        path = self._project.logs_dir / "ralph.log"
        with suppress(OSError):
            append_text(path, self._mask(plain(traceback.format_exc())))
        return path

    def countdown(self, text: str) -> None:
        if sys.stdout.isatty():
            with suppress(OSError):
                click.echo(f"{_CLEAR_LINE}{text}\r", nl=False)

    def _tag(self, agent: int) -> str:
        return f"[{agent}] " if agent and self._settings.parallel > 1 else ""

    def _clean(self, _: Any, __: str, entry: Any) -> Any:
        return entry | {"message": one_line(self._mask(plain(entry["message"])), 2000)}

    def _to_terminal(self, _: Any, __: str, entry: Any) -> Any:
        message = click.style(entry["message"], fg=_COLOURS.get(entry["level"]))
        time = click.style(f"{entry['at'].astimezone():%H:%M:%S}", dim=True)
        print_line(f"{time} {self._tag(entry['agent'])}{message}")
        return entry

    def _to_file(self, _: Any, __: str, entry: Any) -> Any:
        at: datetime = entry["at"].astimezone()
        level = "WARN" if entry["level"] == "warning" else entry["level"].upper()
        text = f"{entry['event']}: {self._tag(entry['agent'])}{entry['message']}"
        self._unwritten.append(f"[{at:%Y-%m-%d %H:%M:%S}] [{level}] {text}\n")
        if self.is_open:
            lines, self._unwritten = "".join(self._unwritten), []
            path = self._project.logs_dir / "ralph.log"
            with suppress(OSError):
                if append_text(path, lines) >= _ROTATE_AT:
                    _rotate(path)
        return entry

    def _to_watchers(self, _: Any, __: str, entry: Any) -> str:
        kind: Any = "info" if entry["level"] == "loop" else entry["level"]
        self.publish(Activity(entry["at"], entry["agent"], kind, entry["message"]))
        return str(entry["event"])


def print_line(text: str) -> None:
    """A terminal that has gone away is no reason to stop in the middle of a verdict."""
    with suppress(OSError):
        click.echo(f"{_CLEAR_LINE}{text}" if sys.stdout.isatty() else text)


def _rotate(path: Path) -> None:
    names = [*(path.with_name(f"{path.name}.{n}") for n in range(_OLD_LOGS, 0, -1)), path]
    for older, newer in pairwise(names):
        if newer.exists():
            newer.replace(older)


def prune_logs(folder: Path, kept: int = KEPT_FILES) -> None:
    """The pattern leaves out the logs of other tools, which lack the last part."""
    for kind in ("claude_output", "check"):
        with suppress(OSError):
            paths = folder.glob(f"{kind}_????-??-??_??-??-??_{'[0-9a-f]' * 6}.log")
            files = sorted(((path.stat(), path) for path in paths), key=lambda f: -f[0].st_mtime_ns)
            size = 0
            for newer, (stat, path) in enumerate(files):
                if newer >= kept or size >= KEPT_BYTES:
                    path.unlink()
                size += stat.st_size
