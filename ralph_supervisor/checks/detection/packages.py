"""What one folder is built with, and the checks that it defines."""

import re
import shutil
import tomllib
from collections.abc import Iterable, Iterator

from msgspec import Struct

from ralph_supervisor.checks.detection import python_project, rows
from ralph_supervisor.checks.detection.aims import aims, all_steps, hides_failures, is_unfit
from ralph_supervisor.checks.detection.folders import Folder, node_members, patterns
from ralph_supervisor.checks.detection.shell import Step
from ralph_supervisor.checks.detection.steps import RUNNERS, Recipes, parsed, table
from ralph_supervisor.checks.detection.task_runners import as_target

_TESTS = ("test", "tests", "test:ci", "test:unit", "test-unit", "test:run")
_TYPECHECKS = ("typecheck", "type-check", "check-types", "check:types", "test:types", "mypy", "tsc")
_NODE_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
_NODE_LOCKS |= {"package-lock.json": "npm", "pnpm-workspace.yaml": "pnpm"}
_NODE_FRAMEWORKS = ("next", "nuxt", "express", "fastify", "react", "vue", "svelte")
_NODE_EXEC = {"npm": "npx --no-install", "pnpm": "pnpm exec", "yarn": "yarn", "bun": "bun run"}


class Package(Struct, frozen=True):
    """Commands are for a shell in its folder; "" where it has none."""

    language: str = ""  # "" for make, just and Task
    name: str = ""
    framework: str = ""
    manager: str = ""
    install: str = ""
    build: str = ""
    run: str = ""
    test: str = ""
    typecheck: str = ""
    lint: str = ""
    has_tests: bool = True
    members: tuple[str, ...] = ()  # patterns for the subfolders that its commands also check
    apart: bool = False  # it has an environment of its own, whatever a folder above it lists
    unfit: bool = False  # its `test` deploys, publishes or watches


