import json
import shutil

import pytest
from click.testing import CliRunner

from ralph_supervisor.cli.plan import main
from tests.plans.helpers import EXPECTED, SAMPLES

SAVED_AS = {
    "as it is": lambda data: data,
    "by Notepad": lambda data: (
        b"\xef\xbb\xbf" + b"\r\n".join(data.removeprefix(b"\xef\xbb\xbf").splitlines())
    ),
    "with tabs": lambda data: data.replace(b"  ", b"\t"),
}


@pytest.fixture(autouse=True)
def outside_git(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def ralph_plan(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


@pytest.mark.parametrize("saved", SAVED_AS)
@pytest.mark.parametrize("name", EXPECTED)
def test_each_sample_gives_its_reading(name, saved, tmp_path):
    path = tmp_path / "我的 [plans]" / name
    path.parent.mkdir()
    path.write_bytes(SAVED_AS[saved]((SAMPLES / name).read_bytes()))
    result = ralph_plan("--json", "--plan", str(path.relative_to(tmp_path)))
    if "error" in EXPECTED[name]:
        assert result.exit_code == 1
        assert EXPECTED[name]["error"] in result.stderr
    else:
        assert json.loads(result.stdout) == EXPECTED[name]


def test_the_listing_shows_headings_nesting_proofs_and_what_is_next(tmp_path):
    (tmp_path / "todo.md").write_text(
        "## Now\n- [x] Read\n- [ ] Draw\n  verify: `make chart`\n  - [!] Axes\n"
        "## Optional\n- [ ] \x1b]0;title\x07Themes\n"
    )
    assert ralph_plan("--plan", "todo.md").stdout == (
        "todo.md: 1 of 4 tasks done, 2 to do, 1 optional\n\n"
        "Now\n  [x] Read\n  [ ] Draw\n      verify: make chart\n    [!] Axes\n\n"
        "Optional (not required)\n  [ ] Themes\n\nNext: Draw\n"
    )


def test_the_listing_says_what_a_story_waits_for_and_which_plan_was_passed_over(tmp_path):
    (tmp_path / "scripts/ralph").mkdir(parents=True)
    for folder in (".", "scripts/ralph"):
        shutil.copy(SAMPLES / "depends-on.json", tmp_path / folder / "prd.json")
    listing = ralph_plan().stdout
    assert "US-002 Take a deposit\n      waits for US-003\n" in listing
    assert "not used without --plan: scripts/ralph/prd.json" in listing


@pytest.mark.parametrize(
    ("text", "outlook"),
    [
        ("# Ideas\n", "from the prompt alone"),
        ("- [ ] REPLACE ME with a task\n", "still the template"),
        ("- [!] Deploy\n", "Nothing can start"),
        ("- [x] Pack\n- [-] Fax\n", "1 cancelled"),
        ("- [x] Pack\n- [ ]* Fuzz\n", "Fuzz (not required)"),
        ("- [x] Pack\n[ ] Deploy\n", "line 2: [ ] Deploy"),
        ("- [x] Deploy\n", "Every required task is done"),
    ],
)
def test_the_listing_ends_with_what_a_run_would_do(text, outlook, tmp_path):
    (tmp_path / "todo.md").write_text(text)
    assert outlook in ralph_plan("--plan", "todo.md").stdout


def test_a_project_can_name_its_own_optional_headings(tmp_path):
    (tmp_path / ".ralphrc").write_text('PLAN_FILE=todo.md\nOPTIONAL_SECTIONS="Some  day, 以后"\n')
    (tmp_path / "todo.md").write_text("# some day\n- [ ] A\n# 以后\n- [ ] B\n# Future\n- [ ] C\n")
    assert json.loads(ralph_plan("--json").stdout)["next"] == "C"


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ("- [ ] 茶叶".encode("gbk"), "UTF-8"),
        ("- [ ] Tea".encode("utf-16"), "UTF-8"),
        (b"- [ ] Tea\n" * 1_000_001, "10 MB"),
    ],
    ids=["gbk", "utf-16", "huge"],
)
def test_a_plan_that_cannot_be_read_is_refused_with_the_reason(data, words, tmp_path):
    (tmp_path / "todo.md").write_bytes(data)
    result = ralph_plan("--plan", "todo.md")
    assert result.exit_code == 1
    assert words in result.stderr
