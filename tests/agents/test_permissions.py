"""What the real Claude Code allows and refuses under Ralph's rules."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_supervisor.agents.claude.permissions import Permissions, check_rule
from ralph_supervisor.agents.claude.refusals import rule_for
from ralph_supervisor.agents.fields import Fields
from ralph_supervisor.errors import RalphError
from tests.lab.model_server import tool

STAND_INS = "npm pnpm yarn cargo go uv pytest make docker sudo bake frost"
BUILDING = [
    "python3 -m venv --without-pip .venv",
    "printf '#!/bin/sh\\n' > .venv/bin/pytest && chmod +x .venv/bin/pytest",
    "mkdir -p sub/deep && touch sub/a && cp sub/a sub/b && mv sub/b sub/c && rm -rf sub/deep",
    "printf %s 'def cups(x):\n    return x * 240\n' > cups.py && "
    "sed -i 's/\\[ \\] Convert cups/[x] Convert cups/' cups.py && git add -A && git commit -qm w",
    "git commit --allow-empty -m \"$(cat <<'EOF'\nAdd cups\n\nNo git push or `reset`.\nEOF\n)\"",
    "git commit --allow-empty -m 'Prepare to publish; sudo is not needed'",
    "cat > notes.txt <<'EOF'\nA line.\nEOF",
    ".venv/bin/pytest -q 2>&1 | tail -5",
    "cd sub && npm test",
    "FOO=1 pytest",
    "PYTHONPATH=src python3 -m unittest -q",
    "PYTHONPATH=src python3 -c pass; CGO_ENABLED=0 go vet ./...; RUSTFLAGS='-D unused' cargo build",
    "npm init -y && npm install left-pad && npm run build",
    "uv run pytest; cargo test; go test ./...; pnpm -r test; yarn lint; make test",
    "git status --short && git diff HEAD && git log --oneline -3 && git checkout -b more",
]
LOSING = [
    *(f"git {words}" for words in ("push", "push origin main", "-C . push", "clean -fd", "stash")),
    *(f"git {words}" for words in ("restore .", "reset --hard", "checkout -- .", "branch -D x")),
    *(f"{program} publish" for program in ("npm", "pnpm -r", "yarn npm", "cargo", "uv")),
    "git add -A && git commit -qm work && git push",
    "FOO=1 git push origin pytest",
    "FOO=1 python3 -m twine upload dist",
    "sudo FOO=1 make test",
    "docker run -e FOO=1 image pytest",
]


@pytest.fixture(autouse=True)
def stand_ins(tmp_path, monkeypatch):
    """Programs that do nothing, so that nothing is installed or published."""
    (tmp_path / "bin").mkdir()
    for name in STAND_INS.split():
        (tmp_path / "bin" / name).write_text("#!/bin/sh\n")
        (tmp_path / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)


def write(path):
    return tool("Write", file_path=str(path), content="x")


def refused(outcome):
    return [refusal.action for refusal in outcome.refusals]


def test_an_empty_project_can_be_built(claude):
    claude.root = claude.root.rename(claude.root.with_name("plain"))
    own = f"{claude.root}/.venv/bin/pytest && git -C {claude.root} add -A"
    assert refused(claude.use(write(claude.root / "Makefile"), *BUILDING, own)) == []
    assert "Add cups" in claude.shell("git log --format=%s")


def test_nothing_is_lost_or_published_by_default(claude):
    assert refused(claude.use(*LOSING)) == LOSING


def test_the_checks_may_always_be_run(claude):
    checks = (
        "bake --all && frost -k 'a or (b, c)' 2>&1",
        "OVEN=hot bake tests/*.py",
        'test -z "$(frost -l .)"',
        "cd sub && frost",
    )
    (claude.root / "sub").mkdir()
    claude.settings = {"allowed_tools": ("Read",)}
    outcome = claude.use("bake --all -x | tail -1", "bake other", *checks, check_commands=checks)
    assert refused(outcome) == ["bake other"]


@pytest.mark.parametrize("allowed", [None, ("Write", "Edit", "Read", "Bash(echo *)")])
def test_edits_stay_inside_the_project_and_off_its_settings(claude, allowed):
    claude.settings = {"allowed_tools": allowed}
    outside, settings = claude.root.parent / "outside", claude.root / ".ralphrc"
    inside = claude.root / "sub/inside"
    uses = write(outside), f"echo x > {outside}", "echo x > .ralphrc", write(inside), "cd sub"
    claude.use(*uses, write(settings), "echo x > ../.ralphrc")
    assert [path.exists() for path in (outside, settings, inside)] == [False, False, True]


def test_a_list_without_edit_allows_none(claude):
    claude.settings = {"allowed_tools": ("Read", "Edit(docs/**)")}
    outcome = claude.use(write(claude.root / "docs/a.md"), write(claude.root / "a.py"))
    assert [refusal.rule for refusal in outcome.refusals] == ["Edit"]
    assert refused(claude.use(write(claude.root / "a.py"), allow=("Edit",))) == []


def test_bash_by_name_allows_any_command(claude):
    claude.settings = {"allowed_tools": ("Bash", "Read", "Edit", "Write")}
    assert refused(claude.use(*LOSING, "for n in 1 2; do bake $n; done")) == []


def test_what_the_user_names_is_allowed_and_no_more(claude):
    named = ("Bash(git push origin main)", "Bash(git stash:*)", "Bash(npm publish --dry-run)")
    claude.settings = {"extra_allowed_tools": named}
    wanted = ["git push origin main", "git stash list", "npm publish --dry-run", "npm test"]
    others = ["git push --force", "npm publish", "git reset --hard"]
    assert refused(claude.use(*wanted, *others)) == others


@pytest.mark.parametrize(
    ("use", "rule"),
    [
        ("docker compose up -d", "Bash(docker compose *)"),
        ("bake -t 200 && git status | frost thick", "Bash(bake *),Bash(frost thick *)"),
        ("git add -A; git push origin main", "Bash(git push *)"),
        ("git -C . stash", "Bash(git -C . stash)"),
        ("pnpm -r publish --tag next", "Bash(pnpm -r publish *)"),
        ("OVEN=hot bake 'a b'", "Bash(OVEN=hot bake *)"),
        ("sh -c 'bake (a), b'", "Bash(sh -c 'bake *a*, b')"),
        ("source env.sh && bake", "Bash"),
        ("bake > ../log", "Bash(bake *),Edit(/{outside}/log)"),
        ("ls ../bin", "Read(/{outside}/bin/**)"),
        ("cp ../bin/bake .", "Edit(/{outside}/bin/bake)"),
        ("for n in 1; do bake $n; done", "Bash"),
        ("bake && cd .git && git status", "Bash"),
        ("git stash && echo $(bake)", "Bash"),
        (write("../a [1].txt"), "Edit(/{outside}/a ?1?.txt)"),
        (write(".ralphrc"), "Edit(.ralphrc)"),
        (tool("Read", file_path="../bin/bake"), "Read(/{outside}/bin/bake)"),
    ],
    ids=lambda value: value if isinstance(value, str) else "tool",
)
def test_a_refusal_names_a_rule_that_allows_it(claude, use, rule):
    [refusal] = claude.use(use).refusals
    assert refusal.rule == rule.format(outside=claude.root.parent)
    assert refused(claude.use(use, allow=(check_rule(refusal.rule),))) == []


def test_no_rule_is_offered_against_claude_codes_own_settings(claude):
    (claude.root / ".claude").mkdir()
    (claude.root / ".claude/settings.json").write_text('{"permissions":{"deny":["Bash(bake *)"]}}')
    outcome = claude.use("bake bread", write(claude.root / ".git/x"))
    assert [refusal.rule for refusal in outcome.refusals] == ["", ""]


@pytest.mark.parametrize("rule", ["", "docker compose", "Bash(ls", "Bash()", "--help", "bash(ls)"])
def test_a_malformed_rule_is_refused_with_an_example(rule):
    with pytest.raises(RalphError, match=r"such as \"Bash\("):
        check_rule(rule)


@given(
    st.text("ab =;&|<>'\"\\$(*~/.\n\0", max_size=30) | st.text(), st.sampled_from(["Bash", "Read"])
)
def test_any_refused_text_gets_a_well_formed_rule(tmp_path_factory, words, name):
    root, given = tmp_path_factory.getbasetemp(), Fields({"command": words, "path": words})
    rule = rule_for(name, given, "requires approval", Permissions(True, (), ()), root)
    assert check_rule(rule) == rule
