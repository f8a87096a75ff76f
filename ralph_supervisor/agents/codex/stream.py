"""The JSON lines of `codex exec` as typed events. Its errors come as text only."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from pathlib import Path

from ralph_supervisor.agents.claude.endings import ending_without_result
from ralph_supervisor.agents.claude.stream import BROWSER
from ralph_supervisor.agents.codex.usage import CACHE, Usage, latest_usage, uncached_tokens
from ralph_supervisor.agents.events import (
    ContextSize,
    Event,
    Request,
    Retrying,
    Said,
    Unreadable,
    UsedTool,
)
from ralph_supervisor.agents.fields import Fields, parse
from ralph_supervisor.agents.launching import brief
from ralph_supervisor.agents.limit_messages import read_limit
from ralph_supervisor.core.outcome import (
    Ending,
    Failed,
    Finished,
    Futile,
    LimitHit,
    NeedsPerson,
    Outage,
    Outcome,
    SessionLost,
)
from ralph_supervisor.core.rails.quota import WEEKLY, Reading
from ralph_supervisor.text import one_line

LOG_IN = "Run `codex login`, or correct the key in the environment (CODEX_API_KEY)."
_REJECTED = r"status:? 401|(access|refresh) token|Missing environment variable"
_FIXES = {
    rf"{_REJECTED}|status:? 403": LOG_IN,
    r"status:? 402|Quota exceeded|upgrade to Plus: |out of credits|spend cap": (
        "Add credit, or ask the account's admin."
    ),
    r"status:? 404|model\b.{0,80}(does not exist|not supported|not found)": (
        "Name another model with --model."
    ),
    r"reasoning.effort": "Name another level with --effort.",
}
_CANNOT_START = r"(?m)^(error: (unexpected argument|invalid value)|Error loading config).*"
_NO_SESSION = r"(?m)^Error: thread/resume.*"
_TOO_LONG = r"context window|context_length_exceeded"
_NO_NETWORK = r"(?i)connection failed|error sending request|request timed out"
_BRIEF = r"status:? (408|429|5\d\d)|high demand|at capacity|rate limit exceeded|stream disconnected"


class CodexReader:
    def __init__(self, request: Request, home: Path) -> None:
        self._request, self._home = request, home
        self._session = self._said = ""
        self._end = Fields()
        self._started = self._used_browser = False
        self._running: set[str] = set()
        self._output_size = 0

    def read(self, line: str) -> Iterable[Event | Futile]:
        event = parse(line)
        if not event and line.strip():
            return [Unreadable(f"not a JSON object: {one_line(line[:200], 80)}")]
        match event.text("type"):
            case "thread.started":
                self._session = event.text("thread_id")
            case "turn.started":
                self._started = True
            case "item.started" | "item.completed" as stage:
                return list(self._item(event.child("item"), done=stage == "item.completed"))
            case "error" if event.text("message").startswith("Reconnecting"):
                return [_retry(one_line(event.text("message"), 400))]
            case "turn.completed" | "turn.failed":
                self._end = event
                usage = self._usage()
                size = ContextSize(usage.context_tokens) if usage.context_tokens else None
                return [news for news in (size, usage.reading) if news]
        return []

    def outcome(self, exit_code: int | None, stderr: str, now: datetime) -> Outcome:
        usage, request = self._usage(), self._request
        ending = self._ending(exit_code, stderr, usage.reading, now)
        resumable = request.schema is None and not isinstance(ending, SessionLost)
        if isinstance(ending, SessionLost) and not request.resume:
            ending = Failed(ending.error)  # a fresh session would fare no better
        session = (self._output_size and self._session) or request.resume
        answered = request.schema is not None and isinstance(ending, Finished)
        reported = Fields() if usage.turns else self._end.child("usage")
        return Outcome(
            ending=ending,
            final_message=self._said,
            output_size=self._output_size,
            tokens=usage.tokens or uncached_tokens(self._end.child("usage")),
            cache_read_tokens=usage.cache_read or reported.count(CACHE[0]),
            cache_written_tokens=usage.cache_written or reported.count(CACHE[1]),
            turns=usage.turns or int(self._output_size > 0),
            session=session if resumable else None,
            context_tokens=usage.context_tokens,
            used_browser=self._used_browser,
            answer=(parse(self._said).raw or None) if answered else None,
        )

    def _item(self, item: Fields, done: bool) -> Iterator[Event]:
        """A tool is shown once: when it starts or, if that is not announced, when it ends."""
        announced = item.text("id") in self._running
        (self._running.discard if done else self._running.add)(item.text("id"))
        if item.text("type") == "agent_message" and done:
            self._said = item.text("text")
            self._output_size += len(self._said)
            yield Said(self._said)
        elif not announced and (tool := _tool(item)):
            self._output_size += len(tool.name) + len(tool.argument)
            self._used_browser |= bool(re.search(BROWSER, tool.name))
            yield UsedTool(tool.name, brief(tool.argument, self._request.root))

    def _usage(self) -> Usage:
        return latest_usage(self._home, self._session) if self._started else Usage()

    def _ending(
        self, exit_code: int | None, stderr: str, reading: Reading | None, now: datetime
    ) -> Ending:
        if self._end.text("type") == "turn.completed":
            return Finished()
        if self._end:
            return _failure(one_line(self._end.child("error").text("message"), 400), reading, now)
        if lost := re.search(_NO_SESSION, stderr):
            return SessionLost(one_line(lost[0], 400))
        if refusal := re.search(_CANNOT_START, stderr):
            return NeedsPerson(f"{one_line(refusal[0], 400)}. Update Codex, or run `codex doctor`.")
        return ending_without_result(exit_code, stderr)


def _tool(item: Fields) -> UsedTool | None:
    match item.text("type"):
        case "command_execution":
            return UsedTool("Shell", item.text("command"))
        case "file_change":
            return UsedTool("Edit", ", ".join(c.text("path") for c in item.children("changes")))
        case "mcp_tool_call":
            return UsedTool(f"{item.text('server')}.{item.text('tool')}", "")
        case "web_search":
            return UsedTool("WebSearch", item.text("query"))
    return None


def _retry(message: str) -> Retrying | NeedsPerson:
    reason = message.partition("(")[2].removesuffix(")") or message
    if re.search(_REJECTED, reason):
        return NeedsPerson(f"{reason}. {LOG_IN}")
    return Retrying(reason, answered=not re.search(_NO_NETWORK, reason))


def _failure(error: str, reading: Reading | None, now: datetime) -> Ending:
    if isinstance(limit := read_limit(error, now), LimitHit):
        return _timed(limit, reading, now)
    if re.search(_TOO_LONG, error):
        return SessionLost(error)
    if re.search(_NO_NETWORK, error):
        return Outage(error, answered=False)
    if re.search(_BRIEF, error):
        return Outage(error, answered=True)
    for pattern, fix in _FIXES.items():
        if re.search(pattern, error):
            return NeedsPerson(f"{error.rstrip('.')}. {fix}")
    return Failed(error or "The call failed and gave no reason.")


def _timed(limit: LimitHit, reading: Reading | None, now: datetime) -> LimitHit:
    """The log has the reset to the second; the message names no window and drops the seconds."""
    closed = [w for w in (reading.windows if reading else ()) if w.closed and w.resets_at > now]
    if spent := max(closed, key=lambda window: window.resets_at, default=None):
        return LimitHit(limit.error, spent.name, spent.resets_at)
    if limit.resets_at is None:
        return limit
    window = WEEKLY if limit.resets_at - now > timedelta(hours=5) else limit.window
    return LimitHit(limit.error, window, limit.resets_at + timedelta(minutes=1))
