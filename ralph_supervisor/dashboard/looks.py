"""The small pieces that widgets draw with. `dashboard.tcss` gives each tone its colour."""

from collections.abc import Sequence

from textual.content import Content

from ralph_supervisor.text import one_line, plain

TONES = {"good", "bad", "warn", "busy", "quiet", "faint", "strong", "cursor"}
WIDE = 150  # columns, from which the chosen task and the errors have room of their own

# For each state of a task: its mark, the mark's tone, and its meaning.
MARKS = {
    "current": ("▶", "busy", "being worked on"),
    "proven": ("◆", "good", "proven: a test shows it"),
    "reviewed": ("★", "good", "reviewed and approved"),
    "checked": ("✓", "good", "checked: no test broke"),
    "unverified": ("?", "warn", "unverified: no test ran"),
    "flagged": ("⚑", "warn", "done, but flagged for you"),
    "done": ("✓", "quiet", "done before this run"),
    "parked": ("✗", "bad", "parked"),
    "blocked": ("!", "bad", "blocked"),
    "open": ("○", "quiet", "open"),
    "optional": ("·", "quiet", "optional"),
    "cancelled": ("-", "quiet", "cancelled"),
}


def toned(text: str, *tones: str) -> Content:
    """The only way that text gets on screen, so it is never read as markup or escapes."""
    content = Content(plain(text).expandtabs(4))
    for tone in filter(None, tones):
        content = content.stylize(f".{tone}")
    return content


def line(text: str, *tones: str) -> Content:
    return toned(one_line(text, 500), *tones)


def spread(left: Content, right: Content, width: int) -> Content:
    """One at each end of a row. Where they do not fit, the left gives way."""
    room = max(width - right.cell_length - 1, 1)
    return Content.assemble(left.truncate(room, ellipsis=True, pad=True), " ", right)


def bar(width: int, *shares: tuple[float, str]) -> Content:
    """Each fraction in its tone, one after the other."""
    parts, filled, total = [], 0, 0.0
    for fraction, tone in shares:
        total += fraction
        end = min(max(round(total * width), filled + (fraction > 0)), width)
        parts.append(toned("━" * (end - filled), tone))
        filled = end
    return Content.assemble(*parts, toned("━" * (width - filled), "faint"))


def sparkline(values: Sequence[float], width: int) -> Content:
    shown = values[-width:] if width > 0 else ()
    top = max(shown, default=0) or 1
    return toned("".join("▁▂▃▄▅▆▇█"[round(7 * max(value, 0) / top)] for value in shown), "busy")
