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
from ralph_supervisor.checks.chains import without_linters
from ralph_supervisor.checks.detection.python_project import own_programs
from ralph_supervisor.checks.detection.steps import Recipes, reader
from ralph_supervisor.checks.injection import inject
from ralph_supervisor.checks.reading.output import Output
from ralph_supervisor.checks.reading.reports import Reports, only_misses_a_name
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
    began = time.monotonic()
    log.parent.mkdir(parents=True, exist_ok=True)
    with (
        log.open("w", encoding="utf-8") as file,
        TemporaryDirectory(prefix="ralph-", ignore_cleanup_errors=True) as temporary,
    ):
        output, scratch = Output(root, file, mask), Path(temporary).resolve()
        env = inject(scratch, root, _environment(check, root, scratch, variables or {}), only)
        command = (without_linters(check.command) if only else check.command).replace("\0", "")
        command = re.sub(r"(?<![^\s(;&])PYTHONPATH=(?=\S)", rf"\g<0>{scratch}:", command)
        argv = [shutil.which("bash") or "/bin/sh", "-c", command]
        if confine:
            argv, env = confine(argv, env, root)
        ended = await run_process(
            argv, cwd=root, env=env, timeout=timeout, stop=stop, on_line=output.take
        )
        output.finish()
        reports = Reports(scratch / "out", root, lambda text: mask(plain(text)))
    failures, passed, skipped = reports.failures, reports.named("passed"), reports.named("skipped")
    unresolved, narrowed = reports.named("unresolved"), bool(only) and reports.found
    tests = len(passed) + sum(not name.endswith(NOT_LOADED) for name in failures)
    status, note = _judge(check, ended, output, root)
    if ended.why == "exited" and failures and (ended.code or narrowed):
        status, note = "failed", ""
    elif ended.why == "exited" and narrowed:
        status, note = ("passed", "") if passed or skipped else ("absent", _NOTHING)
    empty = note in (_PLACEHOLDER, _NOTHING)
    seconds = time.monotonic() - began
    if status == "timed_out":
        note = f"{note} after {duration(seconds)}."
    if status in ("failed", "timed_out") and not failures:
        failures = output.failures(check.kind == "tests")
        unresolved = failures if only_misses_a_name(output.excerpt.text(())) else ()
    excerpt = "" if status == "passed" else output.excerpt.text(failures, mask(note))
    known = bodies(failures, reader(root))
    return CheckResult(
        *(check, status, failures, excerpt, str(log), seconds, known, empty),
        *(tests, passed, skipped, unresolved, narrowed),
    )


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


def _environment(
    check: Check, root: Path, scratch: Path, more: Mapping[str, str]
) -> dict[str, str]:
    env = {
        name: value for name, value in {**os.environ, **more}.items() if not _is_credential(name)
    }
    env["CI"] = "1"
    if check.detected and (programs := own_programs(root, check.command)):
        env["PATH"] = os.pathsep.join([str(programs), *os.get_exec_path(env)])
    if "PYTHONPYCACHEPREFIX" in env or has_stale_bytecode(root):
        env["PYTHONPYCACHEPREFIX"] = str(scratch / "out/bytecode")
    return env


def _is_credential(name: str) -> bool:
    of_a_model = name.startswith(MODEL_PREFIXES) and is_secret(name)
    return of_a_model or name in ("AWS_BEARER_TOKEN_BEDROCK", "NOTIFY_URLS")
