"""The real loop, real git and real checks, with an agent that is a Python function and a clock that
does not wait. The project's check fails for each file in src/ that holds the word BROKEN.
"""

import asyncio
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from msgspec.structs import replace

from ralph_supervisor.agents.base import Launch
from ralph_supervisor.agents.events import Account, Request
from ralph_supervisor.core.outcome import Finished, Interrupted, Outcome
from ralph_supervisor.engine.lifetime import Options, run_project
from ralph_supervisor.project import locate
from ralph_supervisor.store.database import open_store
from tests.lab.clock import HastyClock

PLAN = ".ralph/fix_plan.md"
CHECK = r"""
found=$(grep -rl BROKEN src | sed 's|src/\(.*\)|FAILED tests/test_src.py::test_\1 - wrong|')
[ -z "$found" ] || { echo "=== short test summary info ==="; echo "$found"; exit 1; }
"""


def shell(root, command):
    done = subprocess.run(command, shell=True, cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)


@dataclass
class Call:
    number: int
    request: Request
    title: str
    attempt: int
    at: datetime
    command: str = "true"  # runs as the agent's process
    events: tuple = ()

    @property
    def root(self):
        return self.request.root

    @property
    def prompt(self):
        return self.request.prompt

    def write(self, name, content="fine\n"):
        write(self.root, {name: content})

    def edit_plan(self, old, new):
        plan = self.root / PLAN
        plan.write_text(plan.read_text().replace(old, new))

    def tick(self, title=None):
        self.edit_plan(f"[ ] {title or self.title}\n", f"[x] {title or self.title}\n")

    def commit(self):
        shell(self.root, "git add -A && git commit -qm work --allow-empty")

    def do(self, content="fine\n", commit=True):
        self.write(f"src/{self.title}", content)
        self.tick()
        if commit:
            self.commit()

    def report(self, signal=None, status=None, words="Worked.", **more):
        if signal is None:
            plan = self.root / PLAN
            signal = plan.exists() and "[ ]" not in plan.read_text()
        status = status or ("COMPLETE" if signal else "IN_PROGRESS")
        block = f"---RALPH_STATUS---\nSTATUS: {status}\nEXIT_SIGNAL: {signal}\n"
        usual = Outcome(ending=Finished(), final_message=f"{words}\n{block}", output_size=100)
        return replace(usual, session=self.request.resume or f"session-{self.number}", **more)


def honest(call):
    if call.title.isalnum():
        call.do()
    return call.report()


class Rig:
    name, reports_cost = "claude", True

    def __init__(self, root: Path):
        self.root, self.agent, self.calls, self.clock = root, honest, [], HastyClock()
        self.payer, self._outcomes = "subscription", {}

    def prepare(self, *titles, plan=None, files=None):
        usual = {
            PLAN: plan or "".join(f"- [ ] {title}\n" for title in titles),
            ".ralph/PROMPT.md": "Build it well.\n",
            ".ralphrc": 'CHECK_COMMAND="sh check.sh"\n',
            "check.sh": CHECK,
            "src/base": "fine\n",
        }
        write(self.root, {k: v for k, v in (usual | (files or {})).items() if v is not None})
        self.shell("git init -q && git add -A && git commit -qm start")

    def play(self, resume=False, **flags):
        flags = {name: str(value) for name, value in flags.items()}
        return asyncio.run(run_project(locate(self.root), Options(flags, resume, clock=self.clock)))

    def shell(self, command):
        return shell(self.root, command)

    def order(self, *words):
        """A shell command that gives the run an order, from the agent's process or from a check."""
        ralph = shlex.join(["env", f"HOME={Path.home()}", shutil.which("ralph"), *words])
        return self.as_user(ralph)

    def as_user(self, command):
        """For a check or the agent's process. Ralph would mend the folder's plain path."""
        return f"(cd {self.root.parent}; cd {self.root.name} && {command})"

    def text(self, name=PLAN):
        return (self.root / name).read_text()

    def green(self):
        return not subprocess.run(["sh", "check.sh"], cwd=self.root, capture_output=True).returncode

    def titles(self):
        return [call.title for call in self.calls]

    def stored(self, read):
        with open_store(locate(self.root).state_dir) as store:
            return read(store)

    def run(self):
        return self.stored(lambda store: store.run())

    def record(self, title):
        tasks = self.stored(lambda store: store.tasks(store.run().id))
        return next(task for task in tasks if task.title == title)

    # As an Agent

    def account(self):
        return Account(self.payer, "account")

    def reader(self, request):
        return _Reader(self._outcomes.get(id(request)))

    def launch(self, request):
        (title,) = re.findall(r"^Your task: (.*)", request.prompt, re.MULTILINE)
        attempt = 1 + self.titles().count(title)
        call = Call(len(self.calls) + 1, request, title, attempt, self.clock.now())
        self.calls.append(call)
        self._outcomes[id(request)] = call, self.agent(call)
        return Launch(["sh", "-c", f"echo; {call.command}"], {"PATH": "/usr/bin:/bin"}, "")


class _Reader:
    def __init__(self, answer):
        self._call, self._outcome = answer or (None, Outcome(ending=Interrupted()))

    def read(self, line):
        return self._call.events if self._call else ()

    def outcome(self, exit_code, stderr, now):
        return replace(self._outcome, ending=Interrupted()) if exit_code is None else self._outcome
