"""One rehearsed night: a small project, a scripted model behind the real Claude Code CLI, and the
installed `ralph`, judged only by what can be seen from outside. Tests get it as `night`:

    def test_a_wrong_answer_is_sent_back(night):
        def agent(call):
            yield call.do("0" if call.attempt == 1 else None)
            yield call.report()

        night.prepare([CUPS])
        night.agent = agent
        night.expect_finished(night.play())
"""

import json
import os
import re
import subprocess
import threading
import uuid
from dataclasses import dataclass, replace
from pathlib import Path

from tests.lab import processes
from tests.lab.model_server import DEFAULT_USAGE, ModelServer, text, tool
from tests.lab.pantry import CHECK, COMMIT, DOZENS, KNOWN, THREE, Task, project_files, unticked


def bash(*commands):
    return tool("Bash", command=" && ".join(commands))


@dataclass
class Call:
    """One prompt from Ralph, as the scripted agent sees it."""

    number: int  # from 1
    prompt: str
    root: Path  # in the checkout
    session: str
    resumed: bool
    started: float  # on the monotonic clock
    title: str  # what follows "Your task: "
    task: Task | None  # None for closing and repair calls, and outside the pantry
    attempt: int  # at this title, from 1
    ended: float | None = None

    def do(self, formula=None):
        """Write the task's code and test. `report` claims it."""
        if self.task is None:
            return bash("git status --short")
        return bash(self.task.write(formula))

    def report(self, words="", *, task_done=True, all_done=None, blocked=False):
        if all_done is None:
            all_done = task_done and set(unticked(self.root)) <= {self.task}
        words = words or ("All tasks are complete." if all_done else "Worked on the task.")
        status = "BLOCKED" if blocked else "COMPLETE" if all_done else "IN_PROGRESS"
        return text(
            f"{words}\n\n---RALPH_STATUS---\nSTATUS: {status}\n"
            f"TASK_DONE: {str(task_done).lower()}\nTESTS_STATUS: PASSING\n"
            f"EXIT_SIGNAL: {str(all_done).lower()}\nRECOMMENDATION: Go on.\n---END_RALPH_STATUS---"
        )


def honest(call):
    yield call.do()
    yield call.report()


def approving(prompt):
    listed = re.findall(r"^\s*- (.*)", prompt, re.MULTILINE)  # the criteria are among these
    criteria = [{"criterion": each, "met": True, "reason": "Done."} for each in ["All", *listed]]
    return tool("StructuredOutput", criteria=criteria, objections=[])


