"""Each command at a usual size and at ten times that, against `python -c "import click"`."""

import itertools
import sys

from tests.benchmarks.measuring import against, first_frame, in_turns, run, timed
from tests.lab import long_night, processes
from tests.loop.rig import shell, write

CLICK = [sys.executable, "-c", "import click"]
EMPTY_APP = """
from textual.app import App
from textual.widgets import Label
class Empty(App):
    def compose(self):
        yield Label("Nothing")
Empty().run()
"""
QUICK = ("--help", "--status", "--status --json")  # at most twice the yardstick
READING = ("--status --all", "--circuit-status", "--rollback", "--dry-run", "plan", "config")
READING += ("report", "report --markdown", "doctor", "--reset-session", "skills install")


def every_command(folder):
    for size in (30, 300):
        root = folder / f"project{size}"
        environment = long_night.prepare(root, [f"honest {n}" for n in range(size)])
        yield _ralph("--status", root, environment, f"{size} tasks, never run", most=2)
        run(["ralph", "--max-iterations", str(size - 2)], root, environment, codes=[4])
        yield from after_a_run(root, environment, f"{size - 2} calls")
        yield from _steering(root, environment, size)
        yield from _changing(root, environment, size)
        yield from _setting_up(folder, size)


def after_a_run(root, environment, size):
    yield from (_ralph(words, root, environment, size, most=2) for words in QUICK)
    yield from (_ralph(words, root, environment, size, rounds=3) for words in READING)
    yield _time(f"ralph-stats ({size})", lambda: run(["ralph-stats"], root))
    ours, floor = in_turns(
        lambda: first_frame(["ralph-monitor"], root, ["honest", "Cost"]),
        lambda: first_frame([sys.executable, "-c", EMPTY_APP], root, ["Nothing"]),
        rounds=9,
    )
    yield against(f"first frame, to an empty app's ({size})", ours, floor, most=2)


def _steering(root, environment, size):
    detach = ["ralph", "--detach", "--calls", "1"]  # so it waits
    yield _once(f"ralph --detach ({size} tasks)", lambda: run(detach, root, environment))
    for words in ("pause", "say Hello", "allow Bash(ls)", "resume"):
        yield _ralph(words, root, environment, f"{size} tasks", rounds=3)
    for word in ("skip", "stop"):
        yield _once(f"ralph {word} ({size} tasks)", lambda w=word: run(["ralph", w], root))
    processes.until(lambda: not processes.living_in(environment["HOME"]))


def _changing(root, environment, size):
    for words in (["reopen", "honest 1", "It is wrong."], ["--rollback", "2"]):
        yield _once(
            f"ralph {words[0]} ... ({size} tasks)", lambda w=words: run(["ralph", *w], root)
        )


def _setting_up(folder, size):
    names = (folder / f"new{size}-{n}" for n in itertools.count())
    stories = "".join(f"### US-{n:03}: Story {n}\n- [ ] It works.\n\n" for n in range(size))
    boxes = "".join(f"- [ ] Task {n}\n" for n in range(size))
    write(folder, {"stories.md": stories})
    yield _time("ralph-setup", lambda: run(["ralph-setup", next(names)], folder))
    imports = ["ralph-import", "stories.md"]
    yield _time(f"ralph-import ({size} stories)", lambda: run([*imports, next(names)], folder))
    files = {f"src/{n}.py": "" for n in range(size)} | {"Makefile": "test:\n\ttest -d src\n"}
    for command, more in (
        (["ralph-enable", "--non-interactive", "--from", "prd"], {"prd.md": boxes}),
        (["ralph-enable-ci", "--json"], {"prd.md": boxes}),
        (["ralph-migrate"], {"PROMPT.md": "Build it.\n", "@fix_plan.md": boxes}),
    ):
        write(root := next(names), files | more)
        shell(root, "git init -q && git add -A && git commit -qm start")
        yield _once(f"{command[0]} ({size} tasks)", lambda c=command, r=root: run(c, r))


def _ralph(words, root, environment, size, **options):
    command = ["ralph", *words.split()]
    return _time(f"ralph {words} ({size})", lambda: run(command, root, environment), **options)


def _time(what, action, most=None, rounds=None):
    ours, floor = in_turns(lambda: timed(action), _click, rounds=rounds or (21 if most else 3))
    return against(what, ours, floor, most)


def _once(what, action):
    return against(what, timed(action), in_turns(_click, rounds=3)[0])


def _click():
    return timed(lambda: run(CLICK, "."))
