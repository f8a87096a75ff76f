"""Reaching a check's test runners through the environment, whatever stands in between."""

import json
import os
import shlex
import shutil
import sys
from pathlib import Path

from ralph_supervisor.checks.detection.steps import MAKEFILES, Read, Recipes, reader
from ralph_supervisor.checks.shims.main import PYTHONS, RUNNERS
from ralph_supervisor.core.checks import NOT_LOADED, Selection

_HERE = Path(__file__).parent
_HOOKS = (
    "sitecustomize.py",
    "ralph_report.py",
    "node.cjs",
    "report.rb",
    "report.exs",
    "init.gradle",
)
# Where the hooks do not reach it, pytest must still name every failure in its text.
_PYTEST_OPTIONS = "--continue-on-collection-errors --maxfail=0 -rfE"
_TOX = ";".join(
    f"{table}.pass_env+=PYTHONPATH,PYTHONPYCACHEPREFIX,RALPH_STEP"
    for table in ("testenv", "env_run_base", "tool.tox.env_run_base")
)
_SEPARATORS = {"PATH": ":", "PYTHONPATH": ":", "TOX_OVERRIDE": ";"}
_OTHER_SCRIPTS = """case $npm_lifecycle_event in
*test* | *spec* | *lint* | *check* | *type* | *unit* | verify | validate | ci) ;;
*) unset RALPH_LATER; exec /bin/sh "$@" ;;
esac
"""


def inject(
    command: str, folder: Path, root: Path, env: dict[str, str], only: Selection | None
) -> dict[str, str]:
    """Fills the scratch folder, and gives the environment that leads to it."""
    read = reader(root)
    for name in ("bin", "out"):
        (folder / name).mkdir()
    for name in _HOOKS:
        shutil.copyfile(_HERE / "hooks" / name, folder / name)
    _program(folder / "script-shell", _OTHER_SCRIPTS + _start("script_shell", "-I", folder))
    _program(folder / "shim", _start("shims.main", "-IS", folder))
    for program in (*RUNNERS, *(PYTHONS if _sets_python_path(command, read) else ())):
        if shutil.which(program, path=env.get("PATH")):
            _program(folder / "bin" / program, _start("shims.main", "-IS", folder, program))
    added = {
        "PATH": str(folder / "bin"),
        "PYTHONPATH": str(folder),
        "PYTEST_ADDOPTS": _PYTEST_OPTIONS,
        "NODE_OPTIONS": f"--require {json.dumps(str(folder / 'node.cjs'), ensure_ascii=False)}",
        "RUBYOPT": "" if " " in str(folder) else f"-r{folder}/report.rb",  # it has no quotes
        "TOX_OVERRIDE": _TOX,
    }
    # The separator is part of what the hooks take out again.
    added = {
        name: ours + _SEPARATORS.get(name, " ") * bool(env.get(name))
        for name, ours in added.items()
    }
    env = env | {name: ours + env.get(name, "") for name, ours in added.items()}
    settings = {"NX_SKIP_NX_CACHE": "true", "NX_DAEMON": "false"}
    if "script-shell" not in read(".npmrc"):
        settings["npm_config_script_shell"] = str(folder / "script-shell")
    if (root / "pnpm-workspace.yaml").exists():  # npm warns of a setting that it does not know
        settings |= {"npm_config_bail": "false", "pnpm_config_bail": "false"}
    settings = {name: value for name, value in settings.items() if name not in env}
    settings["RALPH_REPORTS"] = str(folder / "out")  # the sandbox opens it for writing
    request = {"only": only and _by_file(only, root), "added": added | settings}
    (folder / "request.json").write_text(json.dumps(request))
    return env | settings


def _sets_python_path(command: str, read: Read) -> bool:
    """Python gets a shim only then, as a build system would remember where it found it."""
    words = [word for step in Recipes(read).steps(command) for word in step]
    files = [*MAKEFILES, "justfile", "Taskfile.yml", *(w for w in words if w.endswith(".sh"))]
    return any("PYTHONPATH" in read(file) for file in files)


def _start(module: str, flags: str, *arguments: object) -> str:
    code = (
        f"import sys; sys.path.insert(0, {str(_HERE.parent.parent)!r}); "
        f"from {__package__}.{module} import main; sys.exit(main(*sys.argv[1:]))"
    )
    return f'exec {shlex.join([sys.executable, flags, "-c", code, *map(str, arguments)])} "$@"\n'


def _program(file: Path, text: str) -> None:
    file.write_text(f"#!/bin/sh\n{text}")
    file.chmod(0o755)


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
