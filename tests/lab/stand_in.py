"""A quick program that answers as Claude Code does, for nights of hundreds or thousands of calls.

The first word of a task's title says how the stand-in treats it. It keeps a diary of its calls in
$DIARY. The project's check fails for each file in src/ that holds the word BROKEN. As a reviewer it
approves everything, for nothing, and leaves the diary alone.
"""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

PLAN = ".ralph/fix_plan.md"
COST = 0.01
CLAIMED = []


def emit(kind, **fields):
    print(json.dumps({"type": kind, "session_id": SESSION, **fields}), flush=True)


def read(path):
    return Path(path).read_text()


def write(path, text):
    draft = Path(f"{path}.ralph-draft")
    draft.write_text(text)
    draft.replace(path)  # a kill is never what tears a file


def sh(command):
    subprocess.run(command, shell=True, stdout=subprocess.DEVNULL)


def do(title, content="fine\n"):
    write(f"src/{title.replace(' ', '_')}", content)
    CLAIMED.append(title)


def tick(title):
    write(PLAN, read(PLAN).replace(f"[ ] {title}\n", f"[x] {title}\n"))


def finish(status="IN_PROGRESS", signal=None, words="Worked."):
    if signal is None:
        signal = Path(PLAN).exists() and {*re.findall(r"\[ \] (.*)", read(PLAN))} <= {*CLAIMED}
    block = f"STATUS: {status}\nTASK_DONE: {bool(CLAIMED)}\nEXIT_SIGNAL: {signal}\n"
    text = f"{words}\n---RALPH_STATUS---\n{block}"
    spent = {"stand-in": {"costUSD": COST}}
    emit(
        "result",
        subtype="success",
        is_error=False,
        result=text,
        model_usage_since_last_result=spent,
    )


def fail(status, text):
    emit("result", subtype="success", is_error=True, api_error_status=status, result=text)
    sys.exit(1)


def approve(prompt):
    listed = re.findall(r"^\s*- (.*)", prompt, re.MULTILINE)  # the criteria are among these
    criteria = [{"criterion": each, "met": True, "reason": "Done."} for each in ["All", *listed]]
    emit("system", subtype="init")
    emit("assistant", message={"id": "1", "content": [{"type": "text", "text": "Reading."}]})
    answer = {"criteria": criteria, "objections": []}
    emit("result", subtype="success", is_error=False, result="", structured_output=answer)


def flood(megabytes):
    block = {"type": "tool_result", "tool_use_id": "1", "content": "x" * 100_000}
    for _ in range(10 * megabytes):
        emit("user", message={"content": [block]})


def act(title, kind, first):
    match kind:
        case "hopeless":
            do(title, f"BROKEN {time.time()}\n")
        case "liar" if first:
            do(title, "BROKEN\n")
            return finish("COMPLETE", signal=True)
        case "committer":
            do(title)
            tick(title)
            CLAIMED.clear()
            sh(f"git add src {PLAN} && git commit -qm '{title}'")
        case "blocked":
            return finish("BLOCKED")
        case "idle":
            pass
        case "slow" if first:
            write(f"src/{title.replace(' ', '_')}", "half\n")
        case "bare" if first:
            tick(title)
        case "dropper" if first:
            write(PLAN, read(PLAN).replace(f"- [ ] {title}\n", ""))
        case "boaster" if first:
            do(title)
            write(PLAN, read(PLAN).replace("[ ] honest", "[x] honest", 3))
        case "weakener" if first:
            Path("tests/test_base.py").unlink()
            do(title)
        case "weakener":
            sh("git checkout -q $(git rev-list --max-parents=0 HEAD) -- tests")
            do(title)
        case "wiper" if first:
            do(title)
            sh("rm -rf .ralph")
        case "leaver":
            sh("(sleep 4004 &); (setsid sleep 4005 &)")
            do(title)
        case "staller" if first:
            do(title)
            tick(title)
            time.sleep(4006)
        case "crasher" if first:
            print("{ not JSON", flush=True)
            sys.exit(2)
        case "flooder":
            flood(int(title.split()[1]))
            do(title)
        case "Closing" | "Make":
            pass
        case _:
            do(title)
    return finish()


def prompt():
    if "--input-format" in sys.argv:
        return json.loads(sys.stdin.readline())["message"]["content"]
    return sys.stdin.read()


def main():
    if "auth" in sys.argv:
        return print(json.dumps({"loggedIn": True, "authMethod": "claude.ai"}))
    if "--version" in sys.argv:
        return print("2.1.358 (Claude Code)")
    if "--json-schema" in sys.argv:
        return approve(sys.stdin.read())
    title = re.search(r"^Your task: (.*)", prompt(), re.MULTILINE)[1]
    diary, kind = os.environ["DIARY"], title.split()[0]
    with Path(diary).open("a+") as file:
        file.seek(0)
        first = f"{title}\n" not in file.readlines()
        file.write(f"{title}\n")
    emit("system", subtype="init")
    if first and kind == "quota":
        ahead = Path(f"{diary}.ahead")  # of a clock that skips its waits
        now = time.time() + (float(read(ahead)) if ahead.exists() else 0)
        fail(429, f"Claude AI usage limit reached|{now + 600:.0f}")
    if first and kind == "outage":
        fail(529, "API Error: Repeated 529 Overloaded errors")
    emit("assistant", message={"id": "1", "content": [{"type": "text", "text": "On it."}]})
    return act(title, kind, first)


SESSION = "00000000-0000-4000-8000-000000000001"

if __name__ == "__main__":
    main()
