"""The stream-json of Claude Code, and of CLIs that copy its shape, as typed events."""

import json
import re
from collections.abc import Iterable, Iterator
from datetime import datetime

from ralph_supervisor.agents.claude.endings import (
    LOG_IN,
    ending_of,
    ending_without_result,
    reading_of,
)
from ralph_supervisor.agents.claude.gate import Gate
from ralph_supervisor.agents.claude.versions import RUNNING_TOTALS, predates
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
from ralph_supervisor.core.outcome import (
    Ending,
    Failed,
    Finished,
    Futile,
    LimitHit,
    NeedsPerson,
    Outcome,
    Refusal,
    SessionLost,
)
from ralph_supervisor.core.rails.quota import FIVE_HOUR, Window
from ralph_supervisor.text import one_line

_CONTEXT = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_ARGUMENTS = ("command", "cmd", "file_path", "notebook_path", "pattern", "path", "url", "query")
BROWSER = r"(?i)browser|playwright|puppeteer|chrom(e|ium)|selenium|cypress"
_TRIES_TO_RENEW = 3  # a login's token, or a helper's key, is fetched afresh before a retry
_MOST_REFUSALS = 200


class StreamReader:
    """Reads one call. For another CLI of this shape, override `ending`."""

    def __init__(self, request: Request, gate: Gate | None = None, confined: bool = False) -> None:
        self.request, self._gate, self._confined = request, gate, confined
        self._reasons: dict[str, Fields] = {}  # for refusals, by tool use
        self.result = Fields()
        self._init = Fields()
        self._message_id = self._said = self._error_kind = self._hooks_words = ""
        self._spent_window: Window | None = None
        self._output_size = self._turns = self._context = self._rejections = 0
        self._tokens_seen = self._tokens_reported = self._first_context = 0
        self._cost_reported = 0.0
        self._cache_seen, self._cache_reported = [0, 0], [0, 0]  # read, and written
        self._used_browser = self._has_quota = False

    def read(self, line: str) -> Iterable[Event | Futile]:
        event = parse(line)
        if not event and line.strip():
            return [Unreadable(f"not a JSON object: {one_line(line[:200], 80)}")]
        match event.text("type"), event.text("subtype"):
            case "system", "init":
                self._init = event
                if self._gate:
                    self._gate.session = event.text("session_id")
                if self._confined and event.raw.get("sandbox_enabled") is False:
                    return [NeedsPerson("Claude Code has its sandbox off. Check its settings.")]
            case "system", "permission_denied" if len(self._reasons) < _MOST_REFUSALS:
                self._reasons[event.text("tool_use_id")] = event
            case "control_request", _:
                asked = event.child("request")
                self._reasons[asked.text("tool_use_id")] = Fields(asked.raw | {"input": None})
            case "system", "informational" if event.flag("prevent_continuation"):
                self._hooks_words = event.text("content").partition("Original prompt:")[0]
            case "system", "api_retry":
                return [self._retry(event)]
            case "system", "model_fallback":
                return [Retrying(event.text("content") or "switched to the fallback model")]
            case "assistant", _:
                return list(self._reply(event))
            case "rate_limit_event", _:
                return self._quota(event.child("rate_limit_info"))
            case "result", _:
                self._add_result(event)
        return []

    def answer(self, line: bytes) -> bytes | None:
        """Gets the line unmasked, as the command that is judged must be the one that runs."""
        wanted = re.search(rb'"type": ?"(control_request|result)"', line)
        event = parse(line.decode(errors="replace")) if wanted else Fields()
        if event.text("type") != "control_request":
            return None if event.text("type") == "result" else b""
        asked = event.child("request")
        response: dict[str, object] = {"subtype": "error", "error": "Nobody is there."}
        if self._gate and asked.text("subtype") == "can_use_tool":
            allowed = {"behavior": "allow", "updatedInput": asked.child("input").raw}
            objection = self._gate.objection(asked)
            verdict = {"behavior": "deny", "message": objection} if objection else allowed
            response = {"subtype": "success", "response": verdict}
        response["request_id"] = event.text("request_id")
        return json.dumps({"type": "control_response", "response": response}).encode() + b"\n"

    def ending(self, exit_code: int | None, stderr: str, now: datetime) -> Ending:
        if not self.result:
            return ending_without_result(exit_code, stderr)
        ending = ending_of(self.result, self._error_kind, self._spent_window, now)
        if self._declined():
            return Failed(self._declined())
        if isinstance(ending, Finished) and self._hooks_words and not self._turns:
            words = one_line(self._hooks_words, 400).rstrip(".")  # the CLI calls that a success
            return NeedsPerson(f"{words}. Correct that hook in Claude Code's settings.")
        # A history that the service rejects, or a session that another account began.
        rejected = isinstance(ending, Failed) and self.result.count("api_error_status") == 400
        if isinstance(ending, Failed) and (rejected or self.result.text("startup_failure_reason")):
            if self.request.resume and not self._turns:
                return SessionLost(ending.error)
            return ending if rejected else NeedsPerson(ending.error)
        return ending

    def outcome(self, exit_code: int | None, stderr: str, now: datetime) -> Outcome:
        ending = self.ending(exit_code, stderr, now)
        session = None if isinstance(ending, SessionLost) else self._session()
        if isinstance(ending, SessionLost) and not self.request.resume:
            ending = Failed(ending.error)  # a fresh session would fare no better
        closing = self.result.text("result") if isinstance(ending, Finished) else ""
        # A reply counts as context only from the next request on, and there may be none.
        written = self.result.child("usage").count("output_tokens")
        cache = self._cache_reported if any(self._cache_reported) else self._cache_seen
        # A plan with a quota reports it with the first reply. Any other is billed by use.
        metered = self._turns > 0 and bool(self.result) and not self._has_quota
        return Outcome(
            ending=ending,
            final_message=closing or self._said,
            output_size=self._output_size,
            cost_usd=self._cost(),
            tokens=self._tokens_reported or self._tokens_seen,
            cache_read_tokens=cache[0],
            cache_written_tokens=cache[1],
            turns=self._turns,
            session=session,
            context_tokens=max(self._context, self._first_context + written),
            refusals=tuple(dict.fromkeys(self._refusals())),
            used_browser=self._used_browser,
            answer=self.result.raw.get("structured_output"),
            paid_by_key=metered or self._init.text("apiKeySource") not in ("", "none"),
            declined=self._declined(),
        )

    def _declined(self) -> str:
        if self.result.text("stop_reason") != "refusal":
            return ""
        return one_line(self.result.text("result"), 400) or "The model declined the request."

    def _reply(self, event: Fields) -> Iterator[Event]:
        message = event.child("message")
        if event.text("error") or message.text("model") == "<synthetic>":
            self._error_kind = event.text("error") or self._error_kind
            return
        self._error_kind, self._rejections = "", 0
        main = not event.text("parent_tool_use_id")
        if not message.text("id") or message.text("id") != self._message_id:
            yield from self._begin_message(message, main)
        for block in message.children("content"):
            if block.text("type") == "tool_use":
                yield self._tool(block)
            elif words := block.text("text"):
                self._output_size += len(words)
                if main:
                    self._said = f"{self._said}\n{words}" if self._said else words
                yield Said(words)

    def _begin_message(self, message: Fields, main: bool) -> Iterator[ContextSize]:
        """Each block of a message comes as an event of its own, which repeats the usage."""
        usage = message.child("usage")
        self._message_id = message.text("id")
        self._tokens_seen += usage.count("input_tokens", "output_tokens")
        for at, name in enumerate(_CONTEXT[1:]):
            self._cache_seen[at] += usage.count(name)
        if main:
            self._turns += 1
            self._said = ""
            self._context = usage.count(*_CONTEXT) or self._context
            self._first_context = min(self._first_context or self._context, self._context)
            yield ContextSize(self._context)

    def _tool(self, block: Fields) -> UsedTool:
        name, given = block.text("name"), block.child("input")
        self._output_size += len(json.dumps(given.raw, ensure_ascii=False))
        if self._gate and name == "Bash":
            self._gate.follow(given.text("command"))
        self._used_browser |= bool(re.search(BROWSER, f"{name} {given.text('skill')}"))
        return UsedTool(name, brief(argument_of(given), self.request.root))

    def _retry(self, event: Fields) -> Retrying | Futile:
        status, kind = event.count("error_status"), event.text("error")
        reason = f"{status} {kind.replace('_', ' ')}".strip() if status else "no answer"
        if limit := event.child("usage_limit"):
            window = limit.text("rate_limit_type") or FIVE_HOUR
            return LimitHit("The usage limit is reached.", window, limit.instant("resets_at"))
        if kind == "authentication_failed" or status == 401:
            self._rejections += 1
            fixed_key = self._init.text("apiKeySource") == "ANTHROPIC_API_KEY"
            if fixed_key or self._rejections >= _TRIES_TO_RENEW:
                return NeedsPerson(f"The service rejects the credential ({reason}). {LOG_IN}")
        return Retrying(reason, answered=bool(status))

    def _quota(self, info: Fields) -> list[Event]:
        reading = reading_of(info)
        self._has_quota |= bool(reading)
        closed = [window for window in reading.windows if window.closed] if reading else []
        blocking = [] if info.flag("isUsingOverage") else closed
        self._spent_window = max(blocking, key=lambda window: window.resets_at, default=None)
        return [reading] if reading else []

    def _add_result(self, result: Fields) -> None:
        self.result = result
        models = result.named_children("model_usage_since_last_result").values()
        self._cost_reported += sum(model.number("costUSD") for model in models)
        for at, name in enumerate(("cacheReadInputTokens", "cacheCreationInputTokens")):
            self._cache_reported[at] += sum(model.count(name) for model in models)
        tokens = sum(model.count("inputTokens", "outputTokens") for model in models)
        self._tokens_reported += tokens or result.child("usage").count(
            "input_tokens", "output_tokens"
        )

    def _refusals(self) -> Iterator[Refusal]:
        for denial in self.result.children("permission_denials")[:_MOST_REFUSALS]:
            tool, given = denial.text("tool_name"), denial.child("tool_input")
            why = self._reasons.get(denial.text("tool_use_id"), Fields())
            rule = self._gate.advice(tool, given, why) if self._gate else ""
            yield Refusal(one_line(argument_of(given)) or tool, rule)

    def _cost(self) -> float:
        """The session's running total also holds what a killed call never got to report."""
        total = self.result.number("total_cost_usd")
        if not self.request.resume or predates(
            self._init.text("claude_code_version"), RUNNING_TOTALS
        ):
            return max(self._cost_reported, total)
        unreported = total - self.request.spent_in_session
        if "model_usage_since_last_result" in self.result.raw:
            return max(self._cost_reported, unreported)
        return unreported if unreported >= 0 else total  # the total began again

    def _session(self) -> str | None:
        if self.request.schema is not None:
            return None  # a read-only call is not saved
        if not self._turns:
            return self.request.resume
        return self._init.text("session_id") or self.result.text("session_id") or None


def argument_of(given: Fields) -> str:
    """The command, path or address that a tool was used on."""
    return next(filter(None, map(given.text, (*_ARGUMENTS, "skill", "description"))), "")
