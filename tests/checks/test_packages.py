"""Checks in repositories of several packages."""

import json
import os

import pytest

from ralph_supervisor.checks.detection.steps import Recipes, reader
from ralph_supervisor.checks.detection.toolchain import detect, wanted_checks
from ralph_supervisor.checks.detection.unrun import unrun_test_files
from ralph_supervisor.core.checks import Check
from tests.checks.real_runs import lay_out

PYTEST = "python3 -m pytest --continue-on-collection-errors"
A, B = "cd packages/a && npm test", "cd packages/b && npm test"
WEB, API = "cd web && npm test", f"cd api && {PYTEST}"


def node(folder, test="jest", **fields):
    manifest = {"name": f"@shop/{folder.rpartition('/')[2]}", "scripts": {"test": test}} | fields
    return {f"{folder}/package.json": json.dumps(manifest)}


def python(folder, manifest=""):
    return {f"{folder}/pyproject.toml": manifest, f"{folder}/tests/test_a.py": "def test_a(): 1"}


def workspace(test=None):
    return node(".", test, workspaces=["packages/*"]) | node("packages/a") | node("packages/b")


def make(recipe, target="test"):
    return {"Makefile": f"{target}:\n\t{recipe}\n"}


@pytest.fixture
def checks(repo, install, monkeypatch, tmp_path):
    def found(files):
        install("python3", "")
        monkeypatch.setenv("PATH", str(tmp_path / "bin"))
        lay_out(repo, files)
        return wanted_checks(repo, "")

    return found


TWO = node("web") | python("api")
GO = {"go.mod": "module a", "sdk/go.mod": "module b"}
REPOSITORIES = [
    (TWO, [API, WEB]),
    (node("my app"), ["cd 'my app' && npm test"]),
    (TWO | make("ruff check", "lint"), [API, WEB, "make lint"]),
    (TWO | make("cd web && npm test\n\tcd api && pytest"), ["make test"]),
    (TWO | make("$(MAKE) -C api test"), ["make test", WEB]),
    (TWO | make("npm --prefix web run build\n\tpytest api/tests"), ["make test", WEB]),
    (TWO | make("sh t.sh") | {"t.sh": "(cd web && npm test)"}, ["make test", API]),
    (TWO | make("for d in */; do make -C $$d test || exit 1; done"), ["make test"]),
    (TWO | make("for d in */; do make -C $$d test; done"), [API, WEB]),
    (TWO | node(".", "cd web && npm test"), ["npm test", API]),
    (TWO | {"api/Makefile": "test:\n\tpytest\n"}, ["cd api && make test", WEB]),
    (TWO | {".venv/pyvenv.cfg": ""}, [API.replace("python3", "../.venv/bin/python"), WEB]),
    (node(".") | node("web"), ["npm test", WEB]),
    (workspace(), [A, B]),
    (workspace('echo "Error: no test specified" && exit 1'), [A, B]),
    (workspace("npm test --workspaces"), ["npm test"]),
    (workspace("vitest run"), ["npm test"]),
    (workspace("turbo run test"), ["npm test"]),
    (workspace("yarn workspaces foreach -A run test"), ["npm test"]),
    (workspace("npm test -w @shop/a"), ["npm test", B]),
    (workspace("pnpm --filter './packages/*' test"), ["npm test"]),
    (workspace("turbo run test --filter='./packages/*'"), ["npm test"]),
    (workspace("mocha test/"), ["npm test", A, B]),
    (workspace("npm test -ws") | node("packages/b", "jest --watch"), [A]),
    (workspace("vitest") | node("packages/b", "vitest --watch"), ["npm test"]),
    (workspace() | make("npm test --workspaces"), ["make test"]),
    (workspace() | {"turbo.json": '{"tasks": {"test": {}}}'}, ["npx --no-install turbo run test"]),
    (
        workspace("nx affected -t test") | {"nx.json": '{"targetDefaults": {"test": {}}}'},
        ["npx --no-install nx run-many -t test"],
    ),
    (
        node(".", "pnpm -r test") | node("a/b") | {"pnpm-workspace.yaml": "packages:\n- 'a/*' # c"},
        ["pnpm test"],
    ),
    (node(".", None, workspaces=["a/b/c/d/*"]) | node("a/b/c/d/e"), ["cd a/b/c/d/e && npm test"]),
    (
        {"Cargo.toml": "[workspace]\nexclude = ['b']", "a/Cargo.toml": "", "b/Cargo.toml": ""},
        ["cargo test --workspace --no-fail-fast", "cd b && cargo test --no-fail-fast"],
    ),
    (GO | {"go.work": "use (\n\t.\n\t./sdk\n)"}, ["go test ./...", "cd sdk && go test ./..."]),
    (GO | make("go test ./..."), ["make test", "cd sdk && go test ./..."]),
    (python(".") | python("api"), [PYTEST]),
    (
        python(".", "[tool.pytest.ini_options]\ntestpaths = ['tests']") | python("api"),
        [PYTEST, API],
    ),
    (
        python(".") | python("api") | {"api/poetry.lock": ""},
        [f"{PYTEST} --ignore=api", API.replace("python3", "poetry run python")],
    ),
    (
        {"pyproject.toml": "[tool.uv.workspace]\nmembers = ['api']", "uv.lock": ""} | python("api"),
        [API.replace("python3", "uv run --all-packages python")],
    ),
    (node("examples/a") | node("tests/b") | node("a/__fixtures__/c") | node("vendor/d"), []),
    (node("node_modules/a") | node("third_party/b") | python("tests/gtest-1.2.3"), []),
    (node("clone") | {"clone/.git": ""} | node("copy") | {".gitignore": "/copy/"}, []),
    (node(".", None, workspaces=["examples/*"]) | node("examples/a"), []),
]


