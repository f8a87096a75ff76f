"""The core's state, into the store after each step and out of it at the next start."""

from collections.abc import Iterable
from datetime import datetime

from ralph_supervisor.core.events import Event
from ralph_supervisor.core.rails.permit import Caps
from ralph_supervisor.core.records import Run
from ralph_supervisor.core.state import Rules, State
from ralph_supervisor.plans.model import NO_PLAN
from ralph_supervisor.store.database import Store


def load(store: Store, rules: Rules, now: datetime) -> State:
    never = Run(started=now, updated=now, agent="", payer="", plan_file="", caps=Caps(0))
    run = store.run() or never
    calls = store.recent_calls(run.id, now)
    state = State(
        rules=rules,
        run=run,
        memory=store.memory(),
        work=store.work(),
        users_plan=store.plan() or NO_PLAN,
        prompt=store.prompt() or "",
        records={record.key: record for record in store.tasks(run.id)},
        calls={call.id: call for call in calls},
        seen=frozenset(call.work for call in calls if call.run == run.id),
    )
    state.update_plan()
    return state


def save(store: Store, before: State, events: Iterable[Event], after: State) -> None:
    """What the steps have replaced, in one transaction."""
    run = after.run
    for event in events:
        store.append(run.id, event)
    store.save_run(run)
    store.save_memory(after.memory)
    if after.work != before.work or not before.started:
        store.save_unmasked("work", after.work)
    if after.users_plan is not before.users_plan:
        store.save_unmasked("plan", after.users_plan)
    if after.prompt != before.prompt:
        store.save_unmasked("prompt", after.prompt)
    for key, record in after.records.items() if after.records is not before.records else ():
        if before.records.get(key) is not record:
            store.save_task(run.id, record)
    for number, call in after.calls.items() if after.calls is not before.calls else ():
        if before.calls.get(number) is not call:
            store.save_call(call)
    store.commit()
