"""What a project is built with, and the checks of all its packages. Reads files, runs nothing."""

import shlex
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal

from msgspec import Struct

from ralph_supervisor.checks.detection.aims import Aim, aims, matches
from ralph_supervisor.checks.detection.folders import package_folders
from ralph_supervisor.checks.detection.packages import Package, Reading
from ralph_supervisor.checks.detection.reach import beyond_reach
from ralph_supervisor.core.checks import Check

Kind = Literal["tests", "typecheck", "lint"]
_KINDS: tuple[Kind, ...] = ("tests", "typecheck", "lint")


class Toolchain(Struct, frozen=True):
    """Commands are for a shell in the project's root; "" where the project has none."""

    name: str = ""
    language: str = "unknown"
    framework: str = ""
    package_manager: str = ""
    install: str = ""
    build: str = ""
    test: str = ""
    run: str = ""
    checks: tuple[Check, ...] = ()


def wanted_checks(root: Path, command: str) -> list[Check]:
    return [Check("tests", command)] if command else list(detect(root).checks)


def detect(root: Path) -> Toolchain:
    """Of several packages, the first with tests describes the project; the checks of all count."""
    readings = [Reading(folder) for folder in package_folders(root)]
    unreached = beyond_reach(readings)
    checks = tuple(
        Check(kind, command, True, folder, unreached.get(folder, ()))
        for kind in _KINDS
        for folder, command in _commands(readings, kind)
    )
    found = [(r.folder, each) for r in readings for each in r.packages if each.language]
    tested = (pair for pair in found if pair[1].test and pair[1].has_tests)
    folder, main = next(tested, found[0] if found else (readings[0].folder, Package()))
    runner = next((each for each in readings[0].packages if not each.language), Package())
    is_typed = folder.read("tsconfig.json") or '"typescript"' in folder.read("package.json")
    first_test = next((check.command for check in checks if check.kind == "tests"), "")
    return Toolchain(
        name=("" if folder.name else main.name) or root.resolve().name,
        language="typescript"
        if main.language == "javascript" and is_typed
        else main.language or "unknown",
        framework=main.framework,
        package_manager=main.manager,
        install=in_folder(folder.name, main.install),
        build=runner.build or in_folder(folder.name, main.build),
        test=first_test or in_folder(folder.name, main.test),
        run=runner.run or in_folder(folder.name, main.run),
        checks=checks,
    )


def in_folder(folder: str, command: str) -> str:
    name = "./" * folder.startswith("-") + folder.rstrip("/")
    return f"cd {shlex.quote(name)} && {command}" if folder and command else command


class _Offer:
    """One package's command for one kind of check."""

    def __init__(self, reading: Reading, package: Package, kind: Kind) -> None:
        self._reading, self._kind = reading, kind
        self.folder, self.package = reading.folder.name, package
        test = package.test if package.has_tests else ""
        self.command = {"tests": test, "typecheck": package.typecheck, "lint": package.lint}[kind]

    @cached_property
    def _aims(self) -> list[Aim]:
        return list(aims(self._reading.steps(self.command), self._kind))

    def starts(self, other: "_Offer") -> bool:
        """Whether it calls the other's own script, and does not just collect its tests."""
        return any(aim.delegates for aim in self._aims) and self.covers(other)

    def covers(self, other: "_Offer") -> bool:
        if other is self or not other.folder.startswith(self.folder):
            return False
        theirs, below = other.package, other.folder.removeprefix(self.folder).rstrip("/")
        fitting = [aim for aim in self._aims if not theirs.language or aim.may_run(theirs.language)]
        if not below:  # A Makefile's target is the project's own word on how the check is run.
            return not self.package.language and bool(fitting or not self._aims)
        if any(aim.visits_each or aim.names(below, theirs.name) for aim in fitting):
            return True
        is_member = not theirs.apart and any(
            each.language == theirs.language and matches(below, each.members)
            for each in self._reading.packages
        )
        # A script may be aimed at anything. What Ralph itself put together is for the whole.
        is_whole = self.package.language not in ("", "javascript") or not self._aims
        is_own = self.package.language == theirs.language
        return is_member and ((is_own and is_whole) or any(aim.is_general for aim in fitting))


def _commands(readings: Sequence[Reading], kind: Kind) -> Iterator[tuple[str, str]]:
    """Each folder and command that is needed for every package to be checked once."""
    every = [_Offer(reading, each, kind) for reading in readings for each in reading.packages]
    unfit = [offer for offer in every if offer.package.unfit and kind == "tests"]
    # `pnpm -r test` is as unfit as the worst script that it would start.
    offers = [
        offer
        for offer in every
        if offer.command
        if not any(offer.folder != each.folder and offer.starts(each) for each in unfit)
    ]
    by_folder: dict[str, list[_Offer]] = {}
    needed = []
    for offer in offers:
        above = (
            e for name, some in by_folder.items() if offer.folder.startswith(name) for e in some
        )
        if not any(each.covers(offer) for each in above):
            needed.append(offer)
        by_folder.setdefault(offer.folder, []).append(offer)
    for offer in needed:
        yield offer.folder, in_folder(offer.folder, offer.command + _left_to_others(offer, needed))


def _left_to_others(offer: _Offer, needed: Sequence[_Offer]) -> str:
    """Unless it is given paths, pytest would also collect the packages in subfolders."""
    if offer.package.members != ("*",) or "pytest" not in offer.command:
        return ""
    inner = (e.folder for e in needed if e.package.language == "python" and e is not offer)
    below = (name.removeprefix(offer.folder) for name in inner if name.startswith(offer.folder))
    return "".join(f" --ignore={shlex.quote(name.rstrip('/'))}" for name in below)