@pytest.mark.parametrize(("files", "expected"), REPOSITORIES)
def test_every_package_is_checked_once(checks, files, expected):
    assert [check.command for check in checks(files)] == expected


def test_a_project_of_subfolders_is_described_by_the_first(checks, repo):
    checks(node("web"))
    found = detect(repo)
    assert (found.language, found.install) == ("javascript", "cd web && npm install")


def test_a_script_is_followed_in_the_folder_where_it_runs(root):
    lay_out(root, node(".", "exit 0") | node("web", "vitest run"))
    recipes = Recipes(reader(root))
    assert recipes.steps(WEB) == [("cd", "web"), ("vitest", "run")]
    assert not recipes.is_placeholder(WEB)


CHAIN = workspace() | node("packages/a", dependencies={"@shop/b": "*"}) | node("packages/c")


@pytest.mark.parametrize(
    ("files", "folder", "beyond"),
    [
        (TWO, "web/", ("api/",)),
        (CHAIN, "packages/a/", ("packages/c/",)),
        (CHAIN, "packages/b/", ("packages/a/", "packages/c/")),
        (CHAIN | node("packages/b", devDependencies={"@shop/c": "*"}), "packages/a/", ()),
        (CHAIN | {"packages/a/vite.config.ts": "alias: '../c'"}, "packages/a/", ()),
        (CHAIN | {"tsconfig.json": '{"paths": {}}'}, "packages/a/", ()),
        (CHAIN | {"packages/a/package.json": '{"test": broken'}, "packages/a/", ()),
        (python("api") | python("lib"), "api/", ()),
        ({"a/go.mod": "", "b/go.mod": "", "go.work": ""}, "a/", ()),
        (TWO | node("."), "", ()),
    ],
)
def test_only_what_a_package_cannot_depend_on_is_beyond_its_reach(checks, files, folder, beyond):
    assert {check.folder: check.beyond_reach for check in checks(files)}[folder] == beyond


def test_the_search_is_bounded_in_a_large_project(checks, repo, monkeypatch):
    for number in range(2000):
        (repo / f"data/{number // 40}/{number}").mkdir(parents=True)
    visits, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: visits.append(path) or scandir(path))
    assert [check.command for check in checks(node("web"))] == [WEB]
    assert len(visits) < 250


PATHS = [
    *("tests/test_a.py", "tests/conftest.py", "slow/test_b.py", "examples/test_c.py"),
    *("web/package.json", "web/a.test.ts", "go.mod", "a_test.go", "sdk/go.mod", "sdk/b_test.go"),
]
PY, TS, GO_FILES = ["slow/test_b.py", "tests/test_a.py"], ["web/a.test.ts"], PATHS[-3::2]


@pytest.mark.parametrize(
    ("command", "folder", "ran", "unrun"),
    [
        ("./check", "", [], []),
        ("npm test", "", [], []),
        ("python3 all_tests.py", "", [], []),
        ("make test", "", ["tests/test_a.py", "."], ["slow/test_b.py"]),
        (PYTEST, "", [], TS + GO_FILES),
        (WEB, "web/", TS, PY + GO_FILES),
        ("go test ./...", "", ["."], [*PY, *TS, "sdk/b_test.go"]),
    ],
)
def test_test_files_are_named_only_if_no_check_can_have_run_them(command, folder, ran, unrun):
    checks = [Check("tests", command, True, folder), Check("lint", "make lint")]
    assert unrun_test_files(PATHS, ran, checks) == sorted(unrun)
