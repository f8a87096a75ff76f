"""A Python project's own environment, and the commands that run in it."""

import os
import re
import shlex
import shutil
import tomllib
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path

from ralph_supervisor.checks.detection.folders import NOT_OURS, uv_members
from ralph_supervisor.checks.detection.steps import Read, parsed, reader, table

_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "Pipfile")
_REQUIREMENTS = ("requirements-dev.txt", "requirements_dev.txt", "requirements-test.txt")
_TEST_FILE = r"test_.*\.py|.*_test\.py|tests?\.py"
_VENVS = (".venv", "venv", "env")
_MOST_FOLDERS = 150  # detection runs after every call, also in very large projects


def find(root: Path, files: Collection[str], read: Read, is_top: bool) -> "PythonProject | None":
    declared = any(name in files for name in (*_MANIFESTS, "pytest.ini", "tox.ini", "manage.py"))
    if not declared and not is_top:
        return None
    # With no manifest, a test deep in the tree is more likely some tool's than the project's.
    tests = list(islice(_test_files(root, anywhere=declared), 20))
    return PythonProject(root, read, tests, is_top) if declared or tests else None


def nearest(folder: Path, names: Iterable[str]) -> Path | None:
    """The first of these files in the folder or above it, within its repository."""
    for each in (folder.absolute(), *folder.absolute().parents):
        for name in names:
            if os.access(f"{each}/{name}", os.F_OK):
                return each / name
        if os.access(f"{each}/.git", os.F_OK):
            break
    return None


def own_programs(root: Path, command: str) -> Path | None:
    """Where a command that was detected before the project had an environment now belongs."""
    loose = re.match(r"(?:cd '?(.+?)'? && )?(?:PYTHONPATH=src )?(?:python3|pytest) ", command)
    if not loose or not (venv := _venv_of(root / (loose[1] or ""), is_top=not loose[1])):
        return None
    programs = (root / (loose[1] or "") / venv).resolve() / "bin"
    return programs if (programs / "pytest").exists() or "pytest" not in command else None


