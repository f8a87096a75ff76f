"""Which packages cannot affect which others, by what their manifests and settings mention."""

import re
from collections.abc import Sequence

from ralph_supervisor.checks.detection.folders import is_manifest
from ralph_supervisor.checks.detection.packages import Reading
from ralph_supervisor.checks.detection.steps import parsed

_SETTINGS = re.compile(
    r"[jt]sconfig.*\.json|.*\.config\.\w+|project\.json|requirements.*|build\.rs"
)
# The others can import a neighbour without saying so in their own folder.
_DECLARING = {"javascript", "rust", "go", "dart", "elixir", "swift"}


def beyond_reach(readings: Sequence[Reading]) -> dict[str, tuple[str, ...]]:
    """For each folder but the root. A mention of a package's name or folder is a dependency."""
    if len(readings) < 3:
        return {}
    languages = {r.folder.name: {each.language for each in r.packages} - {""} for r in readings}
    declaring = _DECLARING - {language for r in readings for language in _undeclared(r)}
    called: dict[str, set[str]] = {}
    for reading in readings:
        for name in (reading.folder.name, *(each.name for each in reading.packages)):
            for word in _words(name)[-1:]:
                called.setdefault(word, set()).add(reading.folder.name)
    needs = {}
    for reading in readings:
        name, manifest = reading.folder.name, reading.folder.read("package.json")
        is_unknown = not languages[name] or (manifest and not parsed(manifest))
        needs[name] = {other for word in _mentions(reading) for other in called.get(word, ())} | {
            other
            for other, theirs in languages.items()
            if (name and other.startswith(name))
            or (other and theirs & languages[name] - declaring)
            or is_unknown
        }
    return {name: _unreached(name, needs) for name in needs if name}


def _undeclared(reading: Reading) -> list[str]:
    """A go.work, nx, and the `paths` of a tsconfig.json above them join packages from outside."""
    read = reading.folder.read
    joins = read("nx.json") or '"paths"' in read("tsconfig.json") + read("tsconfig.base.json")
    is_above = not reading.folder.name or any(each.members for each in reading.packages)
    return ["go"] * ("go.work" in reading.folder.files) + ["javascript"] * bool(joins and is_above)


def _mentions(reading: Reading) -> set[str]:
    names = (n for n in reading.folder.files if is_manifest(n) or _SETTINGS.fullmatch(n))
    return set(_words(" ".join(map(reading.folder.read, [*names, "Makefile", "justfile"]))))


def _words(text: str) -> list[str]:
    return re.findall(r"[\w-]+", text.lower().replace("_", "-"))


def _unreached(start: str, needs: dict[str, set[str]]) -> tuple[str, ...]:
    reached, fresh = set[str](), {start}
    while fresh:
        reached |= fresh
        fresh = set[str]().union(*(needs[name] for name in fresh)) - reached
    above = {name[: slash.end()] for name in reached for slash in re.finditer("/", name)}
    return tuple(name for name in needs if name and name not in above)
