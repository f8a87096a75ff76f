"""A run's cost: `python -m tests.benchmarks.cost [--program RALPH] [--beside RALPH] [FLAG ...]`.

Twenty tasks and a three-hour quota wait, with the real Claude Code. Every request body is priced
as the cache would treat it. docs/performance.md states the assumptions.
"""

import argparse
import hashlib
import json
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks.measuring import scratch_home
from tests.benchmarks.nights import rehearsal
from tests.lab.model_server import error, quota, tool
from tests.lab.night import bash
from tests.lab.pantry import CHECK, COMMIT, MENU

DOLLARS = 4 / 1e6  # for a token of input
READ, WRITE, OUTPUT = 0.05, {"1h": 2, "5m": 1.25}, 5  # as multiples of that
BYTES_IN_A_TOKEN = 4
LOOKBACK = 20  # blocks before a cache mark in which a hit is found
WAIT = 3 * 3600
NOTES, LESSON = ".ralph/AGENT.md", "Prices are whole numbers of cents."
# Runs a `ralph` script with a clock that is ahead by the seconds in a file.
AHEAD = """
import datetime, importlib, importlib.util, pathlib, runpy, sys
ahead = pathlib.Path(sys.argv.pop(1))
layer = "engine" if importlib.util.find_spec("ralph_supervisor.engine") else "run"
Clock = importlib.import_module(f"ralph_supervisor.{layer}.clock").Clock
now, nap = Clock.now, Clock.nap
Clock.now = lambda self: now(self) + datetime.timedelta(seconds=ahead.stat().st_size)
Clock.nap = lambda self, seconds, wake: nap(self, min(seconds, 0.5), wake)
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


def code(name, size):
    """About `size` bytes of Python."""
    return "".join(
        f'\n\ndef {name}_{n:03}(x):\n    """The price of portion {n:03}."""\n    return x + {n}\n'
        for n in range(size // 75)
    )


def files():
    return {
        ".ralphrc": f'CHECK_COMMAND="{CHECK}"\n',
        NOTES: "# Notes\n\n" + f"- {LESSON}\n" * 40,
        "pantry/core.py": code("core", 8000),
        **{f"pantry/near_{task.name}.py": code(task.name, 4000) for task in MENU},
    }


def turns(call, told):
    """The scripted agent. `told` is its first request, which it takes at its word."""
    task = call.task
    if not task:
        yield call.report()
        return
    if LESSON not in told:
        yield tool("Read", file_path=str(call.root / NOTES))
    if "core_000" not in told:
        yield tool("Read", file_path=str(call.root / "pantry/core.py"))
    near = f"pantry/near_{task.name}.py"
    answer = yield bash(f"for f in pantry/core.py {near}; do grep -c {task.name} $f; done")
    if answer.get("is_error"):
        yield bash(f"grep -c {task.name} pantry/core.py {near}")
    yield tool("Read", file_path=str(call.root / near))
    for (name, content), more in zip(task.files().items(), (1500, 1000), strict=True):
        yield tool("Write", file_path=str(call.root / name), content=content + code("part", more))
    yield bash(f"{CHECK} tests.test_{task.name}")
    if "Run the project's checks" in told or "run all the tests" in told:
        yield bash(CHECK)
    if "tick it in the plan" in told:
        yield bash(task.tick(), COMMIT)
    yield call.report()


def blocks_of(body):
    """In the cache's order: each block's text, its cache mark, and what it is spent on."""
    tools = [each for each in body.get("tools", ()) if not each.get("defer_loading")]
    system = [each for each in body["system"] if "billing-header" not in each["text"]]
    parts = [(block, "tools and system prompt") for block in (*tools, *system)]
    messages = body["messages"]
    start = max((n for n, each in enumerate(messages) if "Your task: " in str(each)), default=0)
    for number, message in enumerate(messages):
        content = message["content"]
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            own = "the task's prompt" if number == start else "the task's turns"
            parts.append((block, "earlier tasks, carried along" if number < start else own))
    for block, purpose in parts:
        plain = {key: value for key, value in block.items() if key != "cache_control"}
        yield json.dumps(plain, sort_keys=True), block.get("cache_control"), purpose


class Till:
    """The cache, and what has been spent. Nothing expires but during the quota wait."""

    def __init__(self):
        self.cache, self.spent, self.tokens = set(), Counter(), Counter()

    def charge(self, body, reply):
        """Gives the usage that the service would report."""
        blocks, digest, prefixes = list(blocks_of(body)), hashlib.sha256(body["model"].encode()), []
        for text, _, _ in blocks:
            digest.update(text.encode())
            prefixes.append(digest.digest())
        marks = {at: mark for at, (_, mark, _) in enumerate(blocks) if mark}
        near = {at for mark in marks for at in range(max(0, mark - LOOKBACK), mark + 1)}
        hit = max((at for at in near if prefixes[at] in self.cache), default=-1)
        self.cache |= {prefixes[at] for at in marks}
        usage = Counter(input_tokens=0, output_tokens=len(json.dumps(reply)) // BYTES_IN_A_TOKEN)
        self.spent["output"] += usage["output_tokens"] * OUTPUT * DOLLARS
        for at, (text, _, purpose) in enumerate(blocks):
            kind, price = "input_tokens", 1
            if at <= hit:
                kind, price = "cache_read_input_tokens", READ
            elif mark := next((marks[each] for each in marks if each >= at), None):
                kind, price = "cache_creation_input_tokens", WRITE[mark.get("ttl", "5m")]
            usage[kind] += len(text) // BYTES_IN_A_TOKEN
            self.spent[purpose] += len(text) // BYTES_IN_A_TOKEN * price * DOLLARS
        self.tokens += usage + Counter(requests=1)
        return dict(usage)


def run(folder, program, flags):
    till, ahead, latest = Till(), folder / "ahead", {}
    ahead.touch()

    def agent(call):
        script, answer = turns(call, json.dumps(latest)), None
        while reply := _send(script, answer):
            yield reply
            last = [each for each in latest["messages"] if each["role"] == "user"][-1]
            answer = next(each for each in last["content"] if each["type"] == "tool_result")

    def priced(request):
        waited = ahead.stat().st_size
        if not waited and f"Your task: {MENU[10].title}" in str(request.body["messages"]):
            night.refused.append(request.time)
            return error(429, headers=quota("rejected", utilization=1, resets_in=WAIT))
        latest.update(request.body)
        reply = unpriced(request)
        usage = till.charge(request.body, reply.content)
        return replace(reply, usage=usage, headers=quota(resets_in=waited + 18_000))

    with rehearsal(folder, MENU, files()) as night:
        unpriced, night.server.script = night.server.script, priced
        script = Path(shutil.which(program))
        night.agent, night.subscription, night.program = agent, True, script.with_name("python")
        ralph = night.start("-I", "-c", AHEAD, str(ahead), str(script), *flags)
        night.program = program
        for task in MENU[:10]:
            night.until((night.root / f"pantry/{task.name}.py").exists, f"no {task.name}")
        night.until(lambda: night.refused and night.status()["status"] != "running", "no wait")
        till.cache.clear()
        ahead.write_bytes(b" " * (WAIT + 600))
        for task in MENU[10:]:
            night.until((night.root / f"pantry/{task.name}.py").exists, f"no {task.name}")
        night.expect_finished(night.wait(ralph, at_most=25))
    return till, night


def _send(script, answer):
    try:
        return script.send(answer)
    except StopIteration:
        return None


def measure(program, flags):
    with TemporaryDirectory(prefix="ralph-bench-") as folder, scratch_home(Path(folder)):
        till, night = run(Path(folder), program, flags)
    total, sessions = sum(till.spent.values()), len({call.session for call in night.calls})
    print(f"{program}: ${total:.2f}, {len(night.calls)} calls in {sessions} sessions", end=", ")
    print(f"{len(night.reviews)} reviews")
    print("  " + ", ".join(f"{count:,} {name}" for name, count in till.tokens.items()))
    for purpose, dollars in till.spent.most_common():
        print(f"  ${dollars:.2f} {purpose}", flush=True)
    return total


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default="ralph", help="a `ralph` in a virtual environment")
    parser.add_argument("--beside", help="another, to compare it with")
    options, more = parser.parse_known_args()
    ours = measure(options.program, more)
    if options.beside:
        print(f"{ours / measure(options.beside, more):.2f}x")
