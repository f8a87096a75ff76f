"""A dashboard beside the run's own lock and socket, at a fixed time."""

import asyncio
from contextlib import asynccontextmanager
from functools import wraps

from ralph_supervisor.control.protocol import Activity, Changed, Context, Reply
from ralph_supervisor.control.server import serve
from ralph_supervisor.dashboard.app import Dashboard
from ralph_supervisor.store.lock import holding
from tests.views.nights import NOW, ago

CHATTER = [
    Activity(ago(21), 1, "tool", "Write kitchen/shopping.py"),
    Activity(ago(19), 1, "tool", "Bash pytest -q tests/test_shopping.py"),
    Activity(ago(18), 0, "success", "Accepted: Merge ingredients into one shopping list"),
    Activity(ago(18), 0, "info", "Call 11: Group the list by supermarket aisle"),
    Activity(ago(9), 1, "said", "The list is grouped by aisle, and all tests pass."),
    Activity(ago(4), 0, "warning", "Sent back: test_unknown_aisle fails"),
    Activity(
        ago(3), 1, "said", "Ingredients without an aisle are dropped. They belong in “Other”."
    ),
    Activity(ago(2), 1, "tool", "Read data/aisles.csv"),
    Activity(ago(1), 1, "tool", "Edit kitchen/aisles.py"),
    Activity(ago(0), 1, "tool", "Bash pytest -q"),
    Context(1, 41_300),
]


def played(test):
    """Lets pytest call a test that is a coroutine."""
    return wraps(test)(lambda **fixtures: asyncio.run(test(**fixtures)))


class Run:
    """Holds the lock, answers on the socket and notes the orders that it gets."""

    def __init__(self):
        self.orders, self.reply = [], Reply(True, "Noted.")

    def obey(self, order):
        self.orders.append(order)
        return self.reply

    def changed(self):
        self.publish(Changed())


@asynccontextmanager
async def running(night, updates=()):
    run = Run()
    with holding(night.project):
        async with serve(night.project, run.obey) as run.publish:
            for update in updates:
                run.publish(update)
            yield run


@asynccontextmanager
async def watching(project, size=(80, 24)):
    async with Dashboard(project, lambda: NOW).run_test(size=size, notifications=True) as pilot:
        await pilot.pause()
        yield pilot


def on_screen(pilot):
    return "\n".join(strip.text for strip in pilot.app.screen._compositor.render_strips())


async def until(pilot, condition):
    """Wait for words to be on the screen, or for a function to hold."""
    holds = condition if callable(condition) else lambda: condition in on_screen(pilot)
    try:
        async with asyncio.timeout(20):
            while not holds():
                await pilot.pause(0.02)
    except TimeoutError:
        raise AssertionError(f"{condition!r} never came:\n{on_screen(pilot)}") from None
