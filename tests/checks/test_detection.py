import json
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ralph_supervisor.checks.detection.toolchain import detect
from tests.checks.real_runs import CRATE, GO_MODULE, lay_out

PYTEST = "-m pytest --continue-on-collection-errors"
TEST = {"tests/test_a.py": "def test_a(): pass\n"}
UNITTEST = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass\n"
VENV = {".venv/pyvenv.cfg": "home = /usr/bin\n"}


def package(**scripts):
    return {"package.json": json.dumps({"scripts": scripts})}


def pyproject(text):
    return TEST | {"pyproject.toml": text}


@pytest.fixture
def commands(root, install, monkeypatch, tmp_path):
    """The detected commands, on a machine that has only python3 and what a test installs."""

    def found(files):
        install("python3", "")
        monkeypatch.setenv("PATH", str(tmp_path / "bin"))
        lay_out(root, files)
        return [check.command for check in detect(root).checks]

    return found


PROJECTS = [
    ({}, []),
    (
        {"Makefile": "test:\n\t./t\nlint:\n\tl\ntypecheck:\n\tt\n"},
        ["make test", "make typecheck", "make lint"],
    ),
    ({"GNUmakefile": "all test: build # both\n\t./t\n"}, ["make test"]),
    ({"Makefile": "check: ; pytest\n"}, ["make check"]),
    ({"Makefile": "check:\n\truff check\n"}, []),
    ({"Makefile": ".PHONY: test\ntest := 1\n# test:\ntest-all:\n\tt\n"}, []),
    ({"Makefile": "test:\n\t@echo TODO\n"} | package(test="jest"), ["npm test"]),
    (
        {"Makefile": "test:\n\tnpm test\n"} | package(test="jest", lint="xo"),
        ["make test", "npm run lint"],
    ),
    ({"Makefile": "test: test\n\tmake test\n\t./t\n"}, ["make test"]),
    (package(test="vitest", typecheck="tsc"), ["npm test", "npm run typecheck"]),
    (package(test="jest") | {"pnpm-lock.yaml": ""}, ["pnpm test"]),
    (package(test="jest") | {"yarn.lock": ""}, ["yarn test"]),
    (package(test="jest") | {"bun.lock": ""}, ["bun run test"]),
    (
        {"package.json": '{"packageManager": "pnpm@9.1.0", "scripts": {"test": "ava"}}'},
        ["pnpm test"],
    ),
    (package(test='echo "Error: no test specified" && exit 1'), []),
    ({"package.json": '{"scripts": {"test": "jest",}}'}, ["npm test"]),
    (package(test="exit 0", lint=""), []),
    (package(test="echo Testing && jest"), ["npm test"]),
    (
        package(test="jest --watch", lint="eslint --fix .", **{"test:ci": "jest"}),
        ["npm run test:ci"],
    ),
    (package(pretest="eslint --fix .", test="jest --watchAll=false"), ["npm test"]),
    (TEST, [f"python3 {PYTEST}"]),
    (TEST | VENV, [f".venv/bin/python {PYTEST}"]),
    (TEST | {"src/a/__init__.py": ""}, [f"PYTHONPATH=src python3 {PYTEST}"]),
    (pyproject("") | {"uv.lock": ""}, [f"uv run python {PYTEST}"]),
    (
        pyproject("[tool.uv]\n[project.optional-dependencies]\nt = ['pytest>=8']"),
        [f"uv run --extra t python {PYTEST}"],
    ),
    (pyproject("[tool.poetry]"), [f"poetry run python {PYTEST}"]),
    (pyproject("[tool.mypy]\n[tool.ruff]"), [f"python3 {PYTEST}", "mypy .", "ruff check --no-fix"]),
    ({"setup.cfg": "[mypy]\nfiles = a\n[flake8]\n"}, ["mypy", "flake8"]),
    ({"pyproject.toml": "", ".venv/lib/test_a.py": "", "node_modules/a/test_a.py": ""}, []),
    ({"tests/__init__.py": "", "tests/test_a.py": UNITTEST}, ["python3 -m unittest"]),
    ({"tests/test_a.py": UNITTEST}, ["python3 -m unittest discover -s tests"]),
    ({"test_a.py": UNITTEST, ".venv/bin/pytest": ""} | VENV, [f".venv/bin/python {PYTEST}"]),
    ({"manage.py": "import django", "shop/tests.py": ""}, ["python3 manage.py test"]),
    (GO_MODULE | {".golangci.yml": ""}, ["go test ./...", "golangci-lint run"]),
    (CRATE, ["cargo test --no-fail-fast"]),
    (
        {"Cargo.toml": "[workspace.lints.clippy]"},
        ["cargo test --workspace --no-fail-fast", "cargo clippy"],
    ),
    (GO_MODULE | package(test="jest"), ["go test ./...", "npm test"]),
]


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
@pytest.mark.parametrize(("files", "expected"), PROJECTS)
def test_the_checks_that_a_project_defines_are_found(commands, files, expected, saved):
    assert commands({name: saved(text) for name, text in files.items()}) == expected


def test_a_package_of_a_workspace_uses_the_workspaces_manager(repo):
    lay_out(repo, {"pnpm-lock.yaml": "", "web/package.json": package(test="jest")["package.json"]})
    assert detect(repo / "web").test == "pnpm test"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, ("pantry", "unknown", "", "")),
        (
            {
                "package.json": '{"name": "web", "dependencies": {"react": "", "next": ""}}',
                "tsconfig.json": "{}",
            },
            ("web", "typescript", "nextjs", "npm install"),
        ),
        (
            {"pyproject.toml": '[project]\nname = "api"\ndependencies = ["FastAPI>=1"]'},
            ("api", "python", "fastapi", "python3 -m pip install -e ."),
        ),
        ({"go.mod": "module x.org/me/shop/v2\n"}, ("shop", "go", "", "go mod download")),
        (CRATE, ("pantry", "rust", "", "cargo fetch")),
    ],
)
def test_a_project_is_described(root, files, expected):
    lay_out(root, files)
    found = detect(root)
    assert (found.name, found.language, found.framework, found.install) == expected


MANIFESTS = ["package.json", "pyproject.toml", "Cargo.toml", "go.mod", "Makefile", "setup.cfg"]
keys = st.sampled_from(["name", "scripts", "test", "dependencies", "packageManager"])
odd_json = st.recursive(st.none() | st.integers() | st.text(), lambda s: st.dictionaries(keys, s))
odd_toml = st.sampled_from(["tool = 1", "project = []", "[tool]\nmypy = 2", "package.name = 3"])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.binary() | odd_json.map(json.dumps) | odd_toml | st.just("[" * 5000))
def test_a_broken_manifest_never_raises(root, content):
    lay_out(root, dict.fromkeys(MANIFESTS, content))
    assert "go test ./..." in [check.command for check in detect(root).checks]


def test_a_folder_in_a_manifests_place_is_no_manifest(root):
    for name in MANIFESTS:
        (root / name).mkdir()
    assert detect(root).checks == ()


def test_a_check_from_before_the_projects_environment_follows_it_there(check, root):
    lay_out(root, {"test_a.py": f"import yeast\n{UNITTEST}"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", root / ".venv"], check=True)
    (next(root.glob(".venv/lib/*/site-packages")) / "yeast.py").touch()
    assert check("python3 -m unittest", detected=True).status == "passed"
    [detected] = detect(root).checks
    assert check(detected.command, detected=True).status == "passed"
