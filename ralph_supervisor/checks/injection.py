"""Reaching a check's test runners through the environment, whatever stands in between."""

import json
import os
import shlex
import shutil
import sys
from pathlib import Path

from ralph_supervisor.checks.shims.main import PROGRAMS
from ralph_supervisor.core.checks import NOT_LOADED, Selection

_HERE = Path(__file__).parent
# Where the hooks do not reach it, pytest must still name every failure in its text.
_PYTEST_OPTIONS = "--continue-on-collection-errors --maxfail=0 -rfE"
_SHIM = (
    f"import sys; sys.path.append({str(_HERE.parent.parent)!r}); "
    "from ralph_supervisor.checks.shims.main import main; sys.exit(main(*sys.argv[1:]))"
)


def inject(folder: Path, root: Path, env: dict[str, str], only: Selection | None) -> dict[str, str]:
    """Fills the scratch folder, and gives the environment that leads to it."""
    for name in ("bin", "out"):
        (folder / name).mkdir()
    for name in ("sitecustomize.py", "ralph_report.py", "node.cjs"):
        shutil.copyfile(_HERE / "hooks" / name, folder / name)
    for program in PROGRAMS:
        if shutil.which(program, path=env.get("PATH")):
            argv = [sys.executable, "-ISc", _SHIM, str(folder), program]
            (folder / "bin" / program).write_text(f'#!/bin/sh\nexec {shlex.join(argv)} "$@"\n')
            (folder / "bin" / program).chmod(0o755)
    added = {
        "PATH": str(folder / "bin"),
        "PYTHONPATH": str(folder),
        "PYTEST_ADDOPTS": _PYTEST_OPTIONS,
        "NODE_OPTIONS": f"--require {json.dumps(str(folder / 'node.cjs'), ensure_ascii=False)}",
        "RALPH_REPORTS": str(folder / "out"),  # the sandbox opens it for writing
    }
    request = {"only": only and _by_file(only, root), "added": added}
    (folder / "request.json").write_text(json.dumps(request))
    return env | {name: _before(name, ours, env.get(name)) for name, ours in added.items()}


def _before(name: str, ours: str, theirs: str | None) -> str:
    if not theirs or name == "RALPH_REPORTS":
        return ours
    return f"{ours}{':' if name.endswith('PATH') else ' '}{theirs}"


def _by_file(only: Selection, root: Path) -> dict[str, list[str]]:
    """Each file that exists, with the names of its tests; none for all of them."""
    names: dict[str, list[str]] = {}
    for test in (*only.files, *only.tests):
        file, _, name = test.removesuffix(NOT_LOADED).partition("::")
        names.setdefault(file, []).append(name)
    return {
        str((root / file).resolve()): tests if all(tests) else []
        for file, tests in names.items()
        if os.path.exists(root / file)  # noqa: PTH110
    }
