"""Changes to a tool's configuration that make it check less.

TOML, INI, JSON, YAML and JavaScript all write a setting as a key, `=` or `:`, and a value, so one
reading serves them all, broken files included.
"""

import json
import re
from pathlib import PurePosixPath

from msgspec import Struct

from ralph_supervisor.checks.detection.steps import parsed

_VALUE = (
    r"""["']?[ \t]*[:=][ \t]*(\[(?:[^\[\]]|\[[^\[\]]*\]){0,5000}\]"""
    r"|(?:true|false)\b|[^\n]*(?:\n[ \t]+(?![\"']?[\w-]+[\"']? *[:=](?!:))[^\n]*)*)"
)
_NEVER_TESTED = (
    r"[\W_]*(node_modules|dist|build|lib|out|coverage|v?env|git|tox|next|cache|ralph|claude|target"
    r"|pycache|egg\S*|\S*[dD]efault\S*|false)?[\W_]*"
)
# Folders and patterns made only of the usual words, which take in all that a tool would anyway.
_USUAL = r"rootDir|src|lib|app|[tT]ests?|spec|py|[cm]?[jt]sx?|\b[cmjtsx]{1,2}\b|ALL|[\W_]"


class Tool(Struct, frozen=True):
    """Regular expressions; "(?!)" matches nothing."""

    files: str = "(?!)"  # its own
    section: str = "(?!)"  # its part of a file that tools share
    used_by: str = ""  # what a check's command has in it if this tool matters; "" for test runners
    leaves_out: str = "(?!)"  # keys whose values must not grow
    takes_in: str = "(?!)"  # keys whose values must not shrink
    takes_all: bool = True  # without those keys, so that the first of them may narrow
    lax: str = "(?!)"  # text that must not appear
    strict: str = "(?!)"  # text that must not disappear


_TOOLS = (
    Tool(
        files=r"\.?pytest\.(ini|toml)",
        section=r"pytest",
        leaves_out=r"norecursedirs",
        takes_in=r"testpaths|python_(?:files|classes|functions)",
        lax=r"""(?<![\w-])(?:-[km]|--deselect|--ignore(?:-glob)?)[ ="',\\]+[^\s"',]+[\w ]*"""
        r"|--(?:co|collect-only|lf|last-failed)\b",
    ),
    Tool(
        files=r"conftest\.py",
        leaves_out=r"collect_ignore(?:_glob)?",
        lax=r"collect_ignore\w*(?:\.\w+\(| \+=).*|\bpytest_ignore_collect\b"
        r"|\bmark\.(?:skip|xfail)\b"
        r"|\bitems(?:\[:\] *=|\.(?:remove|clear|pop))|\.(?:exitstatus|outcome) *=(?!=)",
    ),
    Tool(
        files=r"(jest|vitest|vite|ava|playwright)\.config\.\w+|\.mocharc(\.\w+)?",
        section=r"jest|mocha|ava",
        leaves_out=r"(?:test|module)PathIgnorePatterns|testIgnore|testNamePattern|exclude|ignore|f?grep",
        takes_in=r"testMatch|testRegex|testDir|roots|include|spec|files",
        lax=r"(?:passWithNoTests|dangerouslyIgnoreUnhandledErrors|dry-?[rR]un)\W+true",
    ),
    Tool(
        section=r"lib|package|workspace|test(?=\]\])",
        takes_in=r"(?:default-)?members",
        takes_all=False,
        lax=r"(?m:^(?:doc)?test *= *false|^autotests *= *false(?![\s\S]*\[\[test)"
        r"|^default-members)",
    ),
    Tool(
        files=r"\.?mypy\.ini|pyrightconfig\.json|tsconfig(\.\w+)?\.json",
        section=r"mypy|pyright",
        used_by=r"type|mypy|pyright|tsc",
        leaves_out=r"exclude|ignore|disable_error_code",
        takes_in=r"files|include|packages",
        lax=r"(?i:(?:ignore_errors|noCheck)\W+true|(?:strict\w*|noImplicit\w+)\W+false)",
        strict=r"(?i:\b(?:strict|disallow_\w+|check_untyped_defs|noImplicit\w+)\W+true)",
    ),
    Tool(
        files=r"\.?ruff\.toml|\.flake8|\.eslintrc(\.\w+)?|eslint\.config\.\w+|\.golangci\.\w+",
        section=r"ruff|flake8|eslintConfig",
        used_by=r"lint|ruff|flake8",
        leaves_out=r"(?:extend[-_])?(?:ignores?|exclude)|ignorePatterns|disable",
        takes_in=r"(?:extend[-_])?select|enable",
        takes_all=False,
        lax=r"""[\w/@-]+["']?: *\[?["']?(?:off|0)\b""",
    ),
)
_SHARED = ("pyproject.toml", "setup.cfg", "tox.ini", "package.json", "Cargo.toml")


