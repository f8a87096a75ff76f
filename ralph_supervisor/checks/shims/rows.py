"""The runners that write a report when they are given an option."""

import os
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from ralph_supervisor.checks.shims.call import Call


class Row(NamedTuple):
    programs: str
    when: str  # a pattern for the arguments of a call that runs tests
    options: str  # {out} is a folder for the reports, and {hooks} the folder of the hooks
    sources: str = ""  # a pattern for the files that hold tests
    select: str = ""  # {} stands for their names, joined by `joiner`; with none, for their paths
    joiner: str = ""
    left: str = ""  # a pattern for the folders in the project that it writes its reports to
    through: str = ""  # a program that has to start it

    def fits(self, program: str, arguments: list[str]) -> bool:
        line = " ".join(arguments)
        is_taken = re.search(_TAKEN, line) or _has_another_dotnet_runner(program)
        return program in self.programs.split() and bool(re.search(self.when, line)) > bool(
            is_taken
        )


_TAKEN = (
    r"--(log-junit|junit-path|output-junit|xunit-output|results-directory|file-reporter|formatter)"
    r"|--(help|version|list)|deploy|publish|release:|\binstall\b"
)
_JVM = r"/src/\w*[tT]est\w*/.*\.(java|kt|scala|groovy)$"
ROWS = (
    Row(
        "mvn mvnw",
        r"\b(test|verify|package)\b",
        # A module's failure would keep those that depend on it from running.
        "--fail-at-end -Dmaven.test.failure.ignore=true",
        r"/src/test/.*/(Test\w*|\w*(Tests?|TestCase))\.(java|kt|scala|groovy)$",
        "-Dtest={} -Dsurefire.failIfNoSpecifiedTests=false -DfailIfNoTests=false",
        ",",
        left=r"(.*)/target/(surefire|failsafe)-reports",
    ),
    Row(
        "gradle gradlew",
        r"[tT]est|\b(check|build)\b",
        "--continue --init-script {hooks}/init.gradle",
        _JVM,
        "-PralphOnly={}",
        ",",
        left=r"(.*)/build/test-results/[^/]+",
    ),
    Row(
        "dotnet",
        r"^test\b",
        "--logger trx --results-directory {out}",
        r"\.(cs|fs|vb)$",
        "--filter FullyQualifiedName~{}",
        "|FullyQualifiedName~",
    ),
    Row("phpunit", "", "--log-junit {out}/report.xml", r"\.php$", r"--filter /\b({})::/", "|"),
    Row("pest", "", "--log-junit {out}/report.xml"),
    Row(
        "swift",
        r"^test\b(?!.* (list|--no-parallel|--disable-xctest))",
        "--parallel --num-workers 1 --xunit-output {out}/report.xml",  # XCTest's only if parallel
        r"/Tests/.*\.swift$",
        "--filter {}",
        "|",
    ),
    Row(
        "mix",
        r"^test( |$)",
        "--formatter RalphReport --formatter ExUnit.CLIFormatter",
        r"/test/.*_test\.exs$",
        "{}",
        through="elixir -r {hooks}/report.exs -S",
    ),
    Row(
        "dart flutter", r"^test\b", "--file-reporter json:{out}/report.json", r"_test\.dart$", "{}"
    ),
    Row("deno", r"^test\b", "--junit-path={out}/report.xml", r"[/_.]test\.m?[jt]sx?$", "{}"),
    Row("ctest", r"^(?!.*(-N|-S|--show-only|--build-and-test))", "--output-junit {out}/report.xml"),
)


def run_row(row: Row, call: Call, arguments: list[str]) -> int:
    from ralph_supervisor.checks.shims.formats import outcomes  # XML is slow to load

    def words(text: str) -> list[str]:
        return [word.format(out=call.out, hooks=call.folder) for word in text.split()]

    call.begin()
    if (selection := _selection(row, call.only, arguments)) == []:
        return 0
    if selection is None:
        Path(f"{call.out}.whole").touch()
    call.out.mkdir()
    end = arguments.index("--") if "--" in arguments else len(arguments)
    arguments[end:end] = [*words(row.options), *(selection or ())]
    argv, before = [*words(row.through), call.program, *arguments], _left(row)
    code = subprocess.call(argv, env=os.environ | {"RALPH_REPORT": f"{call.out}.jsonl"})
    reports = [(file, Path.cwd()) for file in call.out.rglob("*.*")]
    for file, folder in [*reports, *(place[:2] for place in _left(row) - before)]:
        for source, names, outcome, error in outcomes(file, folder):
            call.add(source, names, outcome, error)
            code = code or int(outcome == "failed")
    return code


def _selection(row: Row, only: dict[str, list[str]] | None, given: list[str]) -> list[str] | None:
    """None if all must run: the runner cannot select, or the command does so itself."""
    if only is None or not row.select or any(map(os.path.isdir, only)):
        return None
    if re.search(r"--filter|-Dtest=|--tests", " ".join(given)):
        return None
    inside = [file for file in only if Path(file).is_relative_to(Path.cwd())]
    files = [os.path.relpath(file) for file in inside if re.search(row.sources, file)]
    if not row.joiner:
        return None if any(map(os.path.exists, given[1:])) else files
    names = row.joiner.join(Path(file).stem for file in files)
    builds = {"build", "package", "verify"} & {*given}  # what a later step may need
    return row.select.format(names or "NoSuchTest").split() if files or builds else []


def _left(row: Row) -> set[tuple[Path, Path, int]]:
    """Each report in the project, with its module's folder and its time."""
    found = set()
    for folder, inner, files in os.walk(Path.cwd()) if row.left else ():
        inner[:] = {*inner} - {".git", "node_modules", "src", "classes"}
        if module := re.fullmatch(row.left, folder):
            reports = [Path(folder, name) for name in files if re.match(r"TEST-.*\.xml", name)]
            found |= {(file, Path(module[1]), file.stat().st_mtime_ns) for file in reports}
    return found


def _has_another_dotnet_runner(program: str) -> bool:
    """Microsoft.Testing.Platform refuses the options of VSTest."""
    files = [folder / "global.json" for folder in (Path.cwd(), *Path.cwd().parents)]
    texts = (file.read_bytes() for file in files if file.is_file())
    return program == "dotnet" and any(b"Testing.Platform" in text for text in texts)
