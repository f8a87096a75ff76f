"""Reaching a check's test runners through the environment, whatever stands in between."""

import json
import os
import shlex
import shutil
import sys
from pathlib import Path

from ralph_supervisor.checks.detection.steps import reader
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
_OTHER_SCRIPTS = """case $npm_lifecycle_event in
*test* | *spec* | *lint* | *check* | *type* | *unit* | verify | validate | ci) ;;
*) exec /bin/sh "$@" ;;
esac
"""


def inject(folder: Path, root: Path, env: dict[str, str], only: Selection | None) -> dict[str, str]:
    """Fills the scratch folder, and gives the environment that leads to it."""
    for name in ("bin", "out"):
        (folder / name).mkdir()
    for name in _HOOKS:
        shutil.copyfile(_HERE / "hooks" / name, folder / name)
    _program(folder / "script-shell", _OTHER_SCRIPTS + _start("script_shell", "-I", folder))
    _program(folder / "shim", _start("shims.main", "-IS", folder))
    for program in (*PYTHONS, *RUNNERS):
        if shutil.which(program, path=env.get("PATH")):
            _program(folder / "bin" / program, _start("shims.main", "-IS", folder, program))
    added = {
        "PATH": str(folder / "bin"),
        "PYTHONPATH": str(folder),
        "PYTEST_ADDOPTS": _PYTEST_OPTIONS,
        "NODE_OPTIONS": f"--require {json.dumps(str(folder / 'node.cjs'), ensure_ascii=False)}",
        "RUBYOPT": "" if " " in str(folder) else f"-r{folder}/report.rb",  # it has no quotes
        "RALPH_REPORTS": str(folder / "out"),  # the sandbox opens it for writing
    }
    settings = {"NX_SKIP_NX_CACHE": "true", "NX_DAEMON": "false"}
    if "script-shell" not in reader(root)(".npmrc"):
        settings["npm_config_script_shell"] = str(folder / "script-shell")
    if (root / "pnpm-workspace.yaml").exists():  # npm warns of a setting that it does not know
        settings |= {"npm_config_bail": "false", "pnpm_config_bail": "false"}
    settings["TOX_OVERRIDE"] = "testenv.pass_env+=PYTHONPATH,PYTHONPYCACHEPREFIX,RALPH_STEP"
    added |= {name: value for name, value in settings.items() if name not in env}
    request = {"only": only and _by_file(only, root), "added": added}
    (folder / "request.json").write_text(json.dumps(request))
    return env | {name: _before(name, ours, env.get(name)) for name, ours in added.items()}


def _start(module: str, flags: str, *arguments: object) -> str:
    code = (
        f"import sys; sys.path.insert(0, {str(_HERE.parent.parent)!r}); "
        f"from {__package__}.{module} import main; sys.exit(main(*sys.argv[1:]))"
    )
    return f'exec {shlex.join([sys.executable, flags, "-c", code, *map(str, arguments)])} "$@"\n'


def _program(file: Path, text: str) -> None:
    file.write_text(f"#!/bin/sh\n{text}")
    file.chmod(0o755)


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
