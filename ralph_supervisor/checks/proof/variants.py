"""A change taken apart into code and tests, and put together again in other ways."""

import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import PurePosixPath

from ralph_supervisor.checks.proof.languages import belongs_to_tests
from ralph_supervisor.checks.proof.source import Source, emptied, named_ones_emptied
from ralph_supervisor.core.proof import Touched, Variant

_SUPPORT = re.compile(r"conftest|__init__|setup|config|mocharc|pytest\.")
_TEST_FILE = re.compile(r"(?i)(tests?|spec)\.\w+$")
_SETTINGS = re.compile(
    r"(^|/)(pyproject\.toml|setup\.cfg|tox\.ini|package\.json|Cargo\.toml|tsconfig.*\.json"
    r"|(vite|ava|playwright)\.config\.\w+)$"
)

Sides = tuple[str | None, str | None]  # before and after; None for no file


class Variants:
    def __init__(self, changes: Mapping[str, Sides], named_in_tests: str = "") -> None:
        """The text of a file that is not source may be left empty."""
        self._changes, self._named = changes, named_in_tests
        self._sources = {
            path: (Source(path, old or ""), Source(path, new or ""))
            for path, (old, new) in changes.items()
        }
        self._tests = {path for path in changes if belongs_to_tests(path)}
        self._code = changes.keys() - self._tests

    @cached_property
    def touched(self) -> Touched:
        edited: dict[str, tuple[str, ...]] = {}
        around, support, has_code, edits_earlier = [], False, False, False
        for path, (old, new) in self._sources.items():
            if path in self._code:
                (old_code, old_tests), (new_code, new_tests) = old.split(), new.split()
                has_code |= old_tests == new_tests or old_code.strip() != new_code.strip()
                if old_tests == new_tests:
                    continue
                old, new = Source(path, old_tests), Source(path, new_tests)
            was_there = self._changes[path][0] is not None
            if not (old.tests or new.tests):
                name = PurePosixPath(path).name
                is_unread = new.language.name and not new.language.test_kinds
                support |= bool(_SUPPORT.search(name) and new.text.strip())
                support |= was_there and not (is_unread and _TEST_FILE.search(name))
                around += [path] * was_there
            elif was_there and new.differs_around_the_tests(old):
                around.append(path)
            names = old.test_texts.keys() | new.test_texts.keys()
            edited[path] = tuple(n for n in names if old.test_texts.get(n) != new.test_texts.get(n))
            edits_earlier |= not old.test_texts.keys().isdisjoint(edited[path])
        gone = tuple(path for path in self._tests if self._changes[path][1] is None)
        return Touched(has_code, edited, tuple(around), support, gone, edits_earlier)

    def files(self, variant: Variant) -> dict[str, str | bool]:
        """Where it differs from the candidate: by a text, or with True as the file was before."""
        if variant == "old code":
            # New tests may need their new settings to be run at all.
            code = [path for path in self._code if not _SETTINGS.search(path)] or self._code
            return {path: self._mixed(path, 0) for path in code}
        if variant == "old tests":
            shared = {
                path: text for path in self._code if (text := self._mixed(path, 1)) is not True
            }
            return dict.fromkeys(self._tests, True) | shared
        return {} if variant == "candidate" else {**self._emptied(variant != "emptied")}

    def _mixed(self, path: str, code_from: int) -> str | bool:
        """The code of one side with the tests of the other."""
        parts = [side.split() for side in self._sources[path]]
        if parts[0][1] == parts[1][1] or self._changes[path][code_from] is None:
            return True
        return parts[code_from][0] + parts[1 - code_from][1]

    def _emptied(self, only_named: bool) -> dict[str, str]:
        code = [(path, *self._sources[path]) for path in self._code if self._changes[path][1]]
        moved = {f.text() for path in self._code for f in self._sources[path][0].functions.values()}
        texts = (
            new.text if path in self._tests else new.split()[1]
            for path, (_, new) in self._sources.items()
        )
        words = set(re.findall(r"\w+", " ".join([self._named, *texts])))
        found = {}
        for path, old, new in code:
            body, tests = new.split()
            new = Source(path, body) if tests else new
            text = (
                named_ones_emptied(new, old, words)
                if only_named
                else emptied(new, old, moved, words)
            )
            if text != body:
                found[path] = text + tests
        return found


def only_comments(changes: Mapping[str, Sides]) -> bool:
    for path, (old, new) in changes.items():
        before, after = Source(path, old or ""), Source(path, new or "")
        code = after.without_comments()
        if new is None or not after.language.name or before.without_comments() != code:
            return False
        if before.text.split() == after.text.split():
            return False  # an empty file, a mode or blank lines
    return True
