"""Runners that take an option for their report, played by scripts.

reports/maven.xml is a recording. The other two are written after their formats.
"""

import shutil
from pathlib import Path

import pytest

from ralph_supervisor.core.checks import Selection

REPORTS = Path(__file__).with_name("reports")
JAVA = "a/src/test/java/pantry/CupsTest.java"
AFTER = 'while [ "$1" != {} ]; do shift; done; cp {}/{} {}'.format
LEAVES = f"mkdir -p a/{{0}}; cp {REPORTS}/maven.xml a/{{0}}/TEST-c.xml".format
# command: what it does, the file of the tests, and how it is told to select that
RUNS = {
    "mvn test": (LEAVES("target/surefire-reports"), JAVA, "-Dtest=CupsTest"),
    "gradle test": (LEAVES("build/test-results/test"), JAVA, "-PralphOnly=CupsTest"),
    "dotnet test": (
        AFTER("--results-directory", REPORTS, "dotnet.trx", '"$2"'),
        "Pantry.Tests/CupsTest.cs",
        "--filter FullyQualifiedName~CupsTest",
    ),
    "swift test": (
        AFTER("--xunit-output", REPORTS, "maven.xml", '"$2"'),
        "Tests/pantry/CupsTest.swift",
        "--filter CupsTest",
    ),
    "dart test": (
        AFTER("--file-reporter", REPORTS, "dart.json", '"${2#json:}"'),
        "test/cups_test.dart",
        " test/cups_test.dart",
    ),
}


@pytest.mark.parametrize("command", RUNS)
def test_the_report_is_read_whatever_the_exit_code(check, install, command):
    does, file, selects = RUNS[command]
    install(command.split()[0], f'echo "$@"; {does}')
    result = check(command, {file: ""}, only=Selection((file,)))
    owner = file if command == "dart test" else f"{file}::pantry.CupsTest"
    assert (result.status, result.failures) == ("failed", (f"{owner}::wrong",))
    assert (result.passed, result.skipped) == ((f"{owner}::right",), (f"{owner}::later",))
    assert result.narrowed and selects in result.excerpt


def test_a_wrapper_in_the_project_is_reached_and_an_old_report_is_not_read(check, root):
    files = {"mvnw": f"#!/bin/sh\n{RUNS['mvn test'][0]}", JAVA: ""}
    assert check("chmod +x mvnw && ./mvnw -B test", files).status == "failed"
    result = check("./mvnw -B test", {"mvnw": "#!/bin/sh\n"})
    assert (result.status, result.tests) == ("passed", 0)


@pytest.mark.parametrize("goal", ["deploy", "install"])
def test_maven_is_not_told_to_ignore_failures_on_its_way_to_publishing(check, install, goal):
    install("mvn", 'echo "$@"; exit 1')
    assert "ignore" not in check(f"mvn verify {goal}").excerpt


def test_a_broken_report_leaves_the_exit_code(check, install):
    install("phpunit", 'echo "<testsuite><testc" > "$2"; exit 2')
    assert check("phpunit").status == "failed"


def test_a_build_that_misses_a_name_is_unresolved(check, install):
    install("gradle", "echo \"e: Cups.kt: Unresolved reference 'pour'.\"; exit 1")
    assert check("gradle test").unresolved == ("the test suite (did not load)",)


@pytest.mark.skipif(not shutil.which("ctest"), reason="ctest is not installed")
def test_ctest_counts_a_missing_program_as_a_failure(check):
    tests = "add_test(right true)\nadd_test(wrong false)\nadd_test(gone nothing)\n"
    result = check("ctest", {"CTestTestfile.cmake": tests})
    assert (result.passed, result.failures) == ((".::right",), (".::wrong", ".::gone"))