def is_configuration(path: str) -> bool:
    name = PurePosixPath(path).name
    return name in _SHARED or any(re.fullmatch(tool.files, name) for tool in _TOOLS)


def narrowings(files: list[tuple[str, str, str]], commands: str) -> dict[str, list[str]]:
    """For each of these (path, before, after), what it now leaves unchecked."""
    found: dict[str, list[str]] = {}
    for tool in (tool for tool in _TOOLS if re.search(tool.used_by, commands)):
        parts = [(path, _part(tool, path, old), _part(tool, path, new)) for path, old, new in files]
        # Settings may move from one of a tool's files to another.
        before, after = ("\n".join(part[side] for part in parts) for side in (1, 2))
        if tool.used_by and not before.strip():
            continue  # a linter's first settings are the start of a check, not the end of one
        differences = _differences(tool, before, after)
        for path, old, new in parts:
            if own := differences & _differences(tool, old, new):
                found.setdefault(path, []).extend(sorted(own))
    return found


def _differences(tool: Tool, before: str, after: str) -> set[str]:
    left_out = _values(tool.leaves_out, after) - _values(tool.leaves_out, before)
    was_in, is_in = _values(tool.takes_in, before), _values(tool.takes_in, after)
    widened = any(not re.sub(_USUAL, "", value) for value in is_in - was_in)
    lost = was_in - is_in if is_in and not widened else set()
    only = is_in if tool.takes_all and not was_in and not widened else set()
    was_strict, is_strict = _found(tool.strict, before), _found(tool.strict, after)
    dropped = set() if "strict true" in map(str.lower, is_strict) else was_strict - is_strict
    return {
        *(f"leaves out {value}" for value in left_out if not re.fullmatch(_NEVER_TESTED, value)),
        *(f"no longer takes in {value}" for value in lost),
        *(f"takes in only {value}" for value in only),
        *(f"adds {text}" for text in _found(tool.lax, after) - _found(tool.lax, before)),
        *(f"drops {text}" for text in dropped),
    }


def _part(tool: Tool, path: str, text: str) -> str:
    """What this file says to this tool."""
    name = PurePosixPath(path).name
    if name == "package.json":
        own = (value for key, value in parsed(text).items() if re.fullmatch(tool.section, key))
        text = "\n".join(json.dumps(value, indent=1) for value in own)
    elif name in _SHARED:
        heading = rf"\[+(tool[.:])?({tool.section})\b"
        text = "".join(part for part in re.split(r"(?m)^(?=\[)", text) if re.match(heading, part))
    elif not re.fullmatch(tool.files, name):
        return ""
    elif name.startswith("vite."):
        text = "".join(re.split(r"\btest *:", text, maxsplit=1)[1:])
    text = re.sub(r"(?m)(^|\s)(#|//).*", "", text)
    return re.sub(r"\b(coverage|deps|optimizeDeps)\W*\{([^{}]|\{[^{}]*\})*\}", "", text)


def _values(keys: str, text: str) -> set[str]:
    values = re.findall(rf"(?<![\w-])(?:{keys}){_VALUE}", text)
    words = (re.findall(r"""(?:\{[^{}\s]*\}|[^\s,"'`{}])+""", v.strip("[]")) for v in values)
    return {
        word.removeprefix("./") for each in words for word in each if re.search(r"[\w*.]", word)
    }


def _found(pattern: str, text: str) -> set[str]:
    return {" ".join(re.findall(r"[^\s\"',:=\\]+", found)) for found in re.findall(pattern, text)}
