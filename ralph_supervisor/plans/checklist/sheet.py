"""A checklist's lines with the keys of their tasks, so that edits keep the keys."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from ralph_supervisor.plans.checklist.outline import Outline
from ralph_supervisor.plans.model import Draft, Plan
from ralph_supervisor.text import BOM


class Line(Struct, frozen=True):
    text: str  # without its line end
    end: str = ""  # empty for the one that is usual in the file
    key: str | None = None  # of the box that starts here
    owner: str | None = None  # the key of the innermost box that it belongs to


class Sheet:
    def __init__(self, plan: Plan, outline: Outline) -> None:
        self.tasks = {task.key: task for task in plan.tasks}
        self.boxes = dict(zip(self.tasks, outline.boxes, strict=True))
        self.headings = outline.headings
        self._bom = BOM if plan.text.startswith(BOM) else ""
        keys = {box.line: key for key, box in self.boxes.items()}
        owners = {n: key for key, box in self.boxes.items() for n in range(box.line, box.end)}
        self.lines = []
        for number, line in enumerate(outline.lines):
            text = line.rstrip("\r\n")
            end, text = line[len(text) :], text.removeprefix("" if number else BOM)
            self.lines.append(Line(text, end, keys.get(number), owners.get(number)))

    def with_lines(self, inserted: Mapping[int, Iterable[Line]]) -> Draft:
        """With those `inserted` before each line number."""
        newline = next((line.end for line in self.lines if line.end), "\n")
        rows: list[tuple[Line, str]] = []
        for number in range(len(self.lines) + 1):
            rows += ((line, newline) for line in inserted.get(number, ()))
            if number < len(self.lines):
                rows.append((self.lines[number], self.lines[number].end or newline))
        text = "".join(line.text + end for line, end in rows)
        if self.lines and not self.lines[-1].end:
            text = text.removesuffix(newline)
        keys = {number: line.key for number, (line, _) in enumerate(rows) if line.key}
        return Draft(self._bom + text, keys)
