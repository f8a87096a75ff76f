"""The commands that an agent may run, and may not, when the user has not said otherwise.

In a pattern, `*` is any text, and a closing ` *` also matches no arguments at all.
"""

LOOKING = ("cat", "cd", "diff", "echo", "find", "grep", "head", "ls", "pwd", "tail", "wc", "which")
CHANGING = ("chmod", "cp", "ln", "mkdir", "mv", "rm", "rmdir", "sed", "tee", "touch")
# These need no rule: the shell's own words, and what Claude Code knows to be read-only.
HARMLESS = (
    *LOOKING,
    *(":", "[", "break", "continue", "exit", "false", "jobs", "read", "set", "test", "true"),
    *("basename", "column", "comm", "cut", "dirname", "expr", "id", "md5sum", "nl", "nproc"),
    *("paste", "printf", "ps", "rev", "seq", "sha256sum", "sleep", "sort", "tac", "tr", "type"),
    *("disown", "uniq", "wait", "whoami"),
)
WITH_EDITS = ("cp", "mkdir", "mv", "rm", "rmdir", "sed", "touch")
_EVERYDAY = """
    awk, basename, cmp, command -v, cut, date, dirname, du, export, false, file, gunzip, gzip, jq,
    mktemp, patch, printf, readlink, realpath, rg, sleep, sort, stat, tar, test, tr, tree, true,
    uname, uniq, unzip, xxd, zip"""
_TOOLCHAINS = """
    python, python3, pip, pip3, uv, uvx, poetry, pdm, hatch, pipenv, pytest, tox, nox, coverage,
    ruff, mypy, pyright, black, isort, flake8, pylint,
    node, npm, npx, pnpm, yarn, bun, bunx, deno, tsc, tsx, eslint, prettier, jest, vitest,
    go, gofmt, goimports, golangci-lint, staticcheck, cargo, rustc, rustfmt, rustup show,
    make, just, task, cmake, ctest, meson, ninja, cc, c++, gcc, g++, clang, clang++,
    java, javac, mvn, gradle, dotnet, ruby, bundle, rake, rspec, rails,
    php, phpunit, composer, swift, mix, elixir, dart, flutter, zig, shellcheck"""
_GIT = """
    add, apply, blame, branch --show-current, check-ignore, checkout -b, cherry-pick, commit,
    describe, diff, fetch, grep, log, ls-files, ls-tree, merge, merge-base, mv, rev-list, rev-parse,
    revert, rm, show, status, switch -c, --no-pager diff, --no-pager log, --no-pager show"""
GIT_BY_PATH = ("add", "commit", "diff", "log", "show", "status")  # as `git -C PROJECT add`
_OWN_PROGRAMS = """
    ./*, .venv/bin/*, venv/bin/*, ../.venv/bin/*, node_modules/.bin/*, vendor/bin/*, bin/*,
    scripts/*, target/*, build/*, python3.*"""
# A rule cannot say "after any variables", so this is kept to what tests, builds and runs.
_AFTER_VARIABLES = """
    pytest, .venv/bin/pytest, python, python3, .venv/bin/python, uv run, node, npm test, npm run,
    npx, pnpm test, pnpm run, yarn test, go build, go run, go test, go vet, cargo build,
    cargo clippy, cargo run, cargo test, make test"""
_PUBLISHERS = "npm, pnpm, yarn, bun, deno, cargo, uv, poetry, pdm, hatch"
_PUBLISHING = """
    npm unpublish, npm deprecate, yarn npm publish, cargo yank, mvn deploy, ./mvnw deploy,
    gradle publish, ./gradlew publish, rake release, bundle exec rake release,
    dotnet nuget push, dart pub publish, flutter pub publish, mix hex.publish,
    python -m twine upload, python3 -m twine upload, .venv/bin/twine upload, uv run twine upload,
    uvx twine upload"""
_LOSING = "git push, git clean, git stash, git restore, git reset, date -s, date --set"
_ELSEWHERE = "sudo, ssh, docker, podman, kubectl"
_BUILDING = "add, build, check, ci, compile, exec, init, install, package, run, sync, test"


def allowed() -> list[str]:
    programs = [*LOOKING, *CHANGING, *_items(_EVERYDAY), *_items(_TOOLCHAINS)]
    return [
        *(f"{program} *" for program in programs),
        *(f"git {command} *" for command in _items(_GIT)),
        *_items(_OWN_PROGRAMS),
    ]


def by_text_alone() -> tuple[list[str], list[str]]:
    """More to allow, and to deny, for a CLI whose commands Ralph does not get to parse."""
    starts = ["bash *.sh", "sh *.sh", *(f"*=* {runner}" for runner in _items(_AFTER_VARIABLES))]
    return [f"{start} *" for start in starts], [f"{each} *=*" for each in _items(_ELSEWHERE)]


def denied() -> dict[str, list[str]]:
    """The patterns that stop each command, which a wider allow rule would let through."""
    return {
        **{command: [f"{command} *"] for command in _items(f"{_LOSING}, {_PUBLISHING}")},
        **{
            f"{tool} publish": [f"{tool} publish *", f"{tool} -* publish", f"{tool} -* publish *"]
            for tool in _items(_PUBLISHERS)
        },
    }


def building_with(program: str) -> list[str]:
    """What stands in for `PROGRAM *` when no deny rule is left to keep it from publishing."""
    return [f"{program} {command} *" for command in _items(_BUILDING)]


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",")]
