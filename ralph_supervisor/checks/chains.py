"""Running the steps of `A && B` in one shell, going on past one that fails.

Each step leaves a file `out/ID.step` with its folder, its text and then its exit code, and prints
a mark before and after its output. The id of a step within another begins with the other's.
"""

import re
import shlex
from pathlib import Path

from ralph_supervisor.checks.detection.shell import (
    Step,
    does_work,
    is_linter,
    program_of,
    runs_tests,
    simple_commands,
)
from ralph_supervisor.checks.detection.steps import Recipes
from ralph_supervisor.checks.shims.main import RUNNERS

MARK = "::ralph-step"
_TOKEN = r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\.|&&|\|\||[<>]&|&>|<<|\[\[|\$\{[^}]*\}|."""
# What follows one of these counts on it.
_PREPARES = (
    r"|cd|pushd|popd|source|\.|export|unset|set|eval|test|\[|command|which|nvm|conda"
    r"|cp|mv|ln|rm|mkdir|tar|git|docker|docker-compose"
)
_CHECKS = r"build|compile|type|smoke|e2e|verify|format|fmt|coverage"
_SHIPS = r"(?<!--)\b(deploy|publish|release|ship|push|upload|apply|commit|gh-pages)\b"
# Without --noEmit, tsc may build what the tests run.
_NEEDED = r"\b(py\.?test|unittest|jest|vitest|mocha)\b|^\S+ (--)?test\b|\btsc\b(?!.*--noEmit)"
_THRESHOLD = r"\bcoverage (report|xml|html|json)|\b(nyc|c8) (check-coverage|report)"
_BY_PATH = rf"""^(?:\w+=[^\s'"]* +)*(?=[^\s'"=]*/(?:{"|".join(RUNNERS)})(?:\s|$))"""
_FUNCTIONS = f"""ralph_mark() {{ [ -f /dev/stdout ] || echo "{MARK} $RALPH_STEP $1"; }}
ralph_begin() {{
  ralph_id=$ralph_outer.$1; export RALPH_STEP=$ralph_id
  printf '%s\\0' "$PWD" "$2" >"$ralph_out/$ralph_id.step"; ralph_mark begins
}}
ralph_end() {{
  printf %s "$1" >>"$ralph_out/$ralph_id.step"; ralph_mark ends
  [ "$ralph_code" != 0 ] || ralph_code=$1
  case $1 in 126 | 127 | 130) exit "$1" ;; esac
}}
ralph_stop() {{ [ "$ralph_code" = 0 ] || exit "$ralph_code"; }}
"""


def steps_of(command: str) -> list[str]:
    """The whole command is one step unless only `&&` joins its parts."""
    steps, depth = [""], 0
    for token in re.findall(_TOKEN, command.strip(), re.DOTALL):
        depth += (token == "(") - (token == ")")
        ends_a_list = depth <= 0 and token in ("||", ";", "&", "\n")
        if ends_a_list or depth < 0 or token in ("#", "`", "<<", "[[", "'", '"'):
            return [command]
        if token == "&&" and not depth:
            steps.append("")
        else:
            steps[-1] += token
    steps = [step.replace("\\\n", "").strip() for step in steps]
    return steps if all(steps) else [command]


def script_for(command: str, recipes: Recipes, scratch: Path, narrowed: bool) -> str:
    """For any POSIX shell. It ends with the first exit code that is not 0."""
    out = shlex.quote(str(scratch / "out"))
    start = f"ralph_out={out} ralph_code=${{ralph_code:-0}} ralph_outer=${{RALPH_STEP:-0}}.$$"
    return f"{_FUNCTIONS}{start}\n{_chain(command, recipes, scratch, narrowed)}"


def _chain(command: str, recipes: Recipes, scratch: Path, narrowed: bool) -> str:
    lines: list[str] = []
    moves: list[str] = []
    for number, step in enumerate(steps_of(command)):
        work = [each for each in recipes.steps(" && ".join([*moves, step])) if does_work(each)]
        if narrowed and work and all(map(_only_judges, work)):
            continue
        if not all(map(_is_harmless, work)) or re.search(_SHIPS, step):
            lines.append("ralph_stop")
        if step[:1] + step[-1:] == "()" and len(steps_of(step[1:-1])) > 1:
            inner = _chain(step[1:-1], recipes, scratch, narrowed)
            run = f"(ralph_outer=$ralph_id.0\n{inner})"
        else:
            run = f"eval {shlex.quote(_hooked(step, scratch))}"
        lines += [f"ralph_begin {number} {shlex.quote(step)}", f"{run}; ralph_last=$?"]
        lines.append("ralph_end $ralph_last")
        if re.fullmatch(_PREPARES, program := program_of(next(simple_commands(step), ()))):
            lines.append('[ "$ralph_last" = 0 ] || ralph_stop')
            moves += [step] * (program == "cd")
    return "\n".join([*lines, "ralph_stop\n"])


def _hooked(step: str, scratch: Path) -> str:
    """What the environment alone would not reach."""
    folder = shlex.quote(str(scratch))
    step = re.sub(_BY_PATH, lambda before: f"{before[0]}{folder}/shim ", step)
    if re.fullmatch(r"(npm|pnpm|yarn) (run )?test|yarn workspaces run [\w:-]+", step):
        # Nothing makes these go on past `pretest` or a package, so scripts put off their failure.
        later = '"$ralph_out/$ralph_id.later"'
        first_code = f'([ ! -e {later} ] || {{ read -r code _ <{later}; exit "$code"; }})'
        return f"RALPH_LATER={later} {step} && {first_code}"
    return re.sub(r"(?<![^\s(;&])PYTHONPATH=(?=\S)", lambda name: f"{name[0]}{folder}:", step)


def _only_judges(step: Step) -> bool:
    line = " ".join(step)
    return bool(re.search(_THRESHOLD, line)) or (is_linter(step) and not re.search(_NEEDED, line))


def _is_harmless(step: Step) -> bool:
    """Whether it may run after a failure, which its author did not expect."""
    line = " ".join(step)
    is_a_check = runs_tests(step) or is_linter(step) or re.search(_CHECKS, line)
    return bool(is_a_check) and not re.search(_SHIPS, line)
