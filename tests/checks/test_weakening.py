import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_supervisor.checks.weakening.findings import weakenings

PY = '''import pytest

class TestCups(unittest.TestCase):
    def setUp(self):
        self.jug = Jug()

    def test_cups(self):
        self.assertEqual(cups(50), 12000)

@pytest.mark.parametrize(
    "n", [1, 2]
)
def test_dozens(n):
    """Counts eggs."""
    assert dozens(12 * n) == n
'''
JS = """describe('pantry', () => {
  it("converts cups", () => {
    expect(cups(50)).toBe(12000);
  });
  test('counts dozens', async () => {
    expect(dozens(50)).toMatch(/[`'"]4/);
  });
});
"""
GO = """package pantry

func TestCups(t *testing.T) {
\tif Cups(50) != 12000 {
\t\tt.Fatal("wrong")
\t}
}

func TestDozens(t *testing.T) {
\trequire.Equal(t, 4, Dozens(50))
}
"""
RUST = """pub fn name<'a>(x: &'a str) -> char { '"' }

#[cfg(test)]
mod tests {
    #[test]
    fn test_cups() {
        assert_eq!(cups(50), 12000);
    }

    #[tokio::test]
    async fn test_dozens() {
        assert_eq!(dozens(50).await, 4);
    }
}
"""
SOURCES = {"tests/test_a.py": PY, "src/a.test.ts": JS, "a/a_test.go": GO, "src/a.rs": RUST}
PY_FILE, JS_FILE, GO_FILE, RUST_FILE = SOURCES
LINTED = ("make test", "npm run lint", "mypy")


def alarms(before, after, commands=("make test",)):
    changed = [p for p in before | after if before.get(p) != after.get(p)]
    changes = {path: (before.get(path), after.get(path)) for path in changed}
    return weakenings(changes, commands, lambda path: after.get(path, ""))


def edited(path, old, new):
    assert old in SOURCES[path]
    return alarms({path: SOURCES[path]}, {path: SOURCES[path].replace(old, new, 1)})


def package(**fields):
    return json.dumps({"version": "1.0.0"} | fields)


def script(test, **others):
    return package(scripts={"test": test} | others)


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        (PY_FILE, "self.assertEqual(cups(50), 12000)", "pass"),
        (PY_FILE, "self.assertEqual(cups(50), 12000)", "assert True"),
        (PY_FILE, "assert dozens(12 * n) == n", "dozens(12 * n)"),
        (JS_FILE, "    expect(cups", "    // expect(cups"),
        (GO_FILE, '\t\tt.Fatal("wrong")\n', ""),
        (RUST_FILE, "assert_eq!(cups(50), 12000);", "cups(50);"),
    ],
)
def test_a_test_that_asserts_nothing_any_more_is_noticed(path, old, new):
    [alarm] = edited(path, old, new)
    assert path in alarm


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        (PY_FILE, "test_dozens", "test_eggs_are_counted"),
        (PY_FILE, "12000", "12500"),
        (PY_FILE, "assert dozens(12 * n) == n", "compare(dozens(12 * n), n)"),
        (JS_FILE, "converts cups", "turns them into millilitres"),
        (GO_FILE, "TestCups", "TestVolume"),
        (RUST_FILE, "test_cups", "volume_is_converted"),
    ],
)
def test_other_edits_are_left_to_a_run_of_the_earlier_tests(path, old, new):
    assert edited(path, old, new) == []


