"""States of the project's tree, and the differences between them."""

from msgspec import Struct


class Snapshot(Struct, frozen=True):
    tree: str  # the project's files, committed or not
    work: str  # a digest of the same without the plan, the notes and what the checks write
    head: str | None
    branch: str | None


class Span(Struct, frozen=True, omit_defaults=True):
    """What one call did to the tree."""

    before: Snapshot
    after: Snapshot


class FileStat(Struct, frozen=True):
    path: str
    added: int
    removed: int


class SetAside(Struct, frozen=True):
    branch: str
    paths: tuple[str, ...]
