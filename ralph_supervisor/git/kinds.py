"""Which paths are work, which are notes, and which Ralph keeps its hands off."""

import posixpath
import re
from collections.abc import Iterable
from pathlib import Path

from ralph_supervisor.git.paths import covered, shown
from ralph_supervisor.project import Layout

MAX_FILE_BYTES = 50_000_000
DRAFT = ".ralph-draft"
PROGRESS_TITLE = "# Ralph Progress Log"

_VIEWS = ("status.json", "logs", "sessions", "live.log", "progress.json")
_VIEWS_BESIDE_THE_PLAN = ("cost_log.txt", ".last-branch")
_NOTES = re.compile(r"(^|/)(\.ralph/|(CLAUDE|AGENTS)\.md\Z)")
_DEPENDENCIES = re.compile(
    r"""(?:^|/)(?:node_modules|bower_components|\.pnpm-store|\.yarn/(?:cache|unplugged)|\.venv
    |site-packages|__pycache__|__pypackages__|\.eggs|[^/]+\.egg-info|\.tox|\.nox|\.hypothesis
    |\.(?:pytest|mypy|ruff)_cache|\.gradle|\.terraform|\.dart_tool|vendor/bundle)(?=/|\Z)""",
    re.VERBOSE,
)
# Folders such as env/, target/ and vendor/ can be source too, so they are known by what they hold.
_MARKER = re.compile(
    r"/(?:pyvenv\.cfg|CACHEDIR\.TAG|conda-meta/history)\Z|(?<=\bvendor)/(?:autoload\.php|modules\.txt)\Z"
)
_BUILT = re.compile(
    r"""(?:^|/)(?:build|dist|out|target|obj|bin|coverage|htmlcov|logs?|te?mp|vendor|\.?cache
    |\.(?:next|nuxt|turbo|svelte-kit|idea|vscode))/
    |\.(?:log|map|d|tsbuildinfo|eslintcache|lcov)\Z|(?:^|/)(?:coverage|junit)\.\w+\Z""",
    re.VERBOSE,
)
_IN_TESTS = r"(?:^|/)(?:tests?|spec|fixtures?|testdata)/"
_WRITTEN = re.compile(rf"{_IN_TESTS}|(?:^|/)src/.*(?:/|\.(?:py|ts|go|rs|rb))\Z")
_MANIFEST = re.compile(
    r"""package-lock\.json | (?:pnpm-lock\.yaml|yarn\.lock|bun\.lockb?) | requirements.*\.txt
    | (?:uv|poetry|pdm|Pipfile|Gemfile|composer)\.lock""",
    re.VERBOSE,
)
_SECRET = re.compile(
    r"""\.env(?:rc|[.-].*)? | .*\.(?:env|pem|key|p12|pfx|jks|keystore|ppk|tfstate)
    | id_(?:rsa|dsa|ecdsa|ed25519) | \.(?:netrc|pypirc|pgpass|htpasswd|git-credentials|dev\.vars)
    | \.?(?:secrets?|credentials)(?:\.(?:json|ya?ml|toml|ini|txt))?
    | (?:client[_-]secret|service[_-]account).*\.json""",
    re.VERBOSE | re.IGNORECASE,
)
_SAMPLES = (".example", ".sample", ".template", ".dist", ".defaults")


def dependency_folders(untracked: Iterable[str]) -> set[str]:
    folders = set()
    for path in untracked:
        if named := _DEPENDENCIES.search(path):
            folders.add(path[: named.end()])
        elif marker := _MARKER.search(path):
            folders.add(path[: marker.start()])
    return folders


def is_secret(path: str) -> bool:
    name = path.rpartition("/")[2]
    return _SECRET.fullmatch(name) is not None and not name.endswith(_SAMPLES)


def is_blank_progress(content: bytes) -> bool:
    header = (PROGRESS_TITLE.encode(), b"Started:", b"---")
    return all(line.startswith(header) for line in content.split(b"\n") if line.strip())


def is_dependency(path: str) -> bool:
    return _DEPENDENCIES.search(path) is not None


def is_installed(folder: str) -> bool:
    return (is_dependency(folder) and "cache" not in folder) or bool(
        re.search(r"(^|/)(v?env|vendor)/$", folder)
    )


def is_built(ignored: str) -> bool:
    is_written = _WRITTEN.search(ignored) and not re.match(r"(build|dist|out|target)/", ignored)
    return is_dependency(ignored) or bool(_BUILT.search(ignored) and not is_written)


def is_test_data(path: str) -> bool:
    return re.search(_IN_TESTS, path) is not None


def is_changelog(path: str) -> bool:
    name = (
        r"(?i)(^|/)(change-?log|changes|history|news|(release[-_]?)?notes)(\.(md|rst|txt|adoc))?$"
    )
    return re.search(name, path) is not None


def is_lock_file(path: str) -> bool:
    return re.search(r"[.-]lockb?(\.json|\.yaml)?$|(^|/)go\.sum$", path) is not None


def declares_dependencies(path: str) -> bool:
    names = ("package.json", "pyproject.toml", "setup.py", "Pipfile", "Gemfile", "composer.json")
    return is_manifest(path) or path.rpartition("/")[2] in names


def is_manifest(path: str) -> bool:
    return _MANIFEST.fullmatch(path.rpartition("/")[2]) is not None


class Kinds:
    """Paths are relative to the top of the repository, and names to the project."""

    def __init__(self, top: Path, root: Path, layout: Layout) -> None:
        self._top, self._root = top, root
        self.prefix = "" if root == top else f"{root.relative_to(top)}/"
        self.plans = {self.place_of_plan(layout.plan)}  # with the places that it has moved to
        self.fixed = self.inside(root / ".ralphrc", layout.prompt)
        beside = {self.prefix, *(posixpath.dirname(each) for each in self.inside(layout.plan))}
        self.notes = self.inside(layout.notes) | {posixpath.join(f, "progress.txt") for f in beside}
        self.views = {f"{self.prefix}.ralph/{name}" for name in _VIEWS} | {
            posixpath.join(folder, name) for folder in beside for name in _VIEWS_BESIDE_THE_PLAN
        }

    def place_of_plan(self, plan: Path | str) -> str:
        """Of the agent's copy. One from outside the repository gets a place inside."""
        real = (self._root / plan).resolve()
        if real.is_relative_to(self._top) and ".git" not in real.relative_to(self._top).parts:
            return str(real.relative_to(self._top))
        return f"{self.prefix}.ralph/plan/{real.name}"

    def name(self, path: str) -> str:
        """Fit for the store and for a terminal."""
        return shown(posixpath.relpath(f"/{path}", f"/{self.prefix}"))

    def is_note(self, path: str) -> bool:
        return path in self.notes or _NOTES.search(path) is not None

    def is_ralphs(self, path: str) -> bool:
        """Such a file is in no tree."""
        return path in self.plans or path.endswith(DRAFT) or covered(path, self.views)

    def inside(self, *files: Path | None) -> set[str]:
        """A symbolic link counts under its own name and its target's."""
        places = (p for f in files if f for p in (f.parent.resolve() / f.name, f.resolve()))
        return {str(p.relative_to(self._top)) for p in places if p.is_relative_to(self._top)}
