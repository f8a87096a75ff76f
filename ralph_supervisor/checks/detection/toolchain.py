"""What a project is built with, and the checks that it defines. Reads files and runs nothing."""

import re
import tomllib
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ralph_supervisor.checks.detection import python_project
from ralph_supervisor.checks.detection.steps import Read, Recipes, parsed, reader, table
from ralph_supervisor.core.checks import Check

_TYPECHECKS = ("typecheck", "type-check", "check-types", "check:types", "test:types", "mypy", "tsc")
_NODE_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
_NODE_FRAMEWORKS = ("next", "nuxt", "express", "fastify", "react", "vue", "svelte")
_NEVER_ENDS = r"--watch(All)?(=true)?$"
_REWRITES = r"--(fix|write)$"  # a linter that edits the work is no judge of it


class Toolchain(Struct, frozen=True):
    """Commands are for a shell in the project's root; "" where the project has none."""

    name: str = ""
    language: str = "unknown"  # python, javascript, typescript, go or rust
    framework: str = ""
    package_manager: str = ""
    install: str = ""
    build: str = ""
    test: str = ""
    run: str = ""
    checks: tuple[Check, ...] = ()


def detect(root: Path) -> Toolchain:
    """Of several languages, the first with tests describes the project; the checks of all count."""
    read = reader(root)
    recipes = Recipes(read)
    each = (_go(root, read), _rust(root, read), _python(root, read), _node(root, read, recipes))
    found = [toolchain for toolchain in each if toolchain]
    with_tests = (t for t in found if any(check.kind == "tests" for check in t.checks))
    main = next(with_tests, found[0] if found else Toolchain())
    make = _make(recipes)
    # A Makefile's target is the project's own word on how that kind of check is run.
    by_make = {check.kind for check in make.checks}
    checks = [*make.checks, *(c for t in found for c in t.checks if c.kind not in by_make)]
    return replace(
        main,
        name=main.name or root.resolve().name,
        build=make.build or main.build,
        test=make.test or main.test,
        run=make.run or main.run,
        checks=tuple(sorted(checks, key=lambda check: check.kind != "tests")),
    )


def _make(recipes: Recipes) -> Toolchain:
    def target(*names: str) -> str:
        return _first_fit(recipes, (f"make {n}" for n in names if n in recipes.makefile.needs))

    test = target("test", "tests")
    # By the GNU convention `check` runs the tests, but as often it runs only linters.
    if not test and re.search(r"test|jest|mocha", str(recipes.steps(target("check")))):
        test = target("check")
    checks = _checks(test, target(*_TYPECHECKS), target("lint"))
    return Toolchain(build=target("build"), test=test, run=target("run"), checks=checks)


def _node(root: Path, read: Read, recipes: Recipes) -> Toolchain | None:
    if not (root / "package.json").is_file():
        return None
    manifest = parsed(read("package.json"))
    needs = table(manifest, "dependencies") | table(manifest, "devDependencies")
    manager = _node_manager(root, manifest.get("packageManager"))

    def command(name: str) -> str:
        # `bun test` is bun's own runner, whatever the script says.
        is_short = name in ("test", "start") and manager != "bun"
        return f"{manager} {name}" if is_short else f"{manager} run {name}"

    def script(*names: str) -> str:
        return _first_fit(recipes, (command(name) for name in names if name in recipes.scripts))

    # A broken manifest must not mean no checks: the package manager will name the fault.
    is_broken = not manifest and '"test"' in read("package.json")
    test = command("test") if is_broken else script("test", "test:ci", "test:unit")
    framework = _first_in(_NODE_FRAMEWORKS, needs)
    return Toolchain(
        name=_text(manifest.get("name")),
        language="typescript" if "typescript" in needs or read("tsconfig.json") else "javascript",
        framework="nextjs" if framework == "next" else framework,
        package_manager=manager,
        install=f"{manager} install",
        build=script("build"),
        test=test,
        run=script("start", "dev"),
        checks=_checks(test, script(*_TYPECHECKS), script("lint", "lint:check")),
    )


def _node_manager(root: Path, declared: object) -> str:
    if named := re.match(r"(npm|pnpm|yarn|bun)@", _text(declared)):
        return named[1]
    # A package of a workspace has its lock file further up.
    for folder in (root, *root.absolute().parents):
        for lock, manager in (_NODE_LOCKS | {"package-lock.json": "npm"}).items():
            if (folder / lock).exists():
                return manager
        if (folder / ".git").exists():
            break
    return "npm"


def _python(root: Path, read: Read) -> Toolchain | None:
    if not (project := python_project.find(root, read)):
        return None
    test = project.test()
    return Toolchain(
        name=project.name,
        language="python",
        framework=_first_in(("fastapi", "django", "flask"), project.needs),
        package_manager=project.manager,
        install=project.install(),
        test=test,
        run=project.run(),
        checks=_checks(test if project.tests else "", project.typecheck(), project.lint()),
    )


def _go(root: Path, read: Read) -> Toolchain | None:
    if not (root / "go.mod").is_file():
        return None
    module = re.search(r'(?m)^module\s+"?([^\s"]+)', read("go.mod"))
    lint = "golangci-lint run" if any(root.glob(".golangci.*")) else ""
    return Toolchain(
        name=re.sub(r"/v\d+$", "", module[1]).rpartition("/")[2] if module else "",
        language="go",
        package_manager="go",
        install="go mod download",
        build="go build ./...",
        test="go test ./...",
        run="go run ." if (root / "main.go").exists() else "",
        checks=_checks("go test ./...", "", lint),
    )


def _rust(root: Path, read: Read) -> Toolchain | None:
    if not (root / "Cargo.toml").is_file():
        return None
    manifest = parsed(read("Cargo.toml"), tomllib.loads)
    whole = "workspace" in manifest and "default-members" not in table(manifest, "workspace")
    test = f"cargo test{' --workspace' if whole else ''} --no-fail-fast"
    lints = table(manifest, "lints") | table(manifest, "workspace", "lints")
    uses_clippy = "clippy" in lints or any(root.glob("*clippy.toml"))
    return Toolchain(
        name=_text(table(manifest, "package").get("name")),
        language="rust",
        package_manager="cargo",
        install="cargo fetch",
        build="cargo build",
        test=test,
        run="cargo run" if (root / "src/main.rs").exists() else "",
        checks=_checks(test, "", "cargo clippy" if uses_clippy else ""),
    )


def _checks(tests: str, typecheck: str, lint: str) -> tuple[Check, ...]:
    each = (Check("tests", tests), Check("typecheck", typecheck), Check("lint", lint))
    return tuple(replace(check, detected=True) for check in each if check.command)


def _first_fit(recipes: Recipes, commands: Iterable[str]) -> str:
    for command in commands:
        unfit = f"{_NEVER_ENDS}|{_REWRITES}" if "lint" in command else _NEVER_ENDS
        words = (word for step in recipes.steps(command) for word in step)
        if not recipes.is_placeholder(command) and not any(re.match(unfit, w) for w in words):
            return command
    return ""


def _first_in(names: Iterable[str], among: Iterable[str]) -> str:
    return next((name for name in names if name in among), "")


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""


def wanted_checks(root: Path, command: str) -> list[Check]:
    return [Check("tests", command)] if command else list(detect(root).checks)
