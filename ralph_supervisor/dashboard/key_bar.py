"""The keys that work now. Textual's own footer mounts a widget for each, and costs a frame."""

from textual.content import Content
from textual.widget import Widget

from ralph_supervisor.dashboard.looks import toned


class KeyBar(Widget):
    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Content:
        keys: dict[str, str] = {}
        for active in self.screen.active_bindings.values():
            if active.binding.show:
                keys.setdefault(
                    active.binding.description, self.app.get_key_display(active.binding)
                )
        parts = (toned(key, "busy", "strong") + f" {words}" for words, key in keys.items())
        return Content("  ").join(parts)
