"""Running one check and saying how it went."""

import asyncio
import os
import re
import shutil
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from ralph_supervisor.checks.bodies import bodies
from ralph_supervisor.checks.bytecode import has_stale_bytecode
from ralph_supervisor.checks.chains import script_for
from ralph_supervisor.checks.detection.python_project import own_programs
from ralph_supervisor.checks.detection.steps import Recipes, reader
from ralph_supervisor.checks.injection import inject
from ralph_supervisor.checks.reading.absence import Absence
from ralph_supervisor.checks.reading.excerpt import excerpt_of
from ralph_supervisor.checks.reading.failures import Failures, failures_of
from ralph_supervisor.checks.reading.output import Output, unmarked
from ralph_supervisor.checks.reading.reports import Reports
from ralph_supervisor.core.checks import NOT_LOADED, Check, CheckResult, Selection, Status
from ralph_supervisor.masking import MODEL_PREFIXES, Mask, is_secret
from ralph_supervisor.processes.running import Exit, run_process
from ralph_supervisor.text import duration, plain

Confine = Callable[[list[str], dict[str, str], Path], tuple[list[str], dict[str, str]]]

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
    only: Selection | None = None,
) -> CheckResult:
    """A check that `stop` cuts short has "timed_out". OSError means Ralph's own trouble."""
    began, recipes = time.monotonic(), Recipes(reader(root))
    log.parent.mkdir(parents=True, exist_ok=True)
    with (
        log.open("w", encoding="utf-8") as file,
        TemporaryDirectory(prefix="ralph-", ignore_cleanup_errors=True) as temporary,
    ):
        output, scratch = Output(file, mask), Path(temporary).resolve()
        env = inject(
            check.command, scratch, root, _environment(check, root, scratch, variables or {}), only
        )
        script = script_for(check.command.replace("\0", ""), recipes, scratch, bool(only))
        argv = [shutil.which("bash") or "/bin/sh", "-c", script]
        if confine:
            argv, env = confine(argv, env, root)
        ended = await run_process(
            argv, cwd=root, env=env, timeout=timeout, stop=stop, on_line=output.take
        )
        lines = output.finish()
        reports = Reports(scratch / "out", root, lambda text: mask(plain(text)))
    narrowed = bool(only) and reports.could_select
    is_suspect = narrowed or ended != Exit(0, "exited")
    found = failures_of(check, root, reports, lines, narrowed) if is_suspect else Failures()
    passed, skipped = reports.named("passed"), reports.named("skipped")
    tests = len(passed) + sum(not name.endswith(NOT_LOADED) for name in reports.failures)
    here = f"{root.resolve()}/"
    lines = [line.replace(f"file://{here}", "").replace(here, "") for line in unmarked(lines)]
    status: Status
    if ended.why != "exited":
        why = "Stopped" if ended.why == "stopped" else "Timed out"
        status, note = "timed_out", f"{why} after {duration(time.monotonic() - began)}."
    elif found.names:
        status, note = "failed", ""
    elif narrowed and not (found.steps and ended.code):
        status, note = ("passed", "") if passed or skipped else ("absent", _NOTHING)
    elif passed and not ended.code:
        status, note = "passed", ""
    else:
        status, note = _judge(check, ended.code, Absence(lines), recipes, root)
    failures = found.all if status in ("failed", "timed_out") else ()
    return CheckResult(
        check,
        status,
        failures,
        excerpt="" if status == "passed" else excerpt_of(lines, failures, mask(note)),
        log=str(log),
        seconds=time.monotonic() - began,
        bodies=bodies(failures, reader(root)),
        empty=note in (_PLACEHOLDER, _NOTHING),
        tests=tests,
        passed=passed,
        skipped=skipped,
        unresolved=found.unresolved,
        narrowed=narrowed,
    )


def _judge(
    check: Check, code: int | None, absence: Absence, recipes: Recipes, root: Path
) -> tuple[Status, str]:
    """Where no failure has a name."""
    if recipes.is_placeholder(check.command):
        return "absent", _PLACEHOLDER
    steps = recipes.steps(check.command)
    if absence.found_no_tests(code, steps):
        return "absent", _NOTHING
    if code == 0:
        return "passed", ""
    if missing := absence.missing_program(code, steps, root):
        if not check.detected:
            return "cannot_start", f"{missing} is not installed, or cannot be run."
        # A program of the project's own is not something that one installs.
        if "/" not in missing or re.search(r"env/bin/|node_modules/|vendor/bin/", missing):
            return "absent", f"{missing} is not installed."
    return "failed", f"It ended with exit code {code}."


def _environment(
    check: Check, root: Path, scratch: Path, more: Mapping[str, str]
) -> dict[str, str]:
    env = {
        name: value for name, value in {**os.environ, **more}.items() if not _is_credential(name)
    }
    env |= {"CI": "1", "RALPH_STEP": "0"}
    if check.detected and (programs := own_programs(root, check.command)):
        env["PATH"] = os.pathsep.join([str(programs), *os.get_exec_path(env)])
    if "PYTHONPYCACHEPREFIX" in env or has_stale_bytecode(root):
        env["PYTHONPYCACHEPREFIX"] = str(scratch / "out/bytecode")
    return env


def _is_credential(name: str) -> bool:
    of_a_model = name.startswith(MODEL_PREFIXES) and is_secret(name)
    return of_a_model or name in ("AWS_BEARER_TOKEN_BEDROCK", "NOTIFY_URLS")
