"""The supervisor's own appetite: at rest, through a huge stream, and over 2,000 calls."""

import json
import random
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import psutil

from tests.benchmarks import commands
from tests.benchmarks.measuring import Figure, run
from tests.lab import long_night, processes
from tests.loop.rig import PLAN, shell

MB = 1_000_000
# Each kind of task, with its weight and the calls that it takes.
MIX = {"honest": (60, 1), "committer": (8, 1), "leaver": (3, 1), "staller": (0.5, 1)}
MIX |= dict.fromkeys(["liar", "slow", "bare", "dropper", "weakener", "crasher"], (3, 2))
MIX |= {"quota": (1, 2), "outage": (2, 2), "wiper": (0.2, 1), "boaster": (1, 1)}
IMPOSSIBLE = {"hopeless": (2, 3), "blocked": (2, 1), "idle": (1, 3)}


class Sample(NamedTuple):
    calls: int
    at: float
    memory: int
    descriptors: int
    processes: int


def watch(command, root, environment, cwd=None, every=0.5):
    """Runs it to the end. Returns its exit code and samples of it."""
    samples = []
    with root.with_name("output.txt").open("w") as output:
        child = psutil.Popen(command, cwd=cwd or root, env=environment, stdout=output)
        while child.poll() is None:
            with suppress(psutil.Error):
                counts = child.memory_info().rss, child.num_fds()
                others = len(processes.living_in(Path.home()))
                samples.append(Sample(len(long_night.calls(root)), time.time(), *counts, others))
            time.sleep(every)
    return child.returncode, samples


def at_rest(folder):
    root = folder / "project"
    environment = long_night.prepare(root, [f"honest {n}" for n in range(30)])
    command = ["ralph", "--calls", "5"]
    child = psutil.Popen(command, cwd=root, env=environment, stdout=subprocess.DEVNULL)
    status = ["ralph", "--status", "--json"]
    processes.until(lambda: json.loads(run(status, root).stdout)["status"] == "waiting")
    family = [child, *child.children(recursive=True)]
    before = sum(sum(process.cpu_times()[:2]) for process in family)
    time.sleep(60)
    share = (sum(sum(process.cpu_times()[:2]) for process in family) - before) / 60
    memory = sum(process.memory_info().rss for process in family) / MB
    child.terminate()
    child.wait()
    yield Figure("memory while waiting, guardian included", f"{memory:.1f} MB", memory < 50)
    yield Figure("share of a core, over a minute", f"{share:.2%}", share < 0.005)


def huge_stream(folder):
    peaks = {}
    for megabytes in (5, 50, 500):
        root = folder / f"project{megabytes}"
        environment = long_night.prepare(root, [f"flooder {megabytes}"])
        code, samples = watch(["ralph"], root, environment, every=0.02)
        peak = peaks[megabytes] = max(sample.memory for sample in samples) / MB
        seconds, kept = samples[-1].at - samples[0].at, _size(root / ".ralph") / MB
        value = f"peak {peak:.1f} MB, {seconds:.1f} s, {kept:.0f} MB of logs"
        yield Figure(f"a {megabytes} MB stream", value, code == 0 and peak < min(50, peaks[5] + 5))


def soak(folder):
    root, titles = folder / "project", list(_titles(random.Random(1), calls=2000))
    environment = long_night.prepare(root, titles)
    command = [sys.executable, "-m", "tests.benchmarks.hasty", str(root)]
    code, samples = watch(command, root, environment, cwd=Path(__file__).parents[2])
    plan, calls = (root / PLAN).read_text(), len(long_night.calls(root))
    assert code == 3, root.with_name("output.txt").read_text()[-2000:]
    wrong = [t for t in titles if (f"[x] {t}\n" in plan) == (t.split()[0] in IMPOSSIBLE)]
    shell(root, "sh check.sh && git fsck --no-dangling")
    value = f"{calls:,} calls, {len(titles):,} tasks, exit {code}, {len(wrong)} judged wrongly"
    yield Figure("every fault, mixed", value, calls >= 2000 and not wrong)
    early = [sample for sample in samples if 100 <= sample.calls < 300]
    late = [sample for sample in samples if calls - 210 <= sample.calls < calls - 10]
    for name, unit, slack, most in (
        ("memory", MB, 5, 50),
        ("descriptors", 1, 8, 64),
        ("processes", 1, 6, 16),
    ):
        first, last = (max(getattr(each, name) for each in part) / unit for part in (early, late))
        met = last <= first + slack and last < most
        yield Figure(f"{name}, early and late", f"{first:.0f}, {last:.0f}", met)
    paces = ", ".join(f"{_pace(part) * 1000:.0f} ms" for part in (early, late))
    yield Figure("a call and its verdict, early and late", paces)
    logs, store = _size(root / ".ralph") / MB, _size(root / ".git/ralph") / MB
    yield Figure("disk: logs, store", f"{logs:.1f} MB, {store:.1f} MB", logs + store < 20)
    left = len(processes.living_in(Path.home()))
    yield Figure("processes left", str(left), not left)
    yield from commands.after_a_run(root, environment, f"{calls:,} calls")


def _titles(rng, calls):
    """An honest task follows each impossible one, or the breaker would rightly end the night."""
    kinds, made = MIX | IMPOSSIBLE, Counter()
    weights = [weight for weight, _ in kinds.values()]
    while calls > 0:
        (kind,) = rng.choices(list(kinds), weights)
        for each in [kind, "honest"] if kind in IMPOSSIBLE else [kind]:
            made[each] += 1
            calls -= kinds[each][1]
            yield f"{each} {made[each]}"


def _pace(samples):
    """The median, since a stalled call lasts until its timeout."""
    steps = pairwise(samples)
    paces = sorted((b.at - a.at) / (b.calls - a.calls) for a, b in steps if b.calls > a.calls)
    return paces[len(paces) // 2]


def _size(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
