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
    ({"Makefile": "test:\n\tgo test ./...\n"} | package(test="jest"), ["make test", "npm test"]),
    ({"pom.xml": ""}, ["mvn -B test"]),
    ({"pom.xml": "", "mvnw": "", "build.gradle": "", "gradlew": ""}, ["./mvnw -B test"]),
    ({"settings.gradle.kts": "", "gradlew": "", "app/build.gradle": ""}, ["./gradlew test"]),
    ({"build.gradle.kts": 'kotlin("multiplatform")', "gradlew": ""}, ["./gradlew check"]),
    ({"build.gradle": "", "src/A.java": ""}, ["gradle test"]),
    ({"My Shop.sln": "", "Unit/Unit.csproj": "xunit"}, ["dotnet test 'My Shop.sln'"]),
    ({"App.csproj": ""}, []),
    ({"Gemfile": "", "spec/a_spec.rb": ""}, ["bundle exec rspec"]),
    ({"Rakefile": "Rake::TestTask.new", "test/a_test.rb": ""}, ["bundle exec rake test"]),
    ({"Gemfile": "source 'x'\ngem 'rails'", "config.ru": ""}, ["bin/rails test"]),
    ({"Gemfile": "gem 'jekyll'"}, []),
    ({"composer.json": "{}", "phpunit.xml.dist": ""}, ["vendor/bin/phpunit"]),
    ({"Package.swift": ".testTarget("}, ["swift test"]),
    ({"mix.exs": "apps_path: 1", "apps/a/mix.exs": ""}, ["mix test"]),
    ({"pubspec.yaml": "", "test/a_test.dart": ""}, ["dart test"]),
    ({"pubspec.yaml": "  sdk: flutter", "test/a": "", "android/pom.xml": ""}, ["flutter test"]),
    ({"deno.json": '{"tasks": {"test": "deno test -R"}}'}, ["deno task test"]),
    ({"deno.jsonc": '{"tasks": {"test": "deno test --watch"}}'}, ["deno test -A"]),
    (
        {"CMakeLists.txt": "project(a)\noption(A_BUILD_TESTS x OFF)\nenable_testing()"},
        [
            "cmake --fresh -S . -B build/ralph -DA_BUILD_TESTS=ON && cmake --build build/ralph"
            " && ctest --test-dir build/ralph --output-on-failure"
        ],
    ),
    ({"justfile": "test *args: build\n  ./t {{args}}\nlint file:\n  l\n"}, ["just test"]),
    ({"justfile": "test:\n  ./t\n"} | GO_MODULE, ["go test ./..."]),  # just is not installed
    ({"Taskfile.yml": "tasks:\n  test:unit:\n    cmds: [./t]\n"}, ["task test:unit"]),
    ({"tox.ini": "[testenv]\ncommands =\n  python runtests.py\n"}, ["tox -e py"]),
    (TEST | {"tox.ini": "[testenv]\ncommands = pytest\n"}, [f"python3 {PYTEST}"]),
    (package(test="jest && npm publish"), []),
    (package(test="jest", posttest="./scripts/deploy.sh"), []),
    (package(test="nodemon -x mocha"), []),
    (package(test="sh t.sh") | {"t.sh": "jest\ngit push\n"}, []),
    (package(test="jest deploy.test.js -t publish"), ["npm test"]),
    ({"justfile": "test: ship\n  ./t\nship:\n  cargo publish\n"}, []),
    ({"Taskfile.yml": "tasks:\n  test: {watch: true, cmd: ./t}\n"}, []),
    ({"Taskfile.yml": "tasks:\n  test: {deps: [a:b], cmd: ./t}\n  a:b: docker push x\n"}, []),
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
MANIFESTS += ["justfile", "Taskfile.yml", "tox.ini", "pnpm-workspace.yaml", "go.work", "deno.json"]
keys = st.sampled_from(["name", "scripts", "test", "workspaces", "tasks", "cmds", "packageManager"])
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
