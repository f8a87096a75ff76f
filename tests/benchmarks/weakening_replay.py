"""Replays consecutive releases of real packages as if an agent had made each in one task.

usage: python -m tests.benchmarks.weakening_replay CACHE

Fetches the sources into CACHE with pip, npm and apt-get, prints every alarm, and counts them
against the labels in weakening_labels.tsv. Go and Rust come from Debian, so they need apt-get.
"""

import json
import re
import subprocess
import sys
import tarfile
from collections import Counter
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from ralph_supervisor.checks.detection.steps import reader
from ralph_supervisor.checks.detection.toolchain import detect
from ralph_supervisor.checks.weakening.findings import concerns, weakenings

HERE = Path(__file__).parent
SUITES = ("bullseye", "bookworm", "trixie")


def output(*command, cwd=None):
    return subprocess.run(command, cwd=cwd, check=True, capture_output=True, text=True).stdout


def from_pypi(name, version, folder):
    download = ("pip", "download", "--no-deps", "--no-binary", name)
    output(*download, f"{name}=={version}", cwd=folder)
    return untar(folder)


def from_npm(name, version, folder):
    output("npm", "pack", f"{name}@{version}", cwd=folder)
    return untar(folder)


def from_debian(name, suite, folder):
    output(*apt(folder.parent), "download", f"{name}/{suite}", cwd=folder)
    output("dpkg-deb", "-x", next(folder.glob("*.deb")), folder / "files")
    if crates := list(folder.glob("files/usr/share/cargo/registry/*")):
        return crates[0]
    return folder / "files/usr/share/gocode/src"


def untar(folder):
    with tarfile.open(next(folder.glob("*gz"))) as archive:
        archive.extractall(folder / "files", filter="data")
    return next((folder / "files").iterdir())


def apt(cache):
    """apt-get with lists of its own, which leaves the machine's alone."""
    state = cache / "apt"
    options = {"State::Lists": state / "lists", "Cache": state, "Etc::SourceParts": state / "none"}
    options["Etc::SourceList"] = state / "sources.list"
    command = ["apt-get", *(f"-oDir::{key}={value}" for key, value in options.items())]
    if not state.exists():
        (state / "lists/partial").mkdir(parents=True)
        mirrors = output("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)")
        mirror = next(uri for uri in mirrors.split() if uri.endswith("/debian/"))
        lines = (f"deb {mirror} {suite} main\n" for suite in SUITES)
        (state / "sources.list").write_text("".join(lines))
        output(*command, "update")
    return command


FETCH = {"python": from_pypi, "javascript": from_npm, "go": from_debian, "rust": from_debian}


def source(cache, language, name, version):
    place = cache / f"{name}-{version}"
    if not place.exists():
        with TemporaryDirectory(dir=cache) as folder:
            FETCH[language](name, version, Path(folder)).rename(place)
    return place


def files(root):
    paths = (str(path.relative_to(root)) for path in root.rglob("*") if path.is_file())
    return {path: (root / path).read_bytes() for path in paths if concerns(path)}


def changes(old, new):
    before, after = files(old), files(new)
    each = ((path, before.get(path), after.get(path)) for path in sorted(before | after))
    return [change for change in each if change[1] != change[2]]


def labels():
    rows = (HERE / "weakening_labels.tsv").read_text().splitlines()
    return {row.split("\t")[0]: row.split("\t")[1] for row in rows if not re.match("#", row)}


def main(cache):
    cache.mkdir(parents=True, exist_ok=True)
    labelled, counts = labels(), {}
    for group, languages in json.loads((HERE / "weakening_releases.json").read_text()).items():
        for language, packages in languages.items():
            count = counts.setdefault((group, language), Counter())
            for name, versions in packages.items():
                for earlier, later in pairwise(versions.split()):
                    old, new = (source(cache, language, name, v) for v in (earlier, later))
                    if not (changed := changes(old, new)):
                        continue
                    commands = [check.command for check in detect(old).checks]
                    count["changes"] += 1
                    if alarms := weakenings(changed, commands, reader(new)):
                        label = labelled.get(f"{name} {later}", "unlabelled")
                        count[label] += 1
                        print(f"{name} {earlier} -> {later}: {label}", *alarms, sep="\n    ")
    for (group, language), count in counts.items():
        print(group, language, dict(count))


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
