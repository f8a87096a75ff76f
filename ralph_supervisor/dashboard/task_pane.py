"""One task: its record, what it asks, its checks' output and its diff."""

import asyncio
from collections.abc import Iterator
from typing import assert_never

from textual import work
from textual.content import Content

from ralph_supervisor.dashboard.looks import line, toned
from ralph_supervisor.dashboard.scroller import Passage, Prose
from ralph_supervisor.errors import RalphError
from ralph_supervisor.plans.model import Task
from ralph_supervisor.project import Project
from ralph_supervisor.views.document import Block, Facts, Heading, Paragraph, Verbatim
from ralph_supervisor.views.task_details import Details, details_of

_BLANK = Passage(Content())
_DIFF_TONES = {"+": "good", "-": "bad", "@": "quiet"}
_SETTLE_SECONDS = 0.05  # so that running down the plan does not start git for every task


class TaskPane(Prose):
    BORDER_TITLE = "Task"

    def __init__(self, project: Project, task: Task | None = None) -> None:
        super().__init__()
        self._project, self._shown = project, task
        self._details = Details([])

    def show(self, task: Task | None) -> None:
        if (task and task.key) != (self._shown and self._shown.key):
            self.scroll_home(animate=False)
        self._shown = task
        if self.size.width:
            self._load()

    def on_show(self) -> None:
        self.show(self._shown)

    def passages(self) -> Iterator[Passage]:
        for block in self._details.blocks:
            yield from _passages(block)
            yield _BLANK
        if self._details.diff:
            yield from _passages(Heading(2, "Diff"))
            yield from _diff(self._details.diff)

    @work(exclusive=True)
    async def _load(self) -> None:
        await asyncio.sleep(_SETTLE_SECONDS)
        details = Details([Paragraph("The plan has no task to show.")])
        try:
            if self._shown:
                details = await asyncio.to_thread(details_of, self._project, self._shown)
        except (RalphError, OSError) as error:
            details = Details([Paragraph(str(error))])
        if details != self._details:
            self._details = details
            self.rewrap()


def _passages(block: Block) -> Iterator[Passage]:
    match block:
        case Heading(level, text):
            yield Passage(line(text, "strong", "busy" if level > 1 else ""))
        case Paragraph(text):
            yield Passage(toned(text, "quiet"))
        case Facts(facts):
            for label, text, code in facts:
                body = Content(" ").join(filter(None, (toned(text), toned(code, "busy"))))
                yield Passage(body, toned(f"{label:<11}", "quiet"))
        case Verbatim(text):
            yield Passage(toned(text.strip("\n")), toned("│ ", "faint"), ruled=True)
        case _:
            assert_never(block)


def _diff(diff: str) -> Iterator[Passage]:
    """Each file under its name, without the lines that only `git apply` needs."""
    in_header = False
    for row in diff.split("\n"):
        in_header = row.startswith("diff ") or (in_header and not row.startswith("@@"))
        if row.startswith("diff "):
            yield from (_BLANK, Passage(toned(row.rpartition(" b/")[2], "strong")))
        elif not in_header:
            yield Passage(toned(row, _DIFF_TONES.get(row[:1], "")))
        elif not row.startswith(("index ", "--- ", "+++ ")):
            yield Passage(toned(row, "quiet"))
