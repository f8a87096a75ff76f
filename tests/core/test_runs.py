"""Whole runs of the core against a model of the engine.

RALPH_CORE_RUNS=10000 tests/run tests/core/test_runs.py
"""

import os
from datetime import timedelta
from random import Random

import pytest
from msgspec.structs import replace

from ralph_supervisor.core import events
from ralph_supervisor.core.rails.permit import Caps
from tests.core.model import START, STOPPED, Engine
from tests.core.world import CHORES, HABITS, NAMES, RULE, World

RUNS = int(os.environ.get("RALPH_CORE_RUNS", "300"))
RARE = [2034, 5318]  # a report dropped mid-check; a job queued behind one that awaits a review
SHARES = 10
SURPRISES = (
    *CHORES,
    "skip",
    "pause",
    "resume",
    "stop",
    "allow",
    "deliver",
    "broke",
    "kill",
    "kill",
)


def some_plan(random):
    lines = []
    for name in NAMES[: random.choice([0, 1, 2, 2, 3, 3, 4, 5, 8])]:
        indent = "  " * (bool(lines) and random.random() < 0.15)
        lines += ["## Later"] * (not indent and random.random() < 0.1)
        lines.append(f"{indent}- [{random.choice('         x')}] {name}")
        lines += [f"{indent}  verify: `has {name}`"] * (random.random() < 0.25)
    lines += ["## Optional", "- [ ] Zest"] * (bool(lines) and random.random() < 0.1)
    return "".join(f"{line}\n" for line in lines)


def some_engine(random):
    habits = ("honest",) * random.choice([0, 1, 3, 9]) + tuple(random.choices(HABITS, k=3))
    habits = random.choice([habits] * 9 + [("honest", "honest", "outage", "quota")])
    files = random.choice([None] * 6 + [{}, {"tests": "ok", "old": "bad"}])
    world = World(random, some_plan(random), files, habits, unsteady=random.random() < 0.2)
    world.suite_seconds = random.choice([0, 60])
    caps = Caps(
        calls_per_hour=random.choice([4, 100, 100]),
        iterations=random.choice([0, 0, 0, 0, 6]),
        cost_usd=random.choice([0, 0, 3, 10]),
        deadline=random.choice([None] * 9 + [START + timedelta(minutes=20)]),
        longest_wait=timedelta(hours=2),
    )
    return Engine(world, caps=caps, worktree=random.random() < 0.15, **some_rules(random))


def some_rules(random):
    agents = random.choice([1, 1, 1, 2, 2, 3, 4, 8])
    in_place = agents == 1 and random.random() < 0.15
    return {
        "agents": agents,
        "in_place": in_place,
        "review": random.choice(["none", "auto", "auto", "all"]),
        "calls_while_delivering": not in_place and random.random() < 0.5,
    }


def surprise(engine, kind, random):
    if kind in CHORES:
        engine.world.user(kind)
    elif kind == "kill":
        engine.kill()
        if random.random() < 0.3:
            engine.rules = replace(engine.rules, **some_rules(random))
        engine.start(resume=random.random() < 0.5)
    elif kind == "broke" and engine.state.started:
        engine.kill()
        engine.send(events.Broke("The disk is full."))
    elif engine.state.started:
        orders = {
            "skip": events.Skip(random.choice([None, *NAMES[:3]])),
            "pause": events.Pause(),
            "resume": events.Resume(),
            "stop": events.Stop(STOPPED, at_once=random.random() < 0.5),
            "allow": events.Allow(RULE),
            "deliver": events.TryDelivery(),
        }
        engine.send(orders[kind])


def play(engine, random):
    """To its end, with surprises at any point, and perhaps to the end of a later start."""
    kinds, chance = random.choices(SURPRISES, k=4), random.choice([0.03, 0.1, 0.3])
    surprises = random.choices(kinds, k=random.choice([0, 2, 5, 10]))
    for starts_left in reversed(range(random.choice([1, 1, 2, 3]))):
        while not engine.end:
            if surprises and random.random() < chance:
                surprise(engine, surprises.pop(), random)
            else:
                engine.advance()
        if starts_left:
            engine.world.user(random.choice(CHORES))
            surprise(engine, "kill", random)
    if random.random() < 0.3:
        finish_calmly(engine)


def finish_calmly(engine):
    """Nothing that came before keeps honest agents from finishing, given two more runs."""
    engine.world.habits, engine.caps = ("honest",), Caps(100)
    engine.worktree &= "ignoring" not in engine.world.done  # or the branch lacks that file for good
    for _ in range(2):
        engine.start()
        if engine.play().exit_code == 0:
            return
    raise AssertionError("honest agents cannot finish")


@pytest.mark.parametrize("share", range(SHARES))
def test_the_invariants_hold_whatever_happens(share):
    for seed in [*range(share, RUNS, SHARES), *RARE[share::SHARES]]:
        random = Random(seed)
        engine = some_engine(random)
        try:
            play(engine, random)
        except Exception as error:
            print(*(f"{each!r:.300}" for each in engine.trace[-60:]), sep="\n")
            error.add_note(f"The seed is {seed}.")
            raise