class PythonProject:
    def __init__(self, root: Path, read: Read, tests: list[Path], is_top: bool) -> None:
        self._root, self._read = root, read
        self._manifest = parsed(read("pyproject.toml"), tomllib.loads)
        self._tools = table(self._manifest, "tool")
        self._venv = _venv_of(root, is_top)
        lock = nearest(root, ("uv.lock", "poetry.lock"))
        self._lock = lock.name if lock and lock.parent == root.absolute() else ""
        self._in_workspace = bool(lock and not self._lock and uv_members(reader(lock.parent)))
        self.is_apart = bool(self._lock) or self._venv in _VENVS
        self.tests = tests
        text = "\n".join(map(read, (*_MANIFESTS, *_REQUIREMENTS)))
        self.needs = set(re.findall(r"""(?m)(?:^|["'])[ \t]*([\w-]+)""", text.lower()))

    @cached_property
    def name(self) -> str:
        declared = table(self._tools, "poetry") | table(self._manifest, "project")
        setup = self._read("setup.cfg") + self._read("setup.py")
        named = re.search(r"""(?m)^name *= *([\w.-]+)$|\bname *= *["']([\w.-]+)["']""", setup)
        return str(declared.get("name") or ((named[1] or named[2]) if named else ""))

    @cached_property
    def manager(self) -> str:
        by_lock = "uv" if self._in_workspace else self._lock.removesuffix(".lock")
        return by_lock or next((m for m in ("poetry", "uv") if m in self._tools), "pip")

    @cached_property
    def testpaths(self) -> list[str]:
        settings = table(self._tools, "pytest") | table(self._tools, "pytest", "ini_options")
        text = "\n".join(map(self._read, ("pytest.ini", "tox.ini", "setup.cfg")))
        listed = re.search(r"(?m)^testpaths *=(.*(?:\n[ \t]+.*)*)", text)
        paths = settings.get("testpaths") or (listed[1] if listed else [])
        return paths if isinstance(paths, list) else str(paths).split()

    @property
    def has_tests(self) -> bool:
        return bool(self.tests or self.testpaths or self._tox_runs)

    @cached_property
    def _tox_runs(self) -> str:
        """The commands of tox's default environment."""
        section = re.search(r"(?ms)^\[testenv\]$(.*?)(?=^\[|\Z)", self._read("tox.ini"))
        commands = re.search(r"(?m)^commands *=(.*(?:\n[ \t]+.*)*)", section[1] if section else "")
        is_fit = commands and not re.search(r"upload|publish|deploy|watch", commands[1])
        return commands[1] if commands and is_fit else ""

    def install(self) -> str:
        if self.manager != "pip":
            return "uv sync" if self.manager == "uv" else "poetry install"
        pip = f"{self._python} -m pip install"
        if "project" in self._manifest or self._read("setup.py"):
            return f"{pip} -e ."
        return f"{pip} -r requirements.txt" if self._read("requirements.txt") else ""

    def run(self) -> str:
        if self._read("manage.py"):
            return f"{self._python} manage.py runserver"
        package = self.name.replace("-", "_").lower()
        runs = any(self._read(f"{folder}/{package}/__main__.py") for folder in (".", "src"))
        return f"{self._python} -m {shlex.quote(package)}" if package and runs else ""

    def test(self) -> str:
        uses_pytest = "pytest" in self.needs or self._configures("pytest", "conftest.py")
        if self._read("manage.py") and not uses_pytest and "pytest-django" not in self.needs:
            return f"{self._python} manage.py test"
        is_loose = not self._venv and self.manager == "pip"
        # tox is slower, so it is for a runner of the project's own, or where only tox is installed.
        if self._tox_runs and (not self.tests or shutil.which("tox")):
            is_usual = re.search(r"py\.?test|unittest", self._tox_runs)
            if not is_usual or (is_loose and not shutil.which("pytest")):
                return "tox -e py"
        # With no environment of its own, the tests would import another copy of the code, or none.
        source = "PYTHONPATH=src " if is_loose and any(self._root.glob("src/*/__init__.py")) else ""
        if not self._has_pytest() and self._is_plain_unittest():
            return f"{source}{self._python} -m unittest{self._discovery()}"
        pytest = "pytest" if is_loose and _pytest_is_apart() else "python -m pytest"
        return f"{source}{self._tool(pytest, 'pytest')} --continue-on-collection-errors"

    def typecheck(self) -> str:
        if self._configures("mypy", ".mypy.ini"):
            settings = "".join(map(self._read, ("mypy.ini", ".mypy.ini", "setup.cfg")))
            listed = re.search(r"(?m)^(files|packages|modules) *=", settings)
            knows_where = listed or {"files", "packages", "modules"} & {*table(self._tools, "mypy")}
            where = "src" if (self._root / "src").is_dir() else "."
            return self._tool("mypy" if knows_where else f"mypy {where}")
        return self._tool("pyright") if self._configures("pyright", "pyrightconfig.json") else ""

    def lint(self) -> str:
        if self._configures("ruff", "ruff.toml", ".ruff.toml"):
            return self._tool("ruff check --no-fix")
        if self._configures("flake8", ".flake8"):
            return self._tool(f"flake8 --extend-exclude {self._venv}" if self._venv else "flake8")
        return ""

    @property
    def _python(self) -> str:
        return self._tool("python")

    def _tool(self, command: str, package: str = "") -> str:
        if self.manager == "uv" and (shutil.which("uv") or not self._venv):
            shared = "--all-packages " * self._in_workspace  # the root may hold the test tools
            return f"uv run {shared}{self._uv_option(package or command.split()[0])}{command}"
        if self._venv:
            return f"{self._venv}/bin/{command}"
        if self.manager == "poetry":
            return f"poetry run {command}"
        return re.sub(r"^python\b", "python3", command)

    def _uv_option(self, package: str) -> str:
        """Unasked, uv installs only the dependencies and the group `dev`."""
        groups = table(self._manifest, "dependency-groups")
        extras = table(self._manifest, "project", "optional-dependencies")
        places = [
            f"--{kind} {shlex.quote(name)} "
            for kind, lists in (("group", groups), ("extra", extras))
            for name, needs in lists.items()
            if re.search(rf"'{package}(?![\w-])", repr(needs))
        ]
        return "" if "--group dev " in places else next(iter(places), "")

    def _configures(self, tool: str, *files: str) -> bool:
        shared = self._read("setup.cfg") + self._read("tox.ini")
        own_file = any((self._root / name).exists() for name in (f"{tool}.ini", *files))
        return tool in self._tools or own_file or f"[{tool}]" in shared or f":{tool}]" in shared

    def _has_pytest(self) -> bool:
        if " run " in self._python:
            return "pytest" in self.needs
        if self._venv:
            return (self._root / self._venv / "bin/pytest").exists()
        # pyenv and its like have a shim for whatever any of their Pythons has.
        return not _pytest_is_apart() and "/shims/" not in (shutil.which("pytest") or "/shims/")

    def _is_plain_unittest(self) -> bool:
        texts = [self._read(str(path)) for path in self.tests]
        needs_pytest = r"(?m)^(import pytest|from pytest|(async )?def test)"
        return any("unittest" in text for text in texts) and not any(
            re.search(needs_pytest, text) for text in texts
        )

    def _discovery(self) -> str:
        """unittest looks only in packages, and only for test*.py, unless it is told otherwise."""
        first = self.tests[0]
        in_package = all((self._root / f / "__init__.py").exists() for f in first.parents[:-1])
        options = "" if in_package else f" -s {shlex.quote(str(first.parent))}"
        options += "" if first.name.startswith("test") else " -p '*test*.py'"
        return f" discover{options}" if options else ""


def _venv_of(root: Path, is_top: bool) -> str:
    """A package in a subfolder may use the environment of a folder above it."""
    if is_top:
        return next((venv for venv in _VENVS if (root / venv / "pyvenv.cfg").exists()), "")
    found = nearest(root, [f"{venv}/pyvenv.cfg" for venv in _VENVS])
    return os.path.relpath(found.parent, root) if found else ""


def _pytest_is_apart() -> bool:
    """Whether the pytest on PATH may belong to another Python than python3, as with pipx."""
    python, pytest = shutil.which("python3"), shutil.which("pytest")
    return bool(pytest) and not (python and Path(python).with_name("pytest").exists())


def _is_package(files: Collection[str]) -> bool:
    return "__init__.py" not in files and any(name in files for name in _MANIFESTS)


def _test_files(root: Path, anywhere: bool) -> Iterator[Path]:
    """Nearest the root first, and folders named for tests before others."""
    folders = [Path()]
    for folder in islice(folders, _MOST_FOLDERS):
        _, names, files = next(os.walk(root / folder), ("", [], []))
        is_another = folder.parts and not folder.name.startswith("test") and _is_package(files)
        if "pyvenv.cfg" not in files and not is_another:
            yield from (folder / name for name in sorted(files) if re.fullmatch(_TEST_FILE, name))
            folders += [
                folder / name
                for name in sorted(names, key=lambda name: (not name.startswith("test"), name))
                if not NOT_OURS.search(f"{name}/")
                if anywhere or folder.parts or name in ("test", "tests")
            ]
