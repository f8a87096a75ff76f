"""What proof has to know of each language: its functions, its tests, and how to return nothing."""

import re
from collections.abc import Callable
from pathlib import PurePosixPath

from msgspec import Struct

_TEST_PATH = re.compile(
    r"""(^|/)(tests?|Tests?|__tests__|specs?|testing|testdata|e2e|__snapshots__|__mocks__|\w+\.Tests?)/
    | (^|/)(conftest\.py|tests?\.\w+|test[_-][^/]*)$ | [._-](tests?|spec)\.\w+$ | [a-z]Tests?\.\w+$
    | (^|/)(\.?pytest\.(ini|toml)|(jest|vitest)\.(config|setup)\.\w+|\.mocharc(\.\w+)?)$""",
    re.VERBOSE,
)
_RUST_DEFAULT = (
    r"[iu](8|16|32|64|128|size)|f32|f64|bool|char|String|&('\w+ )?str|\(\)"
    r"|(Vec|Option|\w+(Map|Set))<.*>"
)


class Language(Struct, frozen=True):
    """Kinds and fields are those of its tree-sitter grammar."""

    name: str
    functions: tuple[str, ...] = ()
    owners: tuple[str, ...] = ()  # what a method's name is qualified by
    test: str = "(?!)"  # the start of a test's text; its first group is the name
    test_kinds: tuple[str, ...] = ()
    result: str = "return_type"
    # From the types that a function returns, a statement that returns nothing; "" if none can.
    nothing: Callable[[list[str]], str] = lambda _: ""


def _go_nothing(types: list[str]) -> str:
    return f"if true {{ return {', '.join(f'*new({each})' for each in types)} }};"


def _rust_nothing(types: list[str]) -> str:
    kind, value = types[0] if types else "()", "Default::default()"
    if inner := re.fullmatch(r"(?:\w+::)*Result<((?:[^,<>]|<.*>)+)(,.*)?>", kind):
        kind, value = inner[1], f"Ok({value})"
    return f"if true {{ return {value}; }}" if re.fullmatch(_RUST_DEFAULT, kind) else ""


def _script(name: str, nothing: str) -> Language:
    return Language(
        name,
        (
            "function_declaration",
            "generator_function_declaration",
            "function_expression",
            "arrow_function",
            "method_definition",
        ),
        ("class_declaration",),
        r"""[xf]?(?:it|test|specify)(?:\.\w+)*\(\s*["'`](.*?)["'`]\s*,""",
        ("expression_statement",),
        nothing=lambda _: nothing,
    )


PYTHON = Language(
    "python",
    ("function_definition",),
    ("class_definition",),
    r"(?:async )?def (test\w*)",
    ("decorated_definition", "function_definition"),
    nothing=lambda _: "return",
)
GO = Language(
    "go",
    ("function_declaration", "method_declaration"),
    test=r"func (?:\([^()]*\) )?((?:Test|Example|Fuzz)(?!Main\b)\w*)",
    test_kinds=("function_declaration", "method_declaration"),
    result="result",
    nothing=_go_nothing,
)
RUST = Language(
    "rust",
    ("function_item",),
    ("impl_item", "mod_item"),
    r"(?:pub )?(?:async )?fn (\w+)",  # after an attribute that makes it one
    ("function_item",),
    nothing=_rust_nothing,
)
_TYPED = "if (Date) return undefined as any;"
_BY_SUFFIX = {
    suffix: language
    for suffixes, language in {
        "py": PYTHON,
        "go": GO,
        "rs": RUST,
        "js jsx mjs cjs": _script("javascript", "if (Date) return undefined;"),
        "ts mts cts": _script("typescript", _TYPED),
        "tsx": _script("tsx", _TYPED),
        # Of these, only the comments are read.
        "c h": Language("c"),
        "cc cpp hpp": Language("cpp"),
        "cs": Language("csharp"),
        "ex exs": Language("elixir"),
        "java": Language("java"),
        "kt": Language("kotlin"),
        "php": Language("php"),
        "rb": Language("ruby"),
        "sh": Language("bash"),
        "swift": Language("swift"),
        "yml yaml": Language("yaml"),
    }.items()
    for suffix in suffixes.split()
}


def language_of(path: str) -> Language | None:
    return _BY_SUFFIX.get(PurePosixPath(path).suffix[1:])


def belongs_to_tests(path: str) -> bool:
    """Tests, and their helpers, data and settings."""
    return _TEST_PATH.search(path) is not None
