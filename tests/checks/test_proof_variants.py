"""Taking a change apart, without running anything."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_supervisor.checks.proof.variants import Variants, only_comments

RUST = """pub fn cups(n: u32) -> u32 { n * 240 }

#[cfg(test)]
mod tests {
    #[test]
    fn pours() { assert_eq!(super::cups(1), 240); }
}
"""
SUITE = """from pantry import cups

CASES = [
    240,
]

@slow
class TestCups:
    def test_one(self):
        assert cups(1) == 240

    @mark
    def test_two(self):
        assert cups(2) == 480
"""


def emptied(path, old, new, named=""):
    return Variants({path: (old, new)}, named).files("emptied").get(path, new)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_accents_emoji_and_line_ends_do_not_move_an_edit(start, end):
    old = start + '# crème 🍮\ndef size():\n    return "é🍮"\n'.replace("\n", end)
    new = old.replace('"é🍮"', '"🍮"') + "def pour():\n    return 240\n".replace("\n", end)
    names = {}
    exec(emptied("cups.py", old, new).encode(), names)
    assert (names["size"](), names["pour"]()) == ("é🍮", None)


def test_changed_constants_are_as_they_were_and_new_ones_that_a_test_names_are_nothing():
    text = emptied("cups.py", "A = 1\n", "A = 2\nB = 3\nC = 4\n", named="B")
    assert text == "A = 1\nB = None\nC = 4\n"


def test_a_function_that_only_moves_is_not_emptied():
    text = "def cups():\n    return 240\n"
    assert Variants({"a.py": (text, ""), "b.py": (None, text)}).files("emptied") == {}


@pytest.mark.parametrize(
    ("path", "new", "inserted"),
    [
        ("a.py", "def f(): return 1", "def f(): return; return 1"),
        ("a.js", "const f = (x) => x + 1;", "(x) => { if (Date) return undefined; }"),
        ("a.ts", "class A { f(): number { return 1; } }", "return undefined as any;"),
        ("a.go", "package a\nfunc F() (a, b int, e error) {}", "*new(int), *new(int), *new(error)"),
        ("a.rs", "fn f() -> io::Result<Vec<u8>> { g() }", "return Ok(Default::default());"),
    ],
)
def test_a_new_function_returns_nothing(path, new, inserted):
    assert inserted in emptied(path, None, new)


def test_a_rust_function_whose_type_may_have_no_default_is_left_alone():
    assert emptied("a.rs", None, "fn f() -> Jug { Jug }") == "fn f() -> Jug { Jug }"


def test_rusts_code_and_tests_are_mixed_within_their_file():
    variants = Variants({"src/lib.rs": (RUST, RUST.replace("240", "250"))})
    old_code, old_tests = (variants.files(v)["src/lib.rs"] for v in ("old code", "old tests"))
    assert "n * 240" in old_code and "(1), 250" in old_code
    assert "n * 250" in old_tests and "(1), 240" in old_tests
    assert variants.touched.code and variants.touched.tests == {"src/lib.rs": ("pours",)}
    assert not Variants({"src/lib.rs": (RUST, RUST.replace("1), 240", "0), 0"))}).touched.code


@pytest.mark.parametrize(
    ("old", "new", "edited", "is_around"),
    [
        ("480", "500", ("test_two",), False),
        ("@mark", "@skip", ("test_two",), False),
        ("import cups", "import cups, oven", (), False),
        ("from pantry", "from fakes", (), True),
        ("    240,", "    250,", (), True),
        ("@slow", "@skip", (), True),
    ],
)
def test_an_edit_is_in_a_test_or_around_it(old, new, edited, is_around):
    touched = Variants({"test_a.py": (SUITE, SUITE.replace(old, new))}).touched
    assert (touched.tests["test_a.py"], bool(touched.around)) == (edited, is_around)


@pytest.mark.parametrize("path", ["tests/test_data.json", "tests/testlib.py", "spec/jugs.rb"])
def test_data_and_helpers_may_affect_any_test(path):
    assert Variants({path: ("1", "2")}).touched.support


@pytest.mark.parametrize(
    ("path", "code", "comment"),
    [
        *((f"a.{end}", 'a = "#é"', "# TODO é") for end in ("py", "rb", "sh", "ex", "yml")),
        *((f"a.{end}", "f();", "/* TODO */") for end in ("js", "tsx", "c", "cpp", "cs", "php")),
        *((f"a.{end}", "f();", "// TODO") for end in ("ts", "go", "rs", "java", "kt", "swift")),
    ],
)
def test_comments_alone_are_no_change(path, code, comment):
    old = "<?php\n" * path.endswith("php") + f"{code}\r\n"
    assert only_comments({path: (old, f"{old}{comment}\r\n")})
    assert not only_comments({path: (old, f"{old}{comment}\r\n{code}\r\n")})


def test_documents_a_first_line_and_an_empty_file_are_changes():
    assert not only_comments({"README.md": ("", "# Cups\n")})
    assert not only_comments({"a.sh": ("ls\n", "#!/bin/sh\nls\n")})
    assert not only_comments({"a.rs": ("fn f() {}", "/// Pours.\nfn f() {}")})
    assert not only_comments({"__init__.py": (None, "")})


@given(st.text(), st.integers(0, len(SUITE)), st.sampled_from(["py", "ts", "go", "rs"]))
def test_broken_source_reads_too(noise, at, end):
    text = RUST if end == "rs" else SUITE
    sides = (text, text[:at] + noise + text[at:])
    variants = Variants({f"a.{end}": sides, f"a_test.{end}": sides})
    assert variants.touched.code or end == "rs"
    for variant in ("old code", "old tests", "emptied", "named ones emptied"):
        variants.files(variant)
