"""What well-known programs do with their arguments: run another program, or touch files."""

import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import takewhile

from ralph_supervisor.agents.claude.default_commands import CHANGING
from ralph_supervisor.agents.claude.shell import (
    ANY_WORDS,
    ONE_WORD,
    Simple,
    UndecidedError,
    is_known,
    simple_commands,
)

# What may stand between each wrapper and the command that it runs, with \0 after each word.
_WRAPPERS = {
    "timeout": r"(-[ks]\0[^\0]+\0|-[^\0]+\0)*[\d.]+[smhd]?\0",
    "xargs": r"(-[IdnLPs]\0[^\0]+\0|-[0rtx]+\0|-0?[IdnLP][^\0]+\0|--(null|no-run-if-empty)\0)*",
    "env": r"(-i\0|-u\0\w+\0|\w+=[^\0]*\0)*",
    "nice": r"(-n\0-?\d+\0)?",
    "time": r"(-p\0)?",
    **dict.fromkeys(("nohup", "setsid", "exec", "command"), ""),
}
_READERS = (
    "awk|cat|cd|cmp|column|comm|cut|diff|du|file|find|grep|head|jq|ls|md5sum|nl|paste|rev|rg|sed"
    "|sha256sum|sort|stat|tac|tail|tree|uniq|wc|xxd"
)
_WITH_A_SCRIPT = ("awk", "grep", "jq", "rg", "sed")  # which comes first, and names no file
# Arguments with which a harmless program runs commands, or writes files that are not in sight.
_SIDE_EFFECTS = {
    "awk": r'system *\(|\|&? *getline|getline[^;}]*<|\bprintf?\b([^;}"]|"[^"]*")*[>|]',
    "find": r"^-(delete|ok|okdir|execdir|fprint.*|fls)$",
    "git": r"^--output\b",
    "rg": r"^--pre\b",
    "sed": r"(^|[;{\n])[\d,$ ]*[ewW]( |$)|[/|#,][gpiI\d]*(e *($|[;}])|[ewW] )",
    "sort": r"^(-[a-z]*o|--output|--compress)",
}
_LOOPBACK = r"(?s)(https?://)?(localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1\])(:\d+)?([/?].*)?"
_CURL_SWITCH = (
    r"-[46fgGiIkLNsSv]+|-[fisS]*(X[A-Z]+|m\d+)|--(silent|show-error|fail|fail-with-body|include"
    r"|head|verbose|location|insecure|compressed|retry-connrefused|retry-all-errors)"
)
_CURL_OPTION = (
    r"-[fiLsSv]*[AdFHmouwX]|--(data(-raw|-binary|-urlencode)?|json|form|header|request|output|user"
    r"|write-out|max-time|connect-timeout|retry(-delay|-max-time)?)"
)


def run_by(command: Simple) -> list[Simple] | None:
    """What a wrapper runs. None for any other program."""
    program, *arguments = words = command.words
    if program in ("bash", "sh", "zsh", "eval", "trap"):
        return _script(command)
    if program == "find" and "-exec" in arguments:
        at = words.index("-exec")
        inner = [*takewhile(lambda word: word not in (";", "+"), words[at + 1 :])]
        outer = [*words[:at], *words[at + len(inner) + 2 :]]
        return [Simple(words=outer), Simple(words=[w.replace("{}", ONE_WORD) for w in inner])]
    if program not in _WRAPPERS or (program == "command" and arguments[:1] == ["-v"]):
        return None
    options = re.match(_WRAPPERS[program], "".join(f"{word}\0" for word in arguments))
    inner = arguments[options[0].count("\0") :] if options else ["-"]
    if not options or ANY_WORDS in options[0] or (inner and inner[0].startswith("-")):
        raise UndecidedError(f"Use {program} with only its usual options.")
    if program == "xargs":
        mark = re.search(r"-0?I\0?([^\0]+)", options[0])
        filled = [word.replace(mark[1], ONE_WORD) for word in inner] if mark else None
        inner = filled or [*(inner or ["echo"]), ANY_WORDS]
    if program == "env":
        assigned = re.findall(r"(\w+)=([^\0]*)", options[0])
        line = " ".join(f"{name}={shlex.quote(value)}" for name, value in assigned)
        return [*simple_commands(line), Simple(words=inner)] if inner else None
    return [Simple(words=inner)]


def _script(command: Simple) -> list[Simple] | None:
    program, *arguments = command.words
    if program == "trap":
        script = "".join(arguments[:1]).removeprefix("-")
    elif len(arguments) > 1 and re.fullmatch(r"-[elux]*c[elux]*", arguments[0]):
        script = arguments[1]
    elif program == "eval" or not re.match(r"(-[eux]+ )?[^-]", " ".join(arguments)):
        raise UndecidedError(f"Run the commands themselves, without {program}.")
    else:
        return None
    if not is_known(script):
        raise UndecidedError(f"Use a loop, and run the commands without {program}.")
    return simple_commands(script, command.variables)


def files_of(command: Simple) -> Iterator[tuple[str, str]]:
    """`Read` or `Edit`, with each word that may name a file."""
    program, *arguments = command.words
    if any(re.search(_SIDE_EFFECTS.get(program, "(?!)"), word) for word in arguments):
        raise UndecidedError(f"Here {program} itself would run commands or change files. Do that "
                             "with a command of its own.")  # fmt: skip
    names = _operands(arguments)
    if program in _WITH_A_SCRIPT and not any(re.match("-[ef].|-f$", w) for w in arguments):
        names = names[1:]
    if program == "cp" and not any(re.match(r"-\w*t|--target", word) for word in arguments):
        yield from (("Read", name) for name in names[:-1])
        names = names[-1:]
    attached = [each[1] for w in arguments if (each := re.match(r"(?:--[\w-]+=|-t)(.+)", w))]
    in_place = any(re.match(r"-\w*i|--in-place", word) for word in arguments)
    if program in CHANGING and (program != "sed" or in_place):
        if re.search(r"[*?[]", re.sub(r"'[^']*'|\"[^\"]*\"", "", command.text)):
            raise UndecidedError(f"Name the files that {program} changes, without wildcards.")
        yield from (("Edit", name) for name in (*names, *attached))
    elif program in ("uniq", "xxd") and len(names) > 1 and not names[-2].isdigit():
        yield from (("Read", names[-2]), ("Edit", names[-1]))
    elif program == "cd":
        yield "Read", names[0] if names else "~"
    elif re.fullmatch(_READERS, program) or command.words[:2] == ["git", "diff"]:
        names += attached
        is_separator = program in ("cut", "sort", "paste", "awk", "column")
        yield from (("Read", name) for name in names if not (is_separator and name == "/"))


def local_curl(arguments: Sequence[str]) -> Simple | None:
    """The files that curl uses, if it reaches only this machine."""
    written, read, words = list[str](), list[str](), iter(arguments)
    for word in words:
        if re.fullmatch(_CURL_OPTION, word):
            value = next(words, "-")
            written += [value] if word.endswith(("o", "output")) and value != "-" else []
            read += re.findall(r"^(?:\w+=)?[@<]([^;]+)", value)
            word = value
        elif not re.fullmatch(f"{_LOOPBACK}|{_CURL_SWITCH}", word):
            return None
        if ANY_WORDS in word:
            return None
    return Simple(written=written, read=read)


def _operands(arguments: Sequence[str]) -> list[str]:
    return [word for word in arguments if not word.startswith("-")]
