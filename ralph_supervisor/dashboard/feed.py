"""The agents' words and tool calls, and the run's own, as they come."""

import re
from collections.abc import Iterable

from msgspec.structs import replace
from textual.content import Content

from ralph_supervisor.control.protocol import Activity
from ralph_supervisor.dashboard.looks import line, toned
from ralph_supervisor.dashboard.scroller import Passage, Prose

KEPT = 500
# The status block, and the fence around it, are not meant for people.
_FOR_RALPH = (
    r"(?m)^ *(```\w*|---(END_)?RALPH_STATUS---"
    r"|(STATUS|EXIT_SIGNAL|TESTS_STATUS|WORK_TYPE|FILES_MODIFIED|TASKS_COMPLETED_THIS_LOOP): \w+)"
    r" *$\n?"
)
_MARKS = {
    "said": (" ", ""),
    "tool": ("›", "busy"),
    "info": ("•", "quiet"),
    "success": ("✓", "good"),
    "warning": ("!", "warn"),
    "error": ("✗", "bad"),
}


class Feed(Prose):
    BORDER_TITLE = "Activity"

    def __init__(self) -> None:
        super().__init__()
        self._activity: list[Activity] = []
        self._several_agents = False

    def on_mount(self) -> None:
        self.anchor()

    def add(self, activity: Activity) -> None:
        if activity.kind == "said":
            activity = replace(activity, text=re.sub(_FOR_RALPH, "", activity.text))
        if not activity.text.strip():
            return
        self._activity.append(activity)
        second_agent = activity.agent > 1 and not self._several_agents
        self._several_agents |= second_agent
        if len(self._activity) == 1 or len(self._activity) > 2 * KEPT or second_agent:
            del self._activity[:-KEPT]
            self.rewrap()
        else:
            self.extend([self._passage(activity)])

    def clear(self) -> None:
        self._activity, self._several_agents = [], False
        self.rewrap()

    def passages(self) -> Iterable[Passage]:
        nothing = Passage(toned("Nothing heard from a run yet.", "quiet"))
        return map(self._passage, self._activity) if self._activity else [nothing]

    def _passage(self, activity: Activity) -> Passage:
        mark, tone = _MARKS[activity.kind]
        at = toned(f"{activity.at.astimezone():%H:%M} ", "quiet")
        agent = toned(f"{activity.agent or ' '} " if self._several_agents else "", "busy")
        margin = Content.assemble(at, agent, toned(f"{mark} ", tone))
        if activity.kind == "tool":
            name, _, argument = activity.text.partition(" ")
            body = Content(" ").join([line(name, tone), line(argument, "quiet")])
            return Passage(body.truncate(self.width - margin.cell_length, ellipsis=True), margin)
        return Passage(toned(activity.text.strip(), tone), margin)
