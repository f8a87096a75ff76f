"""A plan on disk."""

from collections.abc import Iterable
from pathlib import Path

from ralph_supervisor.files import read_text, write_text
from ralph_supervisor.plans.format import PlanFormat
from ralph_supervisor.plans.model import Plan


class PlanFile(PlanFormat):
    def __init__(self, path: Path, optional_sections: Iterable[str]) -> None:
        super().__init__(str(path), optional_sections)
        self.path = path
        self._linked_to = path.resolve()

    def read(self, previous: Plan | None = None) -> Plan:
        return self.parse(read_text(self.path), previous)

    def write(self, plan: Plan) -> None:
        """Through the user's own symbolic link, but through none that has appeared since."""
        target = self.path.resolve()
        write_text(target if target == self._linked_to else self.path, plan.text)
