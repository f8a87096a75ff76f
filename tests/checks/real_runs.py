"""Small projects, and what the real runners print for them.

`python -m tests.checks.real_runs [NAME...]` records outputs/ again; it needs the runners on PATH.
"""

import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

OUTPUTS = Path(__file__).with_name("outputs")

UNITTEST = {
    "tests/__init__.py": "",
    "tests/test_oven.py": "import oven\n",
    "tests/test_cups.py": '''import unittest
class Cups(unittest.TestCase):
    def test_right(self): pass
    def test_wrong(self):
        """Cups are 240 ml."""
        self.assertEqual(1, 240)
    def test_each(self):
        with self.subTest(n=2): raise KeyError(2)
''',
}
PYTEST = {
    "tests/test_oven.py": "import oven\n",
    "tests/test_cups.py": """import pytest
def test_right(): pass
@pytest.mark.parametrize("size", ["a - b", "big cup"])
def test_sizes(size): assert size == "small"
class TestCups:
    def test_fixture(self, missing): pass
""",
}
SUITE = """describe('cups', () => {
  it('is right', () => {});
  it('is 240 ml', () => { console.log('pouring'); require('assert').equal(1, 240); });
});
"""
JS = {"package.json": "{}", "cups.test.js": SUITE, "oven.test.js": "require('./oven');\n"}
NODE = JS | {"cups.test.js": "const { describe, it } = require('node:test');\n" + SUITE}
GO_MODULE = {"go.mod": "module pantry\n\ngo 1.21\n"}
GO = GO_MODULE | {
    "cups/cups_test.go": """package cups
import "testing"
func TestRight(t *testing.T) {}
func TestSizes(t *testing.T) { t.Run("big cup", func(t *testing.T) { t.Error("not 240") }) }
""",
    "oven/oven_test.go": 'package oven\nimport "testing"\nfunc TestHeat(t *testing.T) { Heat() }\n',
    "rice/rice.go": "package rice\n",
}
CRATE = {"Cargo.toml": '[package]\nname = "pantry"\nversion = "0.1.0"\nedition = "2021"\n'}
TYPED = {"cups.py": 'import os\nml: int = "a"\nif ml:\n    ml = "b"\n    ml = "c"\n'}
TSCONFIG = {"tsconfig.json": '{"compilerOptions": {"types": [], "lib": ["es5"]}}'}
ESLINT = {"eslint.config.mjs": "export default [{ rules: { 'no-undef': 'error' } }];\n"}


def script(text):
    return {"package.json": f'{{"name": "pantry", "scripts": {{"test": "{text}"}}}}'}


# name: (command, files)
RUNS = {
    "unittest": ("python3 -m unittest", UNITTEST),
    "unittest_3.10": ("python3.10 -m unittest", UNITTEST),
    "unittest_empty": ("python3 -m unittest", {}),
    "unittest_3.13_empty": ("python3.13 -m unittest", {}),
    "pytest": ("pytest --continue-on-collection-errors", PYTEST),
    "pytest_interrupted": ("pytest -q", PYTEST),
    "pytest_empty": ("pytest", {}),
    "pytest_missing": ("python3.13 -m pytest", {}),
    "jest": ("jest", JS),
    "jest_empty": ("npm test", script("jest")),
    "vitest_empty": ("pnpm test", script("vitest")),
    "mocha_empty": ("yarn test", script("mocha")),
    "node_tap": ("node --test --test-reporter=tap", NODE),
    "node_empty": ("npm test", script("node --test")),
    "bun": ("bun test", JS),
    "bun_empty": ("bun run test", script("bun test")),
    "npm_missing": ("npm test", script("karma start")),
    "pnpm_missing": ("pnpm test", script("karma start")),
    "yarn_missing": ("yarn test", script("karma start")),
    "bun_missing": ("bun run test", script("karma start")),
    "uv_missing": ("uv run --offline --no-project nose2", {}),
    "go_empty": ("go test ./...", GO_MODULE | {"rice.go": "package rice\n"}),
    "go_no_packages": ("go test ./...", GO_MODULE),
    "go_vet": ("go vet ./oven", GO),
    "cargo_empty": ("cargo test", CRATE | {"src/lib.rs": ""}),
    "cargo_missing": ("cargo nextest run", CRATE),
    "mypy": ("mypy cups.py", TYPED),
    "ruff": ("ruff check --select F", TYPED),
    "flake8": ("flake8", TYPED),
    "tsc": ("tsc --noEmit", TSCONFIG | {"cups.ts": 'let ml: number = "a";\n'}),
    "eslint": ("eslint .", ESLINT | {"cups.js": "pour();\n"}),
}


def lay_out(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def record(name):
    """The first line is the exit code. The project's folder becomes <root>."""
    command, files = RUNS[name]
    with TemporaryDirectory() as folder:
        root = Path(folder).resolve()
        lay_out(root, files)
        env = os.environ | {"CI": "1", "RUST_BACKTRACE": "0"}
        ran = subprocess.run(f"{command} 2>&1", shell=True, cwd=root, env=env, stdout=-1, text=True)
    text = ran.stdout.replace(str(root), "<root>")
    text = re.sub(r"(?<![\w>.:/])/[\w./-]+?/(lib|bin|node_modules)/", r"/usr/\1/", text)
    text = re.sub(r"\.\./[\w./-]*node_modules/", "node_modules/", text)
    (OUTPUTS / f"{name}.txt").write_text(f"{ran.returncode}\n{text}")


if __name__ == "__main__":
    for name in sys.argv[1:] or RUNS:
        record(name)
