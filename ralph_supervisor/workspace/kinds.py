"""Which paths are work, which are notes, and which Ralph keeps its hands off."""

import os
import posixpath
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from ralph_supervisor.workspace.git.paths import shown

MAX_FILE_BYTES = 50_000_000
DRAFT = ".ralph-draft"

_VIEWS = ("status.json", "logs", "sessions", "live.log", "progress.json")
_VIEWS_BESIDE_THE_PLAN = ("cost_log.txt", ".last-branch")
_NOTES = re.compile(r"^\.ralph/|(^|/)(CLAUDE|AGENTS)\.md\Z")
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


class Kinds:
    def __init__(self, root: Path, own_files: Sequence[Path]) -> None:
        """The first of `own_files` is the plan."""
        self.generated: set[str] = set()
        self.own = _inside(root, own_files)
        self.plan = _inside(root, own_files[:1])
        beside = {"", *map(posixpath.dirname, self.plan)}
        self._notes = {*self.own, *(posixpath.join(folder, "progress.txt") for folder in beside)}
        self.views = [f".ralph/{name}" for name in _VIEWS] + sorted(
            posixpath.join(folder, name) for folder in beside for name in _VIEWS_BESIDE_THE_PLAN
        )
        self._view = re.compile(f"(?:{'|'.join(map(re.escape, self.views))})(?:/|\\Z)")

    def is_note(self, path: str) -> bool:
        """The plan and the prompt are among the notes."""
        return path in self._notes or _NOTES.search(path) is not None

    def is_off_limits(self, path: str) -> bool:
        """Never copied into git, removed, or counted as progress."""
        return path not in self.own and (
            shown(path) in self.generated or self._is_off_limits_by_name(path)
        )

    def is_work(self, path: str) -> bool:
        return self.could_be_work(path) and shown(path) not in self.generated

    def could_be_work(self, path: str) -> bool:
        """Work, unless the checks turn out to write it."""
        return not self.is_note(path) and not self._is_off_limits_by_name(path)

    def _is_off_limits_by_name(self, path: str) -> bool:
        is_ralphs = path.endswith(DRAFT) or self._view.match(path)
        return bool(is_ralphs or _DEPENDENCIES.search(path) or is_secret(path))


def _inside(root: Path, files: Sequence[Path]) -> tuple[str, ...]:
    """Relative to the project. A symbolic link counts under its own name and its target's."""
    root = root.resolve()
    places = [
        each for file in files for each in (file.parent.resolve() / file.name, file.resolve())
    ]
    inside = (os.path.relpath(place, root) for place in places if place.is_relative_to(root))
    return tuple(dict.fromkeys(inside))
