"""The one way to run git: no hooks, no prompts, and out of reach of Ctrl+C."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from subprocess import PIPE
from typing import TypeVar

from ralph_supervisor.errors import RalphError
from ralph_supervisor.text import one_line

_CONFIG = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=",
    "core.safecrlf=false",
    "log.showSignature=false",
    "submodule.recurse=false",
    "gc.auto=0",
    "core.quotePath=false",
)
_ENVIRONMENT = {"LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}
# Set inside a hook or an alias, these would point git at other files than those in `root`.
NOT_INHERITED = {
    *("GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX"),
    *(f"GIT_{kind}_PATHSPECS" for kind in ("LITERAL", "GLOB", "NOGLOB", "ICASE")),
}
_LOCK_SECONDS = 4

A = TypeVar("A")
B = TypeVar("B")
Result = subprocess.CompletedProcess[bytes]


def git(
    root: Path,
    *args: str,
    check: bool = True,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    config: Sequence[str] = (),
) -> str:
    """Git's output without its last line end. Without `check`, a failure gives ""."""
    result = run_git(root, *args, check=check, stdin=stdin, env=env, config=config)
    return "" if result.returncode else os.fsdecode(result.stdout).removesuffix("\n")


def succeeds(root: Path, *args: str) -> bool:
    return run_git(root, *args, check=False).returncode == 0


def run_git(
    root: Path,
    *args: str,
    check: bool = True,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    config: Sequence[str] = (),
    timeout: float | None = None,
) -> Result:
    options = [word for setting in (*_CONFIG, *config) for word in ("-c", setting)]
    argv = ["git", "-C", str(root), *options, *args]
    inherited = {name: value for name, value in os.environ.items() if name not in NOT_INHERITED}
    environment = {**inherited, **_ENVIRONMENT, **(env or {})}
    result = _run(argv, environment, stdin, timeout)
    if _is_locked_out(result):
        result = _once_unlocked(lambda: _run(argv, environment, stdin, timeout))
    if check and result.returncode:
        words = one_line(result.stderr.decode(errors="replace"), 500)
        raise RalphError(f"{root}: git {args[0]} failed: {words or f'exit {result.returncode}'}")
    return result


def together(first: Callable[[], A], second: Callable[[], B]) -> tuple[A, B]:
    """Git's start-up is most of the time between two calls, and it needs no lock of Python's."""
    with ThreadPoolExecutor(1) as pool:
        begun, result = pool.submit(first), second()
        return begun.result(), result


def _is_locked_out(result: Result) -> bool:
    return result.returncode != 0 and b".lock': File exists" in result.stderr


def _once_unlocked(attempt: Callable[[], Result]) -> Result:
    """An editor's own git often holds the index for a moment."""
    import tenacity  # seldom needed, and slow to load

    return tenacity.Retrying(
        retry=tenacity.retry_if_result(_is_locked_out),
        wait=tenacity.wait_exponential(multiplier=0.05, max=1),
        stop=tenacity.stop_after_delay(_LOCK_SECONDS),
        retry_error_callback=lambda state: state.outcome and state.outcome.result(),
    )(attempt)


def _run(argv: list[str], env: dict[str, str], stdin: bytes, timeout: float | None) -> Result:
    with ExitStack() as stack:
        source = subprocess.DEVNULL
        if stdin:
            # A file, not a pipe: git outlives a killed Ralph and must not act on half its input.
            file = stack.enter_context(tempfile.TemporaryFile())
            file.write(stdin)
            file.seek(0)
            source = file.fileno()
        try:
            process = subprocess.Popen(
                argv, stdin=source, stdout=PIPE, stderr=PIPE, env=env, start_new_session=True
            )
        except FileNotFoundError as error:
            raise RalphError("git is not on PATH. Install git 2.30 or later.") from error
    try:
        output, errors = process.communicate(timeout=timeout)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        output, errors = process.communicate()[0], b"it did not answer in time"
    return subprocess.CompletedProcess(argv, process.returncode, output, errors)
