"""The simple commands in a line of shell, and what each is for."""

import re
from collections.abc import Iterator

FORGIVING = ("||", "|", ";", "&")  # operators that let a failure before them pass
_WORD = r"""(?:\$\([^()\n]*\)|[^\s;&|()'"\\]|\\.|(?<=[<>])&|'[^']*'|"(?:[^"\\]|\\.)*")+"""
_HOUSEKEEPING = r"|cd|echo|printf|rm|mkdir|export|source|\.|set|test|\[|true|exit|[;&|:]+"
_LINTERS = r"lint\b|\b(ruff|flake8|black|mypy|pyright|tsc|tsd|xo|standard|biome|clippy|vet)\b"
_RUNS_TESTS = r"test|spec|check|jest|mocha|\b(tox|nox|ava|tape?|c8|nyc|borp)\b|\.(sh|bash)\b"

Step = tuple[str, ...]  # the words of one simple command, or one forgiving operator


def simple_commands(command: str) -> Iterator[Step]:
    words: list[str] = []
    for word in [*re.findall(rf"#.*|{_WORD}|&&|\|\||[;&|()\n]", command), "\n"]:
        if word[0] not in "#;&|()\n":
            words.append(word.strip("'\""))
            continue
        if words:
            yield tuple(words)
        if word in FORGIVING:
            yield (word,)
        words = []


def program_of(step: Step) -> str:
    """The first word that is not a variable's setting."""
    return next((word for word in step if not re.match(r"\w+=|(env|exec|time)$", word)), "")


def does_work(step: Step) -> bool:
    return not re.fullmatch(_HOUSEKEEPING, program_of(step)) and not {"install", "sync"} & {*step}


def is_linter(step: Step) -> bool:
    return does_work(step) and bool(re.search(_LINTERS, " ".join(step[:4])))


def runs_tests(step: Step) -> bool:
    return does_work(step) and not is_linter(step) and bool(re.search(_RUNS_TESTS, " ".join(step)))
