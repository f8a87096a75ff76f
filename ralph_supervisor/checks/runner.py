"""Running one check and saying how it went."""

import asyncio
import os
import re
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ralph_supervisor.checks.bodies import bodies
from ralph_supervisor.checks.bytecode import has_stale_bytecode
from ralph_supervisor.checks.detection.python_project import own_programs
from ralph_supervisor.checks.detection.steps import Recipes, reader
from ralph_supervisor.checks.reading.output import Output
from ralph_supervisor.core.checks import Check, CheckResult, Status
from ralph_supervisor.masking import MODEL_PREFIXES, Mask, is_secret
from ralph_supervisor.processes.running import Exit, run_process
from ralph_supervisor.text import duration

Confine = Callable[[list[str], dict[str, str], Path], tuple[list[str], dict[str, str]]]

# However pytest is reached, it must name every failure, or an old one could hide a new one.
_PYTEST_OPTIONS = "--continue-on-collection-errors --maxfail=0 -rfE"
_PLACEHOLDER, _NOTHING = "The script is only a placeholder.", "It found nothing to check."


async def run_check(
    check: Check,
    root: Path,
    *,
    timeout: float,
    stop: asyncio.Event,
    log: Path,
    mask: Mask,
    confine: Confine | None = None,
    variables: Mapping[str, str] | None = None,
) -> CheckResult:
    """A check that `stop` cuts short has "timed_out". OSError means Ralph's own trouble."""
    began = time.monotonic()
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("w", encoding="utf-8") as file, _environment(check, root, variables or {}) as env:
        output = Output(root, file, mask)
        argv = [shutil.which("bash") or "/bin/sh", "-c", check.command.replace("\0", "")]
        if confine:
            argv, env = confine(argv, env, root)
        ended = await run_process(
            argv, cwd=root, env=env, timeout=timeout, stop=stop, on_line=output.take
        )
        output.finish()
    status, note = _judge(check, ended, output, root)
    empty = note in (_PLACEHOLDER, _NOTHING)
    seconds = time.monotonic() - began
    if status == "timed_out":
        note = f"{note} after {duration(seconds)}."
    failures = output.failures(check.kind == "tests") if status in ("failed", "timed_out") else ()
    excerpt = "" if status == "passed" else output.excerpt.text(failures, mask(note))
    known = bodies(failures, reader(root))
    return CheckResult(check, status, failures, excerpt, str(log), seconds, known, empty)


def _judge(check: Check, ended: Exit, output: Output, root: Path) -> tuple[Status, str]:
    if ended.why != "exited":
        return "timed_out", "Stopped" if ended.why == "stopped" else "Timed out"
    recipes = Recipes(reader(root))
    if recipes.is_placeholder(check.command):
        return "absent", _PLACEHOLDER
    steps = recipes.steps(check.command)
    named = ended.code != 0 and output.failures(of_tests=True)
    if not named and output.absence.found_no_tests(ended.code, steps):
        return "absent", _NOTHING
    if ended.code == 0:
        return "passed", ""
    if not named and (missing := output.absence.missing_program(ended.code, steps, root)):
        if not check.detected:
            return "cannot_start", f"{missing} is not installed, or cannot be run."
        # A program of the project's own is not something that one installs.
        if "/" not in missing or re.search(r"env/bin/|node_modules/", missing):
            return "absent", f"{missing} is not installed."
    return "failed", "" if named else f"It ended with exit code {ended.code}."


@contextmanager
def _environment(check: Check, root: Path, more: Mapping[str, str]) -> Iterator[dict[str, str]]:
    env = {
        name: value for name, value in {**os.environ, **more}.items() if not _is_credential(name)
    }
    env["CI"] = "1"
    env["PYTEST_ADDOPTS"] = f"{_PYTEST_OPTIONS} {env.get('PYTEST_ADDOPTS', '')}".strip()
    if check.detected and (programs := own_programs(root, check.command)):
        env["PATH"] = os.pathsep.join([str(programs), *os.get_exec_path(env)])
    if has_stale_bytecode(root):
        with TemporaryDirectory(prefix="ralph-", ignore_cleanup_errors=True) as empty:
            yield env | {"PYTHONPYCACHEPREFIX": empty}
    else:
        yield env


def _is_credential(name: str) -> bool:
    of_a_model = name.startswith(MODEL_PREFIXES) and is_secret(name)
    return of_a_model or name in ("AWS_BEARER_TOKEN_BEDROCK", "NOTIFY_URLS")
