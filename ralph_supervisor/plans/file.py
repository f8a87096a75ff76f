"""A plan on disk, of either kind. Edits are pure: they give a plan, which `write` saves."""

from collections.abc import Collection, Iterable
from functools import lru_cache
from pathlib import Path

from ralph_supervisor.errors import RalphError
from ralph_supervisor.files import read_text, write_text
from ralph_supervisor.plans import queries
from ralph_supervisor.plans.checklist import boxes, merge
from ralph_supervisor.plans.checklist.outline import DEEPEST, heading_name, outline_of
from ralph_supervisor.plans.checklist.restore import put_back, put_on_top
from ralph_supervisor.plans.checklist.sheet import Sheet
from ralph_supervisor.plans.keys import following, with_keys
from ralph_supervisor.plans.model import Draft, Mark, Plan, holds_stories
from ralph_supervisor.plans.prd import stories, story_edits


class PlanFile:
    def __init__(self, path: Path, optional_sections: Iterable[str]) -> None:
        self.path = path
        self._linked_to = path.resolve()
        self._optional = frozenset(map(heading_name, optional_sections))

    def read(self, previous: Plan | None = None) -> Plan:
        """With `previous`, tasks keep their keys through rewording, moving and splitting."""
        return self.parse(read_text(self.path), previous)

    def parse(self, text: str, previous: Plan | None = None) -> Plan:
        plan = _parsed(text, self.path, self._optional)
        if previous and (previous.kind, previous.text) == (plan.kind, text):
            return _keyed_like(plan, previous)
        return following(plan, previous) if previous else with_keys(plan, {})

    def write(self, plan: Plan) -> None:
        """Through the user's own symbolic link, but through none that has appeared since."""
        target = self.path.resolve()
        write_text(target if target == self._linked_to else self.path, plan.text)

    def with_marks(self, plan: Plan, keys: Iterable[str], mark: Mark) -> Plan:
        """Only the marks change. A story cannot be cancelled, so it is blocked instead."""
        if not (chosen := set(keys)):
            return plan
        if plan.kind == "prd":
            text = story_edits.with_marks(plan, chosen, mark)
        else:
            text = boxes.with_marks(plan, outline_of(plan.text, self._optional), chosen, mark)
        return _keyed_like(_parsed(text, self.path, self._optional), plan)

    def with_restored(self, plan: Plan, previous: Plan, keys: Iterable[str]) -> Plan:
        """Puts back, as required tasks, these tasks of `previous` and what was under them."""
        owed = list(filter(queries.is_owed, queries.with_descendants(previous, keys)))
        if not (wanted := {task.key for task in owed}):
            return plan
        if plan.kind == "prd":
            return self._finished(story_edits.with_restored(plan, previous, wanted))
        plan = self._with_boxes_back(plan, previous, wanted)
        cancelled = {task.key for task in plan.tasks if task.mark == Mark.CANCELLED}
        for mark in (Mark.OPEN, Mark.BLOCKED):
            had_it = {task.key for task in owed if task.mark == mark}
            plan = self.with_marks(plan, had_it & cancelled, mark)
        return plan

    def with_edits(self, plan: Plan, base: Plan, edited: Plan) -> Plan:
        """Carries new tasks, rewording and notes from a copy (`base` to `edited`) onto `plan`."""
        if edited.text == base.text:
            return plan
        edited = following(edited, base)
        if plan.kind == "checklist":
            return self._with_box_edits(plan, base, edited)
        try:
            return self._finished(story_edits.with_edits(plan, base, edited))
        except RalphError:  # they depend on a story that `plan` no longer has
            return plan

    def _with_box_edits(self, plan: Plan, base: Plan, edited: Plan) -> Plan:
        sheets = map(self._sheet, (plan, base, edited))
        merged = self._finished(merge.with_edits(*sheets))
        if {task.key for task in plan.tasks} - {task.key for task in merged.tasks}:
            return plan  # the edits open a fence or a comment over its tasks
        made_optional = (task.key for task in queries.dropped(plan, merged))
        return self.with_restored(merged, plan, made_optional)

    def _with_boxes_back(self, plan: Plan, previous: Plan, wanted: set[str]) -> Plan:
        """Outer boxes first, so that the inner ones have somewhere to go."""
        for _ in range(DEEPEST + 1):
            if not (keys := _absent(plan, previous, wanted)):
                break
            sheets = self._sheet(plan), self._sheet(previous)
            plan = self._finished(put_back(*sheets, keys))
            if _absent(plan, previous, keys):
                plan = self._finished(put_on_top(*sheets, keys))
        return plan

    def _sheet(self, plan: Plan) -> Sheet:
        return Sheet(plan, outline_of(plan.text, self._optional))

    def _finished(self, draft: Draft) -> Plan:
        plan = _parsed(draft.text, self.path, self._optional)
        return with_keys(plan, {str(place): key for place, key in draft.keys.items()})


@lru_cache(maxsize=2)
def _parsed(text: str, path: Path, optional: frozenset[str]) -> Plan:
    """Each task's key is still its place in the file."""
    if holds_stories(path):
        return stories.parse(text, path)
    return boxes.parse(text, outline_of(text, optional))


def _keyed_like(plan: Plan, twin: Plan) -> Plan:
    pairs = zip(plan.tasks, twin.tasks, strict=True)
    return with_keys(plan, {task.key: other.key for task, other in pairs})


def _absent(plan: Plan, previous: Plan, keys: Collection[str]) -> set[str]:
    required = {task.key for task in plan.tasks if task.required}
    return {task.key for task in queries.topmost(previous, set(keys) - required)}
