"""Step 1: asking the rails whether a call may start, and sitting out the answer."""

import asyncio
import sys
from datetime import timedelta

from ralph_supervisor.rails import quota
from ralph_supervisor.rails.ending import End
from ralph_supervisor.rails.permit import Usage, Wait, permit
from ralph_supervisor.run.night import Night
from ralph_supervisor.store.records import Paused, Running, Waiting
from ralph_supervisor.text import duration

_LONG_WAIT = timedelta(minutes=15)  # worth a notification
_NAP_SECONDS = 5  # short, since timers stand still while a laptop sleeps


def clearance(night: Night) -> Wait | Paused | End | None:
    """None lets a call start now."""
    run, settings, now = night.run, night.settings, night.clock.now()
    if night.steering.end:
        return night.steering.end
    run.quota = night.quota.read()
    rules = quota.Rules(settings.quota_reserve, settings.allow_overage, settings.model)
    usage = Usage(
        calls=run.loop_count,
        cost_usd=run.cost_usd,
        starts=night.ledger.store.starts(now),
        hold=quota.hold(run.quota, now, run.tasks.open_required, rules),
        backoff=night.backoff,
        reached_service=run.reached_service,
        try_now=night.steering.try_now,
    )
    answer = permit(usage, run.caps, now)
    return Paused() if night.steering.paused and not isinstance(answer, End) else answer


async def sit_out(night: Night, hold: Wait | Paused, wake: asyncio.Event) -> None:
    """Until the time has come, or something else has changed."""
    _announce(night, hold)
    night.ready()
    began = night.clock.now()
    nap = 1 if sys.stdout.isatty() else _NAP_SECONDS
    while not wake.is_set():
        now = night.clock.now()
        if isinstance(hold, Paused):
            await wake.wait()
        elif began <= now < hold.look_again:
            night.journal.countdown(f"{duration((hold.until - now).total_seconds())} to wait")
            await night.clock.nap(min(nap, (hold.look_again - now).total_seconds()), wake)
        else:
            break
    if not night.steering.calls:
        night.run.time_spent.waiting += max(0, (night.clock.now() - began).total_seconds())
    night.home.stale = True


async def admission(night: Night) -> End | None:
    """Wait, in the middle of a turn, until a call may start."""
    while isinstance(hold := clearance(night), Wait | Paused):
        night.steering.check()
        await sit_out(night, hold, night.steering.news)
    night.steering.check()
    return hold


def _announce(night: Night, hold: Wait | Paused) -> None:
    phase = Waiting(hold.until, hold.reason) if isinstance(hold, Wait) else hold
    if isinstance(hold, Wait) and night.steering.calls:
        night.run.phase = Running()  # other agents are still at work
        return
    if phase == night.run.phase:
        return
    night.run.phase = phase
    night.save()
    if isinstance(hold, Paused):
        night.log("info", "run.paused", "Paused. Carry on with `ralph resume`.")
        return
    left = hold.until - night.clock.now()
    until = f"{hold.until.astimezone():%H:%M:%S} ({duration(left.total_seconds())})"
    night.log("info", "run.waiting", f"Waiting until {until}: {hold.reason}.")
    if left >= _LONG_WAIT and hold.until != night.announced_wait:
        night.announced_wait = hold.until
        night.notify()
