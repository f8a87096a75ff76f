"""The plan and the prompt of one tree: read afresh, edited, and put back when they vanish."""

import shutil
from collections.abc import Collection
from pathlib import Path

from ralph_supervisor.errors import RalphError
from ralph_supervisor.files import read_text, write_text
from ralph_supervisor.plans.file import PlanFile
from ralph_supervisor.plans.model import Mark, Plan
from ralph_supervisor.plans.queries import with_descendants
from ralph_supervisor.project import Layout
from ralph_supervisor.settings.table import Settings
from ralph_supervisor.store.records import InFlight

NO_PLAN = Plan("checklist", "", ())


class Papers:
    def __init__(self, layout: Layout, settings: Settings, plan: Plan, prompt: str) -> None:
        self.layout, self.plan, self.prompt = layout, plan, prompt
        self.written = 0.0  # when Ralph last wrote the plan, by the file's own clock
        self.file = PlanFile(layout.plan, settings.optional_sections)

    @classmethod
    def read(cls, layout: Layout, settings: Settings, previous: Plan | None = None) -> "Papers":
        """At the start, when a file that cannot be read is the user's to fix."""
        papers = cls(layout, settings, NO_PLAN, read_text(layout.prompt) if layout.prompt else "")
        if layout.plan.exists():
            papers.plan = papers.file.read(previous)
        return papers

    def reread(self, keep_broken_in: Path) -> list[str]:
        """Returns a sentence for each file that had to be put back."""
        sentences = []
        try:
            if (text := read_text(self.layout.plan)) != self.plan.text:
                self.plan = self.file.parse(text, self.plan)
        except RalphError as error:
            if self.plan.text:
                sentences.append(_put_back(self.layout.plan, self.plan.text, error, keep_broken_in))
        if path := self.layout.prompt:
            try:
                self.prompt = read_text(path)
            except RalphError as error:
                sentences.append(_put_back(path, self.prompt, error, keep_broken_in))
        return sentences

    def edited_after(self, flight: InFlight | None) -> bool:
        """Whether the user has had the plan since that interrupted call."""
        if not (flight and flight.ended and self.layout.plan.exists()):
            return False
        return self.layout.plan.stat().st_mtime > max(flight.ended, flight.plan_written)

    def mark(self, keys: Collection[str], mark: Mark) -> None:
        present = {task.key for task in self.plan.tasks if task.mark != mark} & {*keys}
        if present:
            self.replace(self.file.with_marks(self.plan, present, mark))

    def untick(self, keys: Collection[str]) -> None:
        """With the ticked boxes under them."""
        done = (task.key for task in with_descendants(self.plan, keys) if task.mark == Mark.DONE)
        self.mark({*keys, *done}, Mark.OPEN)

    def replace(self, plan: Plan) -> None:
        if plan.text != self.plan.text:
            self.file.write(plan)
            self.written = self.layout.plan.stat().st_mtime
        self.plan = plan


def _put_back(path: Path, text: str, error: RalphError, keep_broken_in: Path) -> str:
    if not path.exists():
        write_text(path, text)
        return f"{path.name} was deleted; Ralph put it back."
    keep_broken_in.mkdir(parents=True, exist_ok=True)
    copy = keep_broken_in / f"unreadable_{path.stat().st_mtime_ns}_{path.name}"
    shutil.move(path.resolve(), copy)
    write_text(path, text)
    return f"{path.name} became unreadable; Ralph put it back and kept {copy}. ({error})"
