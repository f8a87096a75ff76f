"""The agent's copy of the plan: written before a call, and read after it."""

import re
from contextlib import suppress
from pathlib import Path

import msgspec

from ralph_supervisor.errors import RalphError
from ralph_supervisor.files import read_text, write_text
from ralph_supervisor.git.checkout import Checkout
from ralph_supervisor.git.disk import blocker, keep_copies
from ralph_supervisor.git.in_place import InPlace
from ralph_supervisor.git.paths import shown, unshown
from ralph_supervisor.plans.format import PlanFormat
from ralph_supervisor.plans.model import Mark
from ralph_supervisor.plans.queries import newly_ticked

_MOST_SUSPECTS = 20


class Handed(msgspec.Struct, frozen=True):
    """Kept beside the checkout, so that the next start can judge a call that a dead run made."""

    call: int
    path: str
    text: str
    original: str | None  # in place, what goes back afterwards
    unseen: list[str]
    left: str | None = None  # in place, the agent's text, once `original` may be back


def hand_out(checkout: Checkout, call: int, plan_file: str, text: str) -> Handed:
    kinds = checkout.trees.kinds
    path, in_place = kinds.place_of_plan(plan_file), isinstance(checkout, InPlace)
    kinds.plans.add(path)
    original = read(checkout, path) if in_place else None
    handed = Handed(call, shown(path), text, original, [*map(shown, checkout.folder.unseen)])
    for other in () if in_place else kinds.plans - {path}:
        _write(checkout, other, None)
    if not in_place:  # there, the user's text must be on record before it is replaced
        _write(checkout, path, text or None)
    write_text(_file(checkout), msgspec.json.encode(handed).decode())
    if in_place and text and text != original:
        _write(checkout, path, text)
    return handed


def handed_out(checkout: Checkout, call: int) -> Handed | None:
    """None if the call never began, or its checkout is gone."""
    with suppress(OSError, msgspec.DecodeError):
        handed = msgspec.json.decode(_file(checkout).read_bytes(), type=Handed)
        if handed.call == call and checkout.top.exists():
            checkout.trees.kinds.plans.add(unshown(handed.path))
            checkout.folder.unseen.update(map(unshown, handed.unseen))
            return handed
    return None


def take_back(
    checkout: Checkout, handed: Handed, base: str, tree: str
) -> tuple[str, str | None, str]:
    """The tree without a plan that was moved, the plan's text, and where it went."""
    trees, path = checkout.trees, unshown(handed.path)
    if (checkout.top / path).exists() or not handed.text:
        return tree, handed.left or read(checkout, path), ""
    added = [
        p
        for p, (old, _) in trees.diff(base, tree).items()
        if not old and Path(p).suffix == Path(path).suffix
    ]
    for new in sorted(added, key=lambda each: Path(each).name != Path(path).name)[:_MOST_SUSPECTS]:
        text, lines = read(checkout, new), _lines(handed.text)
        if text and new.isprintable() and 2 * len(lines & _lines(text)) > len(lines):
            tree = checkout.settle(trees.edit(tree, {new: None}))
            trees.kinds.plans.add(new)
            return tree, text, trees.kinds.name(new)
    return tree, None, ""


def put_back(checkout: InPlace, handed: Handed, syntax: PlanFormat, until: float | None) -> None:
    """In place, the copy is the user's file. If they have had it since, only ticks are undone."""
    path = unshown(handed.path)
    text, wanted = read(checkout, path), handed.original
    record = msgspec.structs.replace(handed, left=handed.left or text)
    write_text(_file(checkout), msgspec.json.encode(record).decode())
    if text and until and (checkout.top / path).stat().st_mtime > until:
        with suppress(RalphError):
            before = syntax.parse(handed.original or "")
            plan = syntax.parse(text, before)
            text = syntax.with_marks(
                plan, [t.key for t in newly_ticked(before, plan)], Mark.OPEN
            ).text
        _write(checkout, path, text)
    elif text != wanted or text is None:
        if _lines(text or "") != _lines(handed.text):
            keep_copies(checkout.top, [path], checkout.copies)
        _write(checkout, path, wanted)


def _lines(text: str) -> set[str]:
    return {re.sub(r"\[[ xX]\]|true|false", "", line).strip() for line in text.splitlines()} - {""}


def read(checkout: Checkout, path: str) -> str | None:
    """Ralph is not confined, so it follows no link that the agent has made."""
    file = checkout.top / path
    with suppress(RalphError):
        return read_text(file) if file.is_file() and file.resolve() == file else None
    return None


def _write(checkout: Checkout, path: str, text: str | None) -> None:
    file = checkout.top / path
    if blocker(checkout.top, path) or (file.is_dir() and not file.is_symlink()):
        return
    if text is None:
        file.unlink(missing_ok=True)
    else:
        write_text(file, text)


def _file(checkout: Checkout) -> Path:
    return checkout.private / "call.json"
