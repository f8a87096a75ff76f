"""The functions, tests and comments in a source file. Broken code reads too."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from functools import cached_property

from ast_grep_py import SgNode, SgRoot

from ralph_supervisor.checks.proof.languages import PYTHON, RUST, Language, language_of

_LARGEST = 2_000_000  # characters; more is generated
_MEANINGFUL = ("#!", "//go:", "/**", "///", "//!")  # directives and documentation
_RUST_TEST = re.compile(r"#\[(\w+::)*(test|rstest|test_case)\b")
_RUST_TEST_ONLY = re.compile(rf"#\[cfg\((all\()?test\b|{_RUST_TEST.pattern}")
_NO_EFFECT = re.compile(r"(import|from|use|class|describe|mod)\b|.*\brequire\(|(?!\d)[\w ,]*\W*$")

Span = tuple[int, int]


class Source:
    def __init__(self, path: str, text: str) -> None:
        self.text = text
        self.language = (len(text) <= _LARGEST and language_of(path)) or Language("")
        self._tree = SgRoot(text, self.language.name) if self.language.name else None

    def without_comments(self) -> list[str]:
        comments = self._find(rule={"any": [{"kind": kind} for kind in self._comment_kinds()]})
        code = self.edited((_span(c), "") for c in comments if not c.text().startswith(_MEANINGFUL))
        return [line.rstrip() for line in code.splitlines() if line.strip()]

    @cached_property
    def tests(self) -> list[tuple[str, Span]]:
        """The outermost ones, each by its name."""
        found: list[tuple[str, Span]] = []
        for node in self._of_kinds(self.language.test_kinds):
            named = re.match(self.language.test, (node.field("definition") or node).text())
            start, end = _with_attributes(node)
            is_test = self.language is not RUST or _RUST_TEST.search(
                self.text, start, _span(node)[0]
            )
            if named and is_test and not (found and start < found[-1][1][1]):
                found.append((named[1], (start, end)))
        return found

    @cached_property
    def test_texts(self) -> dict[str, list[str]]:
        texts: dict[str, list[str]] = {}
        for name, (start, end) in self.tests:
            texts.setdefault(name, []).append(self.text[start:end])
        return texts

    def differs_around_the_tests(self, old: "Source") -> bool:
        """In a way that can change how an earlier test goes. More imports or suites cannot."""
        was, now = old._outside_the_tests(), self._outside_the_tests()
        words = [Counter(re.findall(r"\w+", " ".join(lines))) for lines in (was, now)]
        effects = [[line for line in lines if not _NO_EFFECT.match(line)] for lines in (was, now)]
        return bool(words[0] - words[1]) or effects[0] != effects[1]

    def _outside_the_tests(self) -> list[str]:
        lines = map(str.strip, self.edited((span, "") for _, span in self.tests).splitlines())
        return [line for line in lines if line[:2] not in ("# ", "//")]

    def split(self) -> tuple[str, str]:
        """The code and the tests, where they share a file."""
        items = self._tree.root().children() if self._tree and self.language is RUST else []
        spans = [
            span
            for node in items
            if node.kind() != "attribute_item"
            if _RUST_TEST_ONLY.search(
                self.text, (span := _with_attributes(node))[0], _span(node)[0]
            )
        ]
        tests = "".join(f"\n{self.text[start:end]}\n" for start, end in spans)
        return self.edited((span, "") for span in spans), tests

    @cached_property
    def functions(self) -> dict[str, SgNode]:
        """The outermost ones, each by its name with those of its owners."""
        found, end = dict[str, SgNode](), 0
        for node in self._of_kinds(self.language.functions):
            if (name := _name(node)) and node.field("body") and _span(node)[0] >= end:
                owners = (each for each in node.ancestors() if each.kind() in self.language.owners)
                labels = [
                    node.field("receiver"),
                    *(o.field("name") or o.field("type") for o in owners),
                ]
                key = " ".join([*(each.text() for each in labels if each), name])
                while key in found:
                    key = f"another {key}"
                found[key], end = node, _span(node)[1]
        return found

    def constants(self) -> dict[str, Span]:
        """Where the values of a Python module's and its classes' names are."""
        nodes = self._of_kinds(("assignment",) if self.language is PYTHON else ())
        outside = (node for node in nodes if not node.inside(kind="function_definition"))
        pairs = ((node.field("left"), node.field("right")) for node in outside)
        return {left.text(): _span(right) for left, right in pairs if left and right}

    def returning_nothing(self, function: SgNode) -> Iterator[tuple[Span, str]]:
        """The old body stays below the return, or its imports and variables would be unused."""
        body, name = function.field("body"), _name(function)
        nothing = self.language.nothing(_types(function.field(self.language.result)))
        # Python itself objects when most special methods return nothing.
        if (
            not (body and nothing)
            or name == "constructor"
            or re.fullmatch("__(?!init|call).*__", name)
        ):
            return
        start = _span(body)[0]
        if self.language is PYTHON:
            before = self.text[self.text.rfind("\n", 0, start) + 1 : start]
            yield (start, start), f"{nothing}; " if before.strip() else f"{nothing}\n{before}"
        elif body.text().startswith("{"):
            yield (start + 1, start + 1), f" {nothing}"
        else:
            yield _span(body), f"{{ {nothing} }}"

    def edited(self, edits: Iterable[tuple[Span, str]]) -> str:
        parts, done = [], 0
        for (start, end), text in sorted(edits):
            if start >= done:
                parts += [self.text[done:start], text]
                done = end
        return "".join([*parts, self.text[done:]])

    def _comment_kinds(self) -> tuple[str, ...]:
        if self.language.name in ("rust", "java"):
            return "line_comment", "block_comment"
        return ("line_comment",) if self.language.name == "kotlin" else ("comment",)

    def _of_kinds(self, kinds: tuple[str, ...]) -> list[SgNode]:
        return self._find(rule={"any": [{"kind": kind} for kind in kinds]}) if kinds else []

    def _find(self, rule: dict[str, list[dict[str, str]]]) -> list[SgNode]:
        return self._tree.root().find_all({"rule": rule}) if self._tree else []  # type: ignore[call-overload]


def emptied(new: Source, old: Source, moved: Container[str], named: Container[str]) -> str:
    """What has changed is as it was. New functions, and new constants in `named`, are nothing."""
    edits: list[tuple[Span, str]] = []
    for key, function in new.functions.items():
        body, earlier = function.field("body"), old.functions.get(key)
        if body and (old_body := earlier and earlier.field("body")):
            edits.append((_span(body), old_body.text()))
        elif function.text() not in moved:
            edits += new.returning_nothing(function)
    known = old.constants()
    for name, span in new.constants().items():
        if name in known or name in named:
            edits.append((span, old.text[slice(*known[name])] if name in known else "None"))
    return new.edited(edits)


def named_ones_emptied(new: Source, old: Source, named: Container[str]) -> str:
    """For when the rest cannot be as it was and still load: these return nothing, if changed."""
    same = {function.text() for function in old.functions.values()}
    changed = (f for f in new.functions.values() if _name(f) in named and f.text() not in same)
    return new.edited(edit for function in changed for edit in new.returning_nothing(function))


def _name(function: SgNode) -> str:
    """Also of a function that is only assigned to a name."""
    holder = function.parent()
    names = [
        function.field("name"),
        *(holder and holder.field(each) for each in ("name", "key", "left")),
    ]
    is_default = holder and holder.kind() == "export_statement"
    return next(
        (each.text().rpartition(".")[2] for each in names if each), "default" if is_default else ""
    )


def _types(result: SgNode | None) -> list[str]:
    if result is None or result.kind() != "parameter_list":
        return [result.text()] if result else []
    declared = (each for each in result.children() if each.kind() == "parameter_declaration")
    return [
        kind.text()
        for each in declared
        if (kind := each.field("type"))
        for _ in each.field_children("name") or [each]
    ]


def _span(node: SgNode) -> Span:
    return node.range().start.index, node.range().end.index


def _with_attributes(node: SgNode) -> Span:
    first = node
    while (earlier := first.prev()) and earlier.kind() == "attribute_item":
        first = earlier
    return _span(first)[0], _span(node)[1]
