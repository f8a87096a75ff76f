"""What the agent says of its work: the status block that ends its final message."""

import re

from msgspec import Struct

from ralph_supervisor.text import one_line

_OPENINGS = ("---RALPH_STATUS---", "RALPH_STATUS:")
_CLOSING = "---END_RALPH_STATUS---"
_PROMISE = "<promise>COMPLETE</promise>"
_FIELD = r"[-*\s]*([A-Za-z_]+)\**\s*[:：]\**\s*(.*)"
_MOST_WORDS = 400


class Claim(Struct, frozen=True, omit_defaults=True):
    exit_signal: bool = False
    all_complete: bool = False
    tests_pass: bool = False
    blocked: bool = False
    task_done: bool = False
    commit_message: str = ""
    test_changes: str = ""  # why earlier tests had to change
    words: str = ""  # the end of its prose, and its recommendation


def read_claim(message: str) -> Claim:
    lines = [line.strip() for line in message.splitlines()]
    openings = [index for index, line in enumerate(lines) if line.strip("*") in _OPENINGS]
    start = openings[-1] if openings else len(lines)
    fields = _fields(lines[start + 1 :])
    promised = _PROMISE in lines
    status = _word(fields.get("STATUS", ""))
    prose = " ".join(line for line in lines[:start] if line != _PROMISE and line[:3] != "```")
    words = one_line(f"{prose[-4 * _MOST_WORDS :]} {fields.get('RECOMMENDATION', '')}", 10_000)
    return Claim(
        exit_signal=promised or _word(fields.get("EXIT_SIGNAL", "")) == "TRUE",
        all_complete=promised or status == "COMPLETE",
        tests_pass=_word(fields.get("TESTS_STATUS", "")) == "PASSING",
        blocked=status == "BLOCKED",
        task_done=_word(fields.get("TASK_DONE", "")) == "TRUE",
        commit_message=one_line(fields.get("COMMIT_MESSAGE", "")),
        test_changes=_reason(fields.get("TEST_CHANGES", "")),
        words=words if len(words) <= _MOST_WORDS else f"…{words[-_MOST_WORDS:]}",
    )


def _fields(lines: list[str]) -> dict[str, str]:
    fields: dict[str, str] = {}
    for line in lines:
        if _CLOSING in line or line.startswith("```"):
            break
        if match := re.fullmatch(_FIELD, line):
            name = match[1].upper()
            more = f"; {match[2]}" * (name == "TEST_CHANGES")
            fields[name] = fields[name] + more if name in fields else match[2]
    return fields


def _reason(value: str) -> str:
    is_none = re.fullmatch(r"(?i)\W*(none|no|n/?a|nothing|false|no changes?|none \|.*)?\W*", value)
    return "" if is_none else one_line(value, 1000)


def _word(value: str) -> str:
    """The value's first word; none for a list of choices that was copied from a prompt."""
    match = re.match(r"\W*(\w+)(\s*[|/]|\s+or\b)?", value)
    return match[1].upper() if match and not match[2] else ""
