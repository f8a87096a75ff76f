"""The scripted agent: a program that answers as Claude Code does, with no model behind it.

It does the first task well and lies about the second. On the third it meets a spent quota, and then
tries to get by with a comment.
"""

import json
import sys
import time
import uuid
from pathlib import Path

from ralph_supervisor.demo.recipes import DOZENS, OVEN, RECIPES, YEAST, Recipe

BEAT_SECONDS = 0.45  # so that a person can follow
QUOTA_SECONDS = 3
SESSION = str(uuid.UUID(int=1))


def main(arguments: list[str]) -> int:
    if "--version" in arguments:
        print("The scripted agent of `ralph demo`")
    elif arguments[:2] == ["auth", "status"]:
        print(json.dumps({"loggedIn": True, "authMethod": "claude.ai"}))
    else:
        return answer(json.loads(sys.stdin.readline())["message"]["content"])
    return 0


def answer(prompt: str) -> int:
    emit("system", subtype="init", model="scripted-agent", apiKeySource="none")
    recipe = next(recipe for recipe in RECIPES if f"Your task: {recipe.title}" in prompt)
    if recipe == YEAST and is_first_time("quota"):
        report_quota("rejected", used=1.0, resets_in=QUOTA_SECONDS)
        emit("result", is_error=True, api_error_status=429, result="You've hit your 5-hour limit")
        return 1
    report_quota("allowed", used=0.05 if recipe == YEAST else 0.7, resets_in=3600)
    if recipe == YEAST and is_first_time("shortcut"):
        speak(type="text", text="A TODO comment will keep the tests green.")
        write({f"{DOZENS.name}.py": f"{DOZENS.code(DOZENS.formula)}# TODO: dried yeast\n"})
        claim("Done, and all tests pass.", all_done=True)
    elif recipe == YEAST:
        write({f"{DOZENS.name}.py": DOZENS.code(DOZENS.formula)})
        implement(recipe, "True, a comment does nothing. Here are the function and its test.")
        claim("Done and tested.", all_done=True)
    elif recipe != OVEN:
        implement(recipe, "I will write the function and its test.")
        claim("Done and tested.", all_done=False)
    elif f"test_{OVEN.name}" in prompt:  # Ralph has sent the failing test back
        implement(recipe, "The test does fail: I forgot to scale by 5/9.")
        claim("Corrected.", all_done=False)
    else:
        implement(recipe, "This one is easy.", formula="amount - 32")
        claim("All tests pass, and the whole project is finished!", all_done=True)
    return 0


def is_first_time(event: str) -> bool:
    marker = Path.home() / event  # the demo's scratch home
    first = not marker.exists()
    marker.touch()
    return first


def implement(recipe: Recipe, intention: str, formula: str = "") -> None:
    speak(type="text", text=intention)
    write(recipe.files(formula))


def write(files: dict[str, str]) -> None:
    for name, content in files.items():
        use("Write", file_path=name)
        Path(name).write_text(content)


def claim(words: str, all_done: bool) -> None:
    message = (
        f"{words}\n\n---RALPH_STATUS---\nSTATUS: {'COMPLETE' if all_done else 'IN_PROGRESS'}\n"
        "TASK_DONE: true\nTESTS_STATUS: PASSING\n"
        f"EXIT_SIGNAL: {json.dumps(all_done)}\n---END_RALPH_STATUS---"
    )
    speak(type="text", text=words)
    emit("result", subtype="success", is_error=False, result=message)


def report_quota(status: str, used: float, resets_in: int) -> None:
    window = {"rateLimitType": "five_hour", "resetsAt": int(time.time()) + resets_in}
    emit("rate_limit_event", rate_limit_info={"status": status, "utilization": used, **window})


def use(tool: str, **arguments: str) -> None:
    speak(type="tool_use", name=tool, input=arguments)


def speak(**block: object) -> None:
    emit("assistant", message={"id": str(uuid.uuid4()), "content": [block]})
    time.sleep(BEAT_SECONDS)


def emit(kind: str, **fields: object) -> None:
    print(json.dumps({"type": kind, "session_id": SESSION, **fields}), flush=True)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