class Reading:
    def __init__(self, folder: Folder) -> None:
        self.folder, self._read, self._recipes = folder, folder.read, Recipes(folder.read)
        found = (self._go(), self._rust(), self._python(), self._node(), *self._by_rows())
        own = [package for package in found if package]
        # Where just or Task is not installed, a language's own command is better than none.
        programs = [name for name in RUNNERS if self._recipes.runners[name].needs]
        usable = (name for name in programs if name == "make" or not own or shutil.which(name))
        self.packages = [*map(self._runner, usable), *own]

    def steps(self, command: str) -> list[Step]:
        return all_steps(command, self._recipes, self._read)

    def _first_fit(self, commands: Iterable[str]) -> str:
        fit = (c for c in commands if not is_unfit(self.steps(c), is_lint="lint" in c))
        return next((command for command in fit if not self._recipes.is_placeholder(command)), "")

    def _runner(self, program: str) -> Package:
        targets = self._recipes.runners[program].needs

        def target(*names: str) -> str:
            return self._first_fit(f"{program} {n}" for n in names if as_target(n) in targets)

        test = target(*_TESTS)
        # By the GNU convention `check` runs the tests, but as often it runs only linters.
        if not test and re.search(r"test|jest|mocha", str(self.steps(target("check")))):
            test = target("check")
        steps = self.steps(test)
        if hides_failures(steps) and any(aim.visits_each for aim in aims(steps, "tests")):
            test = ""  # so each package is checked by itself
        return Package(
            build=target("build"),
            run=target("run"),
            test=test,
            typecheck=target(*_TYPECHECKS),
            lint=target("lint"),
            unfit="test" in targets and is_unfit(self.steps(f"{program} test")),
        )

    def _node(self) -> Package | None:
        if "package.json" not in self.folder.files:
            return None
        manifest, scripts = parsed(self._read("package.json")), self._recipes.scripts
        needs = table(manifest, "dependencies") | table(manifest, "devDependencies")
        manager = self._node_manager()

        def command(name: str) -> str:
            # `bun test` is bun's own runner, whatever the script says.
            is_short = name in ("test", "start") and manager != "bun"
            return f"{manager} {name}" if is_short else f"{manager} run {name}"

        def script(*names: str) -> str:
            return self._first_fit(command(name) for name in names if name in scripts)

        # A broken manifest must not mean no checks: the package manager will name the fault.
        is_broken = not manifest and '"test"' in self._read("package.json")
        test = command("test") if is_broken else script(*_TESTS)
        # Both build what a package's tests need, and nx's projects may have no package.json.
        for tool, arguments in (("turbo", "run test"), ("nx", "run-many -t test")):
            if not test and re.search(r'"test"|@nx/(jest|vite)', self._read(f"{tool}.json")):
                test = f"{_NODE_EXEC[manager]} {tool} {arguments}"
        framework = _first_in(_NODE_FRAMEWORKS, needs)
        return Package(
            "javascript",
            _text(manifest.get("name")),
            "nextjs" if framework == "next" else framework,
            manager,
            install=f"{manager} install",
            build=script("build"),
            run=script("start", "dev"),
            test=test,
            typecheck=script(*_TYPECHECKS),
            lint=script("lint", "lint:check"),
            members=("*",) if self._read("nx.json") else tuple(node_members(self._read)),
            unfit="test" in scripts and is_unfit(self.steps(command("test"))),
        )

    def _node_manager(self) -> str:
        if named := re.search(
            r'"packageManager": *"(npm|pnpm|yarn|bun)@', self._read("package.json")
        ):
            return named[1]
        # A package of a workspace has its lock file further up.
        lock = python_project.nearest(self.folder.path, _NODE_LOCKS)
        return _NODE_LOCKS[lock.name] if lock else "npm"

    def _python(self) -> Package | None:
        folder = self.folder
        project = python_project.find(folder.path, folder.files, self._read, not folder.name)
        if not project:
            return None
        paths = [re.sub(r"/tests?$", "", path) for path in patterns(project.testpaths)]
        return Package(
            "python",
            project.name,
            _first_in(("fastapi", "django", "flask"), project.needs),
            project.manager,
            install=project.install(),
            run=project.run(),
            test=project.test(),
            typecheck=project.typecheck(),
            lint=project.lint(),
            has_tests=project.has_tests,
            members=(*paths, *(f"{path}/*" for path in paths)) or ("*",),
            apart=project.is_apart,
        )

    def _go(self) -> Package | None:
        if "go.mod" not in self.folder.files:
            return None
        module = re.search(r'(?m)^module\s+"?([^\s"]+)', self._read("go.mod"))
        has_linter = any(name.startswith(".golangci.") for name in self.folder.files)
        return Package(
            "go",
            re.sub(r"/v\d+$", "", module[1]).rpartition("/")[2] if module else "",
            manager="go",
            install="go mod download",
            build="go build ./...",
            run="go run ." if "main.go" in self.folder.files else "",
            test="go test ./...",
            lint="golangci-lint run" if has_linter else "",
        )

    def _rust(self) -> Package | None:
        if "Cargo.toml" not in self.folder.files:
            return None
        manifest = parsed(self._read("Cargo.toml"), tomllib.loads)
        workspace, is_workspace = table(manifest, "workspace"), "workspace" in manifest
        whole = is_workspace and "default-members" not in workspace
        lints = table(manifest, "lints") | table(workspace, "lints")
        uses_clippy = "clippy" in lints or {"clippy.toml", ".clippy.toml"} & self.folder.files
        left_out = (f"!{each}*" for each in patterns(workspace.get("exclude")))
        return Package(
            "rust",
            _text(table(manifest, "package").get("name")),
            manager="cargo",
            install="cargo fetch",
            build="cargo build",
            run="cargo run" if (self.folder.path / "src/main.rs").exists() else "",
            test=f"cargo test{' --workspace' if whole else ''} --no-fail-fast",
            lint="cargo clippy" if uses_clippy else "",
            members=("*", *left_out) if is_workspace else (),
            apart=is_workspace,
        )

    def _by_rows(self) -> Iterator[Package]:
        for row, test in rows.fitting(self.folder.files, self.folder.names, self._read):
            members = ("*",) if row.whole else ()
            if test == "deno task test":  # it runs whatever the file says
                task = re.search(
                    r'"test": *"(.*)"', self._read("deno.json") + self._read("deno.jsonc")
                )
                test = "deno test -A" if task and is_unfit(self.steps(task[1])) else test
            yield Package(
                row.language, "", "", row.manager, row.install, test=test, members=members
            )


def _first_in(names: Iterable[str], among: Iterable[str]) -> str:
    return next((name for name in names if name in among), "")


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""
