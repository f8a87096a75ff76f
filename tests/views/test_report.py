import json

import pytest
from click.testing import CliRunner
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from ralph_supervisor.cli.report import main
from ralph_supervisor.core.records import Parked
from ralph_supervisor.views.document import Fact, Facts, Heading, Paragraph, Verbatim, as_markdown
from tests.views.nights import AS_TEXT, FAILED, HOSTILE, NO_TEST, Night, usual_night


@pytest.fixture
def report(repo, monkeypatch):
    monkeypatch.chdir(repo)
    return lambda *arguments: CliRunner().invoke(main, arguments, catch_exceptions=False)


@pytest.mark.parametrize("form", [(), ("--markdown",)])
def test_the_report_holds_each_tasks_whole_record(repo, report, form):
    usual_night(repo).end("tasks_parked")
    text = report(*form).stdout
    for fact in (
        "Parse recipes from Markdown",
        "3f9c2ab",
        "kitchen/parse.py +88 -0",
        "1 attempt, 6m 40s, $0.62",
        "done, reviewed",
        "tests/test_parse.py::test_ranges",
        NO_TEST,
        "ralph --rollback 1",
        "with tests for fractions and ranges",
        "ralph/parked/sync-recipes",
        "kitchen/sync.py",
        "assert 2 == 3",
        "It removed test_halving",
        "Bash(docker compose *)",
        "Export the list as PDF",
        "The service is overloaded",
    ):
        assert fact in text


def test_the_json_report_gives_every_task_the_same_fields(repo, report):
    usual_night(repo).end("tasks_parked")
    told = json.loads(report("--json").stdout)
    first, parked = told["tasks"][0], told["tasks"][4]
    assert (told["exit_reason"], told["plan"]["done"], len(told["calls"])) == (
        "tasks_parked",
        5,
        10,
    )
    assert (first["state"], first["evidence"], first["flags"]) == ("accepted", "proven", [])
    assert (len(first["proof"]), told["tasks"][2]["why_unproven"]) == (2, NO_TEST)
    assert parked["set_aside"]["branch"] == "ralph/parked/sync-recipes"
    assert parked["checks"][0]["failures"] == list(FAILED.failures)
    assert first.keys() == parked.keys()


def test_an_earlier_runs_report_has_its_own_evidence_and_flaky_tests(repo, report):
    first = usual_night(repo)
    first.run.flaky = ("tests/test_sync.py::test_race",)
    first.end("stopped")
    Night(repo).end("stopped")
    text = " ".join(report("1").stdout.split())
    assert "3 proven" in text and "Flaky tests/test_sync.py::test_race" in text
    assert json.loads(report("--json").stdout)["evidence"] == {}


def test_with_several_agents_the_report_says_which_did_a_task(repo, report):
    night = Night(repo)
    night.accept("Parse", agent=2)
    night.end("stopped")
    assert "Agent number 2" in " ".join(report().stdout.split())
    assert json.loads(report("--json").stdout)["tasks"][0]["agent"] == 2


def test_an_earlier_run_has_a_report_of_its_own(repo, report):
    usual_night(repo)
    Night(repo).end("stopped")
    earlier, latest = json.loads(report("1", "--json").stdout), json.loads(report("--json").stdout)
    assert (earlier["run"], earlier["status"], len(earlier["tasks"])) == (1, "crashed", 6)
    assert (latest["run"], latest["status"], latest["tasks"]) == (2, "stopped", [])


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["7"], 1, "no run 7"),
        (["9" * 30], 1, "from 1 to 1"),
        (["last"], 2, "last"),
        (["--json", "--markdown"], 2, "Give one"),
    ],
)
def test_a_report_that_cannot_be_given_says_why(repo, report, arguments, code, words):
    usual_night(repo)
    answer = report(*arguments)
    assert (answer.exit_code, answer.stdout) == (code, "")
    assert words in answer.stderr


def test_there_is_no_report_before_the_first_run(repo, report):
    assert "no run to report on" in report().stderr
    assert not (repo / ".git/ralph").exists()


def test_what_an_agent_wrote_stays_text_in_both_forms(repo, report):
    night = Night(repo)
    night.record("Sync", Parked(HOSTILE), last_words=f"```\n# {HOSTILE}\n````")
    night.end("tasks_parked")
    assert report().stdout.count(AS_TEXT) == 3
    page = MarkdownIt().render(report("--markdown").stdout)
    assert "<b>" not in page and "<em>" not in page and page.count("<h1>") == 1


def test_the_report_mentions_nobody_on_github():
    assert as_markdown([Paragraph("Uses @dataclass, by cook@example.com")]) == (
        "Uses `@dataclass`, by cook@example.com"
    )


PIECES = [*"\\`*_[]()<>|~&#!-+=:.$@ \n1a菜", "&amp;", "http://a.b", "```", "---", "<b>", "1. "]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=12).map("".join).filter(str.strip))
@example("@a@b `@c` @_d_")
def test_any_text_reads_in_markdown_as_it_was_written(text):
    facts = Facts([Fact("Label", text), Fact("", text), Fact("", "", text)])
    source = as_markdown([Heading(2, text), Paragraph(text), facts, Verbatim(text)])
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(source)
    lines = [token.children for token in tokens if token.type == "inline"]
    line = " ".join(text.split())
    read = ["".join(part.content for part in parts) for parts in lines]
    assert read == [line, line, f"Label: {line}", line, line]
    assert tokens[-1].content.strip() == text.strip()
