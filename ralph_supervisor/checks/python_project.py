"""A Python project's own environment, and the commands that run in it."""

import os
import re
import shlex
import shutil
import tomllib
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path

from ralph_supervisor.checks.steps import Read, parsed, table

_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "Pipfile")
_REQUIREMENTS = ("requirements-dev.txt", "requirements_dev.txt", "requirements-test.txt")
_TEST_FILE = r"test_.*\.py|.*_test\.py|tests?\.py"
_NOT_SOURCE = ("node_modules", "venv", "env", "build", "dist", "target", "vendor", "__pycache__")
_MOST_FOLDERS = 300  # detection runs after every call, also in very large projects


def find(root: Path, read: Read) -> "PythonProject | None":
    declared = any((root / name).is_file() for name in (*_MANIFESTS, "pytest.ini", "manage.py"))
    # With no manifest, a test deep in the tree is more likely some tool's than the project's.
    tests = list(islice(_test_files(root, anywhere=declared), 20))
    return PythonProject(root, read, tests) if declared or tests else None


class PythonProject:
    def __init__(self, root: Path, read: Read, tests: list[Path]) -> None:
        self._root, self._read = root, read
        self._manifest = parsed(read("pyproject.toml"), tomllib.loads)
        self._tools = table(self._manifest, "tool")
        self._venv = next((v for v in (".venv", "venv", "env") if read(f"{v}/pyvenv.cfg")), "")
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
        by_lock = (m for m in ("uv", "poetry") if (self._root / f"{m}.lock").exists())
        return next(by_lock, next((m for m in ("poetry", "uv") if m in self._tools), "pip"))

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
        if not self._has_pytest() and self._is_plain_unittest():
            return f"{self._python} -m unittest{self._discovery()}"
        # A pytest on PATH may belong to another Python than python3, as with pipx.
        apart = self._python == "python3" and shutil.which("pytest") and not self._has_pytest()
        program = "pytest" if apart else f"{self._python} -m pytest"
        return f"{program} --continue-on-collection-errors"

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

    @cached_property
    def _runner(self) -> str:
        if self.manager == "uv" and shutil.which("uv"):
            return f"uv run {self._where_pytest_is()}"
        if self._venv:
            return f"{self._venv}/bin/"
        return "" if self.manager == "pip" else f"{self.manager} run "

    def _where_pytest_is(self) -> str:
        """Unasked, uv installs only the dependencies and the group `dev`."""
        groups = table(self._manifest, "dependency-groups")
        extras = table(self._manifest, "project", "optional-dependencies")
        places = [
            f"--{kind} {shlex.quote(name)} "
            for kind, lists in (("group", groups), ("extra", extras))
            for name, needs in lists.items()
            if re.search(r"'pytest(?![\w-])", repr(needs))
        ]
        return "" if "--group dev " in places else next(iter(places), "")

    @property
    def _python(self) -> str:
        return f"{self._runner}python" if self._runner else "python3"

    def _tool(self, command: str) -> str:
        return self._runner + command

    def _configures(self, tool: str, *files: str) -> bool:
        shared = self._read("setup.cfg") + self._read("tox.ini")
        own_file = any((self._root / name).exists() for name in (f"{tool}.ini", *files))
        return tool in self._tools or own_file or f"[{tool}]" in shared or f":{tool}]" in shared

    def _has_pytest(self) -> bool:
        if " run " in self._runner:
            return "pytest" in self.needs
        python = self._root / self._python if self._runner else shutil.which("python3")
        return python is not None and Path(python).with_name("pytest").exists()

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


def _test_files(root: Path, anywhere: bool) -> Iterator[Path]:
    """Nearest the root first, and folders named for tests before others."""
    folders = [Path()]
    for folder in islice(folders, _MOST_FOLDERS):
        _, names, files = next(os.walk(root / folder), ("", [], []))
        if "pyvenv.cfg" not in files:
            yield from (folder / name for name in sorted(files) if re.fullmatch(_TEST_FILE, name))
            folders += [
                folder / name
                for name in sorted(names, key=lambda name: (not name.startswith("test"), name))
                if name[0] != "." and name not in _NOT_SOURCE
                if anywhere or folder.parts or name in ("test", "tests")
            ]