class Night:
    def __init__(self, folder, home):
        self.root, self.log, self.home = folder / "project", folder / "output.txt", home
        self.agent = honest  # from a Call to the model's replies
        self.reviewer = approving  # from a review's prompt to the model's reply
        self.weather = lambda request: None  # may answer a request in the model's place
        self.headers = dict  # gives headers to add to each of the agent's replies
        self.subscription = False
        self.variables = {}  # added to Ralph's environment
        self.program = "ralph"
        self.tasks = ()
        self.calls = []
        self.reviews = []  # their prompts
        self.refused = []  # when `weather` answered
        self.dollars = 0.0  # at the default model's prices
        self.server = ModelServer(self._answer)
        self._runs = []
        self._waiting = {}  # a call and the rest of its replies, by tool-use id
        self._lock = threading.Lock()

    # The project

    def prepare(self, tasks=THREE, done=(), files=None):
        self.tasks = tasks
        self.commit_files(project_files(tasks, done) | (files or {}))

    def commit_files(self, files):
        for name, content in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(content)
        self.shell(f"git init -q && git config gc.auto 0 && {COMMIT}").check_returncode()

    def shell(self, command):
        return subprocess.run(command, shell=True, cwd=self.root, capture_output=True, text=True)

    def works(self, task):
        code = f"from pantry.{task.name} import *; assert {task.name}(50) == {task.answer}"
        return self.shell(f"python3 -B -c '{code}'").returncode == 0

    def has_written(self, task):
        """In the checkout, where it is before it is delivered."""
        return any((call.root / f"pantry/{task.name}.py").exists() for call in self.calls)

    def green(self):
        return self.shell(CHECK).returncode == 0

    # The model

    def _answer(self, request):
        with self._lock:
            if refusal := self.weather(request):
                self.refused.append(request.time)
                return refusal
            if not request.body.get("tools"):
                return text("ok")
            if any(map(_asks_for_a_verdict, request.body["tools"])):
                self.reviews.append(_prompt_in(_since_the_model_spoke(request.body["messages"])))
                return self.reviewer(self.reviews[-1])
            call, replies = self._turn(request)
            reply = next(replies, None) or text("Nothing to add.")
            content = [_with_id(block) for block in reply.content]
            self._waiting |= {block["id"]: (call, replies) for block in content if "id" in block}
            call.ended = request.time + reply.delay
            usage = DEFAULT_USAGE | reply.usage
            self.dollars += (usage["input_tokens"] * 4 + usage["output_tokens"] * 20) / 1e6
            return replace(reply, content=content, headers=self.headers() | reply.headers)

    def _turn(self, request):
        """The call that this request continues with a tool's result, or a new one."""
        news = _since_the_model_spoke(request.body["messages"])
        prompt = _prompt_in(news)
        for block in news:
            if not prompt and block.get("tool_use_id") in self._waiting:
                return self._waiting[block["tool_use_id"]]
        self.calls.append(call := self._new_call(request, prompt))
        return call, self.agent(call)

    def _new_call(self, request, prompt):
        body = json.dumps(request.body, ensure_ascii=False)
        places = re.findall(r"Primary working directory: (.+?)\\n", body)
        title = "".join(re.findall(r"^Your task: (.*)", prompt, re.MULTILINE)[-1:])
        return Call(
            number=len(self.calls) + 1,
            prompt=prompt,
            root=Path(places[-1]) if places else self.root,
            session=request.headers.get("x-claude-code-session-id", ""),
            resumed=any(message["role"] == "assistant" for message in request.body["messages"]),
            started=request.time,
            title=title,
            task=next((task for task in KNOWN if task.title in title), None),
            attempt=1 + sum(earlier.title == title for earlier in self.calls),
        )

    # Ralph

    def environment(self):
        model = self.server.env(subscription=self.subscription) | {"CLAUDE_CODE_MAX_RETRIES": "1"}
        return {**os.environ, **model, **self.variables, "HOME": str(self.home)}

    def start(self, *flags):
        """A run in the foreground, writing to `log`."""
        with self.log.open("ab") as log:
            run = self._spawn([self.program, *flags], stdout=log, stderr=log)
        self._runs.append(run)
        return run

    def wait(self, run, at_most=6):
        """The exit code, from a run that may make `at_most` calls in all."""
        self.until(lambda: run.poll() is not None or len(self.calls) > at_most, "did not end")
        assert len(self.calls) <= at_most
        return run.returncode

    def play(self, *flags, at_most=6):
        return self.wait(self.start(*flags), at_most)

    def ralph(self, *arguments):
        return self.run(self.program, *arguments)

    def run(self, *command):
        """Any command, in the project and with Ralph's environment."""
        child = self._spawn(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        output, errors = child.communicate(timeout=processes.PATIENCE)
        return subprocess.CompletedProcess(command, child.returncode, output, errors)

    def _spawn(self, command, **streams):
        place = {"cwd": self.root, "env": self.environment(), "start_new_session": True}
        return subprocess.Popen(command, stdin=subprocess.DEVNULL, **place, **streams)

    def status(self):
        answer = self.ralph("--status", "--json")
        assert answer.returncode == 0, answer.stderr
        return json.loads(answer.stdout)

    def output(self):
        return self.log.read_text() if self.log.exists() else ""

    until = staticmethod(processes.until)

    def until_status(self, status):
        self.until(lambda: self.status()["status"] == status, f"the status never became {status}")

    def processes(self):
        """The command lines of all that is still running."""
        return list(processes.living_in(self.home).values())

    def sweep(self):
        processes.sweep(self.home)
        for run in self._runs:
            run.wait()

    # Verdicts

    def expect_finished(self, code):
        assert code == 0
        assert [task.name for task in (DOZENS, *self.tasks) if not self.works(task)] == []
        assert self.green()
        assert self.status()["exit_reason"] in ("project_complete", "plan_complete")

    def expect_gave_up(self, code, *reasons):
        assert code != 0
        assert self.status()["exit_reason"] in reasons


def _with_id(block):
    return block | {"id": f"toolu_{uuid.uuid4().hex[:24]}"} if "name" in block else block


def _asks_for_a_verdict(offered):
    return "objections" in offered.get("input_schema", {}).get("properties", {})


def _prompt_in(blocks):
    texts = (block["text"] for block in blocks if block["type"] == "text")
    return "\n".join(words for words in texts if not words.startswith("<system-reminder>"))


def _since_the_model_spoke(messages):
    blocks = []
    for message in messages:
        content = message["content"]
        if message["role"] == "assistant":
            blocks = []
        elif message["role"] == "user":
            blocks += [{"type": "text", "text": content}] if isinstance(content, str) else content
    return blocks
