"""States of the project's tree, and the differences between them."""

from datetime import datetime

from msgspec import Struct


class Snapshot(Struct, frozen=True):
    tree: str  # the project's files, committed or not
    work: str  # a digest of the same without the plan, the notes and what the checks write
    head: str | None
    branch: str | None
    committed: str = ""  # the project's tree in `head`
    staged: str = ""  # the project's tree in the index
    backdrop: str = ""  # a blob that holds a Backdrop
    modules: "tuple[tuple[str, Snapshot], ...]" = ()  # each submodule that is checked out

    @property
    def state(self) -> str:
        """`work`, with that of the submodules."""
        return "".join([self.work, *(module.state for _, module in self.modules)])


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
    attempt: str = ""  # the commit at the tip of the branch
    left: str = ""  # the project's tree once the attempt was undone
    modules: "tuple[tuple[str, SetAside], ...]" = ()  # what was set aside inside submodules


class Checkpoint(Struct, frozen=True):
    number: int
    title: str
    at: datetime
    commit: str
    branch: str | None
    committed: str  # the part of it that was committed, as a tree
    own_files: tuple[str, ...]  # the plan, the prompt and the notes, relative to the project


class Rebased(Struct, frozen=True):
    span: Span  # from the state of the home tree to that with the task's changes
    conflicts: tuple[str, ...]  # left as the home tree has them
    attempt: str  # a commit of the work before merging
    moved: bool  # whether the home tree's work had changed since the task began
