"""The folders of a project that hold a package of its own."""

import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ralph_supervisor.checks.detection.rows import MARKERS
from ralph_supervisor.checks.detection.steps import RUNNERS, Read, parsed, reader, table

# Never the project's own tests, even where a workspace lists them.
NOT_OURS = re.compile(
    r"(?i)(^|/)(\.[^/]*|_*([^/]*[-_.])?(examples?|samples?|fixtures?|templates|playgrounds?)_*"
    r"|(example|sample|template)[-_][^/]*|demos?|template|starters|test[-_]?data|__mocks__"
    r"|_?vendor(ed)?|(third|3rd)[-_]?party|extern(al)?|_?deps|node_modules|bower_components|Pods"
    r"|site-packages|v?env|_?build|dist|out|target|obj|tmp|__pycache__|bench(es|marks?)?|fuzz"
    r"|googletest|[^/]*-\d+\.\d+\.\d+)/"
)
# A package in one of these is a test's input, a website or a generated shell, unless it is listed.
_UNLIKELY = re.compile(
    r"(?i)_*((integration|e2e|smoke)[-_])?tests?_*|(.*[-_])?e2e|specs?|docs?|website|scripts"
    r"|android|ios|linux|windows|macos|public|static"
)
_MANIFEST = re.compile(
    rf"{MARKERS}|package\.json|go\.mod|Cargo\.toml|pyproject\.toml|setup\.(py|cfg)|manage\.py"
    r"|requirements\.txt|Pipfile|pytest\.ini|tox\.ini"
)
# Detection runs after every call, also in very large projects.
_MOST_DEPTH, _MOST_FOLDERS, _MOST_NAMES = 4, 200, 1000


class Folder:
    def __init__(self, root: Path, name: str) -> None:
        self.root, self.name = root, name  # the name is "" or like "web/"
        entries: list[os.DirEntry[str]] = []
        with suppress(OSError), os.scandir(f"{root}/{name}") as listing:
            entries = list(islice(listing, _MOST_NAMES if name else None))
        self.subfolders = sorted(e.name for e in entries if e.is_dir(follow_symlinks=False))
        self.names = {entry.name for entry in entries}
        self.files = self.names.difference(self.subfolders)
        self._texts: dict[str, str] = {}

    @property
    def path(self) -> Path:
        return self.root / self.name

    def read(self, name: str) -> str:
        if name not in self._texts and ("/" in name or name in self.files):
            self._texts[name] = reader(self.path)(name)
        return self._texts.get(name, "")


def is_manifest(name: str) -> bool:
    return bool(_MANIFEST.fullmatch(name))


def package_folders(root: Path) -> list[Folder]:
    """The root first, and each folder before those in it."""
    top = Folder(root, "")
    ignored = {line.strip().strip("/") for line in top.read(".gitignore").split("\n")}
    found, seen, unlisted = [], {""}, 0
    queue = [top]
    for folder in queue:
        if folder.name and not folder.names.isdisjoint((".git", "pyvenv.cfg", "CMakeCache.txt")):
            continue
        has_manifest = any(map(_MANIFEST.fullmatch, folder.files))
        has_runner = any(not folder.files.isdisjoint(files) for files, _ in RUNNERS.values())
        is_found = not folder.name or has_manifest or (has_runner and folder.name.count("/") == 1)
        found += [folder] * is_found
        below = [
            f"{folder.name}{name}/"
            for name in folder.subfolders * (folder.name.count("/") < _MOST_DEPTH)
            if not _UNLIKELY.fullmatch(name) and not {name, folder.name + name} & ignored
            if not (name == "src" and folder.name and has_manifest)
        ][: _MOST_FOLDERS - unlisted]
        unlisted += len(below)
        for name in (*(_listed(folder) if is_found else ()), *below):
            if name not in seen and not NOT_OURS.search(name):
                seen.add(name)
                queue.append(Folder(root, name))
    return sorted(found, key=lambda folder: folder.name)


def node_members(read: Read) -> list[str]:
    """Patterns for the packages of a workspace. One that starts with "!" leaves some out."""
    listed = parsed(read("package.json")).get("workspaces")
    listed = table(listed).get("packages", listed) or parsed(read("lerna.json")).get("packages")
    block = re.search(r"(?ms)^packages *:(.*?)(?=^\w|\Z)", read("pnpm-workspace.yaml"))
    pnpm = re.findall(r"""[!\w.*@][^\s,'"\]]*""", re.sub("#.*", "", block[1])) if block else []
    return patterns(pnpm or listed)


def uv_members(read: Read) -> list[str]:
    text = read("pyproject.toml")
    manifest = parsed(text, tomllib.loads) if "workspace" in text else {}
    return patterns(table(manifest, "tool", "uv", "workspace").get("members"))


def patterns(value: object) -> list[str]:
    texts = [each for each in value if isinstance(each, str)] if isinstance(value, list) else []
    return [re.sub(r"^(!?)\./", r"\1", text).rstrip("/") for text in texts]


def _listed(folder: Folder) -> Iterator[str]:
    """The members of a workspace, which may lie deeper than the search goes."""
    uses = re.findall(r"(?m)^(?:use)?[\s(]*\./([^\s)]+)", folder.read("go.work"))
    for pattern in (*node_members(folder.read), *uv_members(folder.read), *uses):
        # A member inside another's tests is their input.
        if re.match(r"[^!/.]", pattern) and not re.search(r"\.\.|/_*tests?_*/", pattern):
            for bounded in {pattern.replace("**", "*"), pattern.replace("**", "*/*")}:
                with suppress(ValueError, OSError):
                    for path in islice(folder.path.glob(bounded), _MOST_NAMES):
                        if not path.is_symlink():
                            yield f"{path.relative_to(folder.root)}/"
