"""Reading and editing the text of a plan, of either kind. Nothing here touches a file."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from msgspec.structs import replace

from ralph_supervisor.errors import RalphError
from ralph_supervisor.plans.checklist import additions, boxes
from ralph_supervisor.plans.checklist.outline import heading_name, outline_of
from ralph_supervisor.plans.checklist.sheet import Sheet
from ralph_supervisor.plans.keys import following, with_keys
from ralph_supervisor.plans.model import Addition, Draft, Edits, Mark, Plan, Task, holds_stories
from ralph_supervisor.plans.prd import stories, story_edits


class PlanFormat:
    def __init__(self, name: str, optional_sections: Iterable[str]) -> None:
        self._name = name
        self._optional = frozenset(map(heading_name, optional_sections))

    def parse(self, text: str, previous: Plan | None = None) -> Plan:
        """With `previous`, tasks keep their keys through rewording, moving and splitting."""
        plan = self._parsed(text)
        if previous and (previous.kind, previous.text) == (plan.kind, text):
            return _keyed_like(plan, previous)
        return following(plan, previous) if previous else with_keys(plan, {})

    def with_marks(self, plan: Plan, keys: Iterable[str], mark: Mark) -> Plan:
        """Only the marks change. Where there is no mark for cancelled, a task is blocked."""
        if not (chosen := set(keys) & {task.key for task in plan.tasks if task.mark != mark}):
            return plan
        if plan.kind == "prd":
            text = story_edits.with_marks(plan, chosen, mark)
        else:
            outline = outline_of(plan.text, self._optional)
            if mark == Mark.CANCELLED and boxes.is_kiros(outline, self._name):
                mark = Mark.BLOCKED
            text = boxes.with_marks(plan, outline, chosen, mark)
        return _keyed_like(self._parsed(text), plan)

    def additions(self, base: Plan, edited: Plan) -> tuple[Addition, ...]:
        """The new tasks, unticked and without any verify command, and the new notes."""
        known = {task.key for task in base.tasks}
        ticked = (t.key for t in edited.tasks if t.key not in known and t.mark == Mark.DONE)
        edited = self.with_marks(edited, ticked, Mark.OPEN)
        if base.kind == "prd":
            return tuple(story_edits.additions(base, edited))
        return tuple(additions.additions(self._sheet(base), self._sheet(edited)))

    def with_edits(self, plan: Plan, edits: Edits) -> Plan:
        """Leaves out additions that would change what any task asks, or bring in a command."""
        for _ in edits.additions:  # one that did not fit may need another that came after it
            before, plan = plan, self._with_each_in_turn(plan, edits.additions)
            if plan.text == before.text:
                break
        plan, ticks = self.with_marks(plan, edits.unticks, Mark.OPEN), set(edits.ticks)
        done = (task.key for task in plan.tasks if (task.key, task.title) in ticks)
        return self.with_marks(plan, done, Mark.DONE)

    def _with_each_in_turn(self, plan: Plan, added: Sequence[Addition]) -> Plan:
        """An addition may follow an earlier one, so those whose place is missing wait."""
        while added:
            keys = {None, *(task.key for task in plan.tasks)}
            ready = [each for each in added if each.after in keys and each.line in plan.text]
            ready = ready or [each for each in added if each.place == added[0].place]
            plan, done = self._with_what_fits(plan, ready), set(ready)
            added = [each for each in added if each not in done]
        return plan

    def _with_what_fits(self, plan: Plan, added: Sequence[Addition]) -> Plan:
        if edited := self._with_all(plan, added):
            return edited
        fitting, edited = list[Addition](), plan
        for each in added:
            if larger := self._with_all(plan, [*fitting, each]):
                fitting, edited = [*fitting, each], larger
        return edited

    def _with_all(self, plan: Plan, added: Sequence[Addition]) -> Plan | None:
        """None if they change what a task asks, or would not be known again where they land."""
        if (draft := self._draft(plan, added)).text == plan.text:
            return plan
        kept = {str(place): key for place, key in draft.keys.items()}
        try:
            edited = with_keys(self._parsed(draft.text), kept)
        except RalphError:  # a story depends on one that the plan does not have
            return None
        fits = _asks_the_same(plan, edited) and self._draft(edited, added).text == edited.text
        return edited if fits else None

    def _draft(self, plan: Plan, added: Sequence[Addition]) -> Draft:
        if plan.kind == "prd":
            return story_edits.with_additions(plan, list(story_edits.missing(plan, added)))
        return additions.with_additions(self._sheet(plan), added)

    def _sheet(self, plan: Plan) -> Sheet:
        return Sheet(plan, outline_of(plan.text, self._optional))

    def _parsed(self, text: str) -> Plan:
        return _parsed(text, self._name, self._optional)


@lru_cache(maxsize=4)
def _parsed(text: str, name: str, optional: frozenset[str]) -> Plan:
    """Each task's key is still its place in the file."""
    if holds_stories(name):
        return stories.parse(text, name)
    return boxes.parse(text, outline_of(text, optional), name)


def _keyed_like(plan: Plan, twin: Plan) -> Plan:
    pairs = zip(plan.tasks, twin.tasks, strict=True)
    return with_keys(plan, {task.key: other.key for task, other in pairs})


def _asks_the_same(plan: Plan, edited: Plan) -> bool:
    """Its tasks have at most gained detail, and no new one is done or has a command."""
    tasks = {task.key: task for task in edited.tasks}
    for old in plan.tasks:
        new = tasks.pop(old.key, None)
        if not new or _demands(new) != _demands(old):
            return False
        if new.detail != old.detail and not all(word in new.detail for word in old.detail.split()):
            return False
    return not any(task.verify or task.mark == Mark.DONE for task in tasks.values())


def _demands(task: Task) -> Task:
    return replace(task, detail="", heading="", section=0)