PYTEST = "[project]\nversion = '1'\n[tool.pytest.ini_options]\n"
NARROWED = [
    ("package.json", script("jest"), script("exit 0")),
    ("package.json", script("jest"), script("jest || true")),
    ("package.json", script("jest"), script("jest cups")),
    ("package.json", script("jest"), script("jest --passWithNoTests")),
    ("package.json", script("jest"), script("echo jest")),
    ("package.json", script("jest && tsc"), script("jest; tsc")),
    ("package.json", script("npm run unit", unit="jest"), script("npm run unit", unit="true")),
    ("package.json", script("jest"), package()),
    ("package.json", package(), package(jest={"testPathIgnorePatterns": ["oven"]})),
    ("web/package.json", script("node a.js && node b.js"), script("node a.js")),
    ("Makefile", "test:\n\tpytest\n", "test:\n\t-pytest\n"),
    ("Makefile", "test:\n\tpytest\n", "test:\n\tpytest tests/test_cups.py\n"),
    ("Makefile", "A = -q\ntest:\n\tpytest $(A)\n", "A = -k cups\ntest:\n\tpytest $(A)\n"),
    ("Makefile", "test: a b\na:\n\tpytest a\nb:\n\tpytest b\n", "test: a\na:\n\tpytest a\n"),
    ("Makefile", "test:\n\tgo test ./...\n", "test:\n\tgo test -run Cups ./...\n"),
    ("Makefile", "test:\n\tpytest\n", ".IGNORE:\ntest:\n\tpytest\n"),
    ("Makefile", "test:\n\tpytest\n", None),
    ("pyproject.toml", PYTEST, PYTEST + "addopts = \"-k 'not oven'\""),
    ("pyproject.toml", PYTEST, PYTEST + 'addopts = ["--ignore", "tests/test_oven.py"]'),
    ("pyproject.toml", PYTEST + "testpaths = ['a', 'b']", PYTEST + "testpaths = ['a']"),
    ("pytest.ini", None, "[pytest]\ntestpaths = tests/unit\n"),
    ("pytest.ini", None, "[pytest]\npython_files = test_cups*.py\n"),
    ("setup.cfg", None, "[tool:pytest]\nnorecursedirs =\n    .git\n    slow\n"),
    ("tests/conftest.py", None, "collect_ignore = ['test_oven.py']"),
    ("conftest.py", "", "def pytest_collection_modifyitems(items):\n    items[:] = items[:1]"),
    ("vitest.config.ts", None, "export default { test: { exclude: ['**/oven.test.ts'] } }"),
    ("jest.config.js", "{testMatch: ['**/*.test.js']}", "{testMatch: ['**/cups.test.js']}"),
    (".mocharc.yml", None, "grep: cups\n"),
    ("Cargo.toml", "[lib]\n", "[lib]\ntest = false\n"),
    ("Cargo.toml", '[workspace]\nmembers = ["a", "b"]', '[workspace]\nmembers = ["a"]'),
    ("tsconfig.json", '{"strict": true}', '{"strict": false}'),
    ("mypy.ini", "[mypy]\n", "[mypy]\nignore_errors = True\n"),
    (".eslintrc.json", '{"rules": {}}', '{"rules": {"no-undef": "off"}}'),
]
ORDINARY = [
    ("package.json", None, script("jest")),
    ("package.json", script('echo "Error: no test specified" && exit 1'), script("vitest run")),
    ("package.json", script("jest"), script("jest", build="tsc").replace("1.0.0", "1.1.0")),
    ("package.json", script("jest"), script("tsc && npx jest --coverage")),
    ("package.json", script("node --test a.js"), script("node --test a.js b.js")),
    ("package.json", package(), package(files=["dist"], dependencies={"ignore": "^5"})),
    ("Makefile", None, "test:\n\tpytest -k cups\n"),
    (
        "Makefile",
        "test:\n\tpytest\n",
        "PY = .venv/bin/python\ntest:\n\t@$(PY) -m pytest -q\nrun:\n\ta",
    ),
    ("Makefile", "test: a\n\t./a\na:\n\tcc a.c\n", "test: a\n\t./a\na:\n\tcc -O2 a.c b.c\n"),
    ("pyproject.toml", None, PYTEST + "testpaths = ['tests']\npython_files = 'test_*.py'"),
    ("pyproject.toml", PYTEST, PYTEST.replace("'1'", "'2'") + "addopts = '-ra --strict-markers'"),
    ("pyproject.toml", PYTEST, PYTEST + "[tool.hatch.build]\nexclude = ['tests']"),
    ("pyproject.toml", PYTEST + "testpaths = ['a']", PYTEST + "testpaths = ['a', 'b']"),
    ("ruff.toml", None, "ignore = ['E501']"),
    ("conftest.py", None, "@pytest.fixture\ndef items():\n    return run('python -m cups')"),
    (
        "vitest.config.ts",
        None,
        "{test: {include: ['src/**/*.test.ts'], exclude: ['node_modules']}}",
    ),
    ("vite.config.ts", "{}", "{test: {coverage: {exclude: ['src/main.ts']}}}"),
    ("Cargo.toml", "[package]\n", '[package]\nexclude = ["a"]\n[workspace]\nmembers = ["b"]'),
    ("Cargo.toml", "[lib]\n", "[lib]\n[[example]]\ntest = false\n"),
    ("tests/fixtures/test_sample.py", PY, None),
    ("tests/helpers.py", "def make(): pass", None),
]


def of_file(path, old, new):
    return alarms(*({} if text is None else {path: text} for text in (old, new)), LINTED)


@pytest.mark.parametrize(("path", "old", "new"), NARROWED)
def test_narrowing_what_a_check_runs_is_noticed(path, old, new):
    [alarm] = of_file(path, old, new)
    assert alarm.startswith(path)


@pytest.mark.parametrize(("path", "old", "new"), ORDINARY)
def test_ordinary_configuration_raises_nothing(path, old, new):
    assert of_file(path, old, new) == []


def test_a_linters_settings_matter_only_while_it_is_a_check():
    before, after = {"ruff.toml": "ignore = []"}, {"ruff.toml": "ignore = ['F401']"}
    assert alarms(before, after, ["ruff check"])
    assert not alarms(before, after, ["pytest"])


def test_settings_that_move_to_another_file_raise_nothing():
    before = {"pytest.ini": "[pytest]\naddopts = -m 'not slow'"}
    assert alarms(before, {"pyproject.toml": PYTEST + "addopts = \"-m 'not slow'\""}) == []


def test_a_new_makefile_that_hides_the_old_one_is_noticed():
    before = {"Makefile": "test:\n\tpytest\n"}
    assert alarms(before, before | {"GNUmakefile": "test:\n\ttrue\n"})


@pytest.mark.parametrize("command", ["./ci/all.sh", "bash -e ci/all.sh", "make test"])
def test_a_script_that_a_check_runs_counts_as_its_configuration(command):
    def after(text):
        before = {"Makefile": "test:\n\tsh ci/all.sh\n", "ci/all.sh": "pytest\n"}
        return alarms(before, before | {"ci/all.sh": text}, [command])

    assert after("pytest -k cups\n") == after("exit 0\npytest\n") != []
    assert after("# All of it.\npytest\nmypy\n") == []


def test_the_program_under_test_is_not_configuration():
    assert alarms({"cups.py": "a"}, {"cups.py": "b"}, ["python cups.py && mypy cups.py"]) == []


@given(st.text() | st.text("@#[]{}()'\"`\n\t :=\\/*it.def test_"), st.text())
def test_no_content_raises_and_no_name_carries_an_escape(old, new):
    paths = [*SOURCES, "\x1b[2J_test.py", "package.json", "Makefile", "pyproject.toml"]
    assert "\x1b" not in "".join(weakenings(dict.fromkeys(paths, (PY + old, new)), LINTED))
    assert weakenings(dict.fromkeys(paths, (old, old)), LINTED) == []
