"""How tests and skip markers are written in Python, JavaScript and TypeScript, Go and Rust."""

import re

from msgspec import Struct

_NOT_OURS = r"(^|/)(node_modules|vendor|site-packages|testdata|_*fixtures?_*)/"
_QUOTED = r'(?<!\\)"(?:[^"\\\n]|\\.)*"'
_SINGLE_QUOTED = r"(?<!\\)'(?:[^'\\\n]|\\.)*'"
_SLASH_COMMENT = r"//(?!go:build| \+build)[^\n]*|/\*.*?(?:\*/|\Z)"
_JS_TEST = r'(?:(?<![\w.$])|(?<=\w\.)(?=test\(" *",))'  # alone, or a subtest such as t.test


class Language(Struct, frozen=True):
    """Regular expressions. The last three are for code whose comments and strings are blanked."""

    file: str
    comment: str
    string: str
    test: str  # ends where the test's name begins
    skip: str  # whatever the circumstances
    skip_if: str


_LANGUAGES = (
    Language(
        file=r"(^|/)(test[^/]*|[^/]*_tests?)\.py$",
        comment=r"#[^\n]*",
        string=rf'"""(?:[^\\]|\\.)*?(?:"""|\Z)|\'\'\'(?:[^\\]|\\.)*?(?:\'\'\'|\Z)'
        rf"|{_QUOTED}|{_SINGLE_QUOTED}",
        test=r"^[ \t]*(?:async )?def (?=test)",
        skip=r"(?:@|@unittest\.|\bmark\.)(?:skip|xfail|expectedFailure)\b(?!\((?!\s*(?:reason|\"|\))))"
        r"|skip[iI]f\(\s*True|skipUnless\(\s*False|__test__ *= *False",
        skip_if=r"(?:@[\w.]*|\bmark\.)(?:skip|xfail)\w*|\bpytest\.(?:skip|xfail|importorskip)\("
        r"|\.skipTest\(|\braise [\w.]*SkipTest",
    ),
    Language(
        file=r"((^|/)(tests?|__tests__|specs?)/.*|(^|[/._-])(tests?|spec)|(^|/)test-[^/]*)"
        r"\.[cm]?[jt]sx?$",
        comment=_SLASH_COMMENT,
        string=rf"{_QUOTED}|{_SINGLE_QUOTED}|`(?:[^`\\]|\\.)*`"
        r"|(?:(?<=[(,=:\[])|(?<=[,=:] ))/(?:[^/\\\n]|\\.)+/",
        test=rf"{_JS_TEST}[xf]?(?:it|test|specify)(?:\.(?!todo|describe|step|before|after|extend|use)"
        r"\w+)*(?:\(\s*(?=\")|(?<=each)(?=[(\"])|(?<=If)\()",
        skip=r"\b(?:it|test|describe|suite|context|specify)(?:\.\w+)?\.(?:skip|only|failing|fails)\b"
        r"|(?<![\w.])(?:x(?:it|test|describe|context)|f(?:it|describe))(?=\(\s*\"|\.each)"
        r"|[{,] *(?:skip|only|todo): *(?:true|\"[ \"]*) *} *, *(?:async|function|\(|\w+ *=>)",
        skip_if=r"\.(?:skipIf|runIf)\(|\b(?:this|t|ctx|context)\.(?:skip|todo)\("
        r"|\" *, *{ *skip:",
    ),
    Language(
        file=r"(^|/)[^/_.][^/]*_test\.go$",
        comment=_SLASH_COMMENT,
        string=rf"{_QUOTED}|{_SINGLE_QUOTED}|`[^`]*`",
        test=r"^func (?:\([^()\n]*\) )?(?=(?:Test|Example|Fuzz)(?![a-z]|Main\b))",
        skip=r"^\t\w+\.Skip(?:f|Now)?\(|^//go:build ignore",
        skip_if=r"\b(?:t|b|f|tb|T\(\))\.Skip(?:f|Now)?\(|^//(?:go:| \+)build ",
    ),
    Language(
        file=r"\.rs$",
        comment=_SLASH_COMMENT,
        string=r'\br(?P<hashes>#*)".*?(?:"(?P=hashes)|\Z)|(?<!\\)"(?:[^"\\]|\\.)*"'
        r"|'(?:[^'\\]|\\.)'",
        test=r"#\[(?:\w+::)*(?:test|rstest|test_case)\b[^\]]*\](?:\s*#\[[^\]]*\]){0,20}"
        r"\s*(?:pub )?(?:async )?fn ",
        skip=r"#\[ignore\b|#!?\[cfg\((?:any\(\)|false|FALSE)\)",
        skip_if=r"#\[cfg_attr\([^\]]*\bignore\b|#\[should_panic",
    ),
)


def language_of_tests(path: str) -> Language | None:
    """None for a file in which no test runner would look."""
    if re.search(_NOT_OURS, path):
        return None
    return next((language for language in _LANGUAGES if re.search(language.file, path)), None)
