"""What the real Claude Code allows and refuses under Ralph's rules."""

import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_supervisor.agents.claude.gate import Gate
from ralph_supervisor.agents.claude.permissions import Permissions, check_rule
from ralph_supervisor.agents.fields import Fields
from ralph_supervisor.errors import RalphError
from tests.lab.model_server import text, tool

STAND_INS = "npm pnpm yarn cargo go uv pytest make docker sudo bake frost curl"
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


FORMS = [
    "GIT_PAGER=cat git status; cp -r sub more && mv -f more other",
    'for f in sub/*.txt; do wc -l $f; sed -i s/a/b/ "$f"; cp $f ${f}.old; done',
    "if [ -f sub/a.txt ] && [[ -d sub ]]; then echo yes; else echo no; fi",
    'ls sub | while read -r name; do grep -c b "sub/$name"; python3 "sub/$name" || :; done',
    'export OVEN=hot; n=$(ls | wc -l); echo "$n files, `pwd`, $?" >&2',
    'out=log.txt; py=python3; $py -V > "$out" 2>&1; i=0; i=$((i + 1)); echo >> "log$i.txt"',
    "(cd sub && ls > list && git status --short); { ls; pwd; } | sort",
    "diff <(sort sub/a.txt) <(sort sub/a.txt) && mkdir -p src/{a,b}",
    "cat <<END | tee notes.txt\n$(pwd) and $HOME\nEND",
    "python3 - <<'END' > out.txt\nprint('`bake` $(bake)')\nEND",
    "find sub -name '*.txt' -print0 | xargs -0 -n1 wc -l; ls sub | xargs -I{} cat sub/{}",
    "find sub -name '*.txt' -exec grep -c b {} +",
    "timeout -k 1 5 env A=1 pytest -q; time bash -c 'make test && echo ok'",
    "sleep 60 & pid=$!; trap 'kill $pid' EXIT; curl -sS -o page http://localhost:9/a; kill -0 $!",
    'for n in 1 2; do curl -s -X POST -d \'{"a": 1}\' "127.0.0.1:9/$n"; done',
    "echo true > run.sh; bash run.sh; mkdir -p v/bin; touch v/bin/activate; source v/bin/activate",
    "case $(uname) in Linux) echo a ;; *) echo b ;; esac",
    "(awk '$1 > 0 { print $1 }' sub/a.txt; sed -n '/a/,/w/p' sub/a.txt; cut -d / -f 1 sub/a.txt)",
]
ALONE = [
    *("bake", "git push", "npm publish", "curl https://example.com", "curl localhost@example.com"),
    *("echo x > ../out", "echo x >> .ralphrc", "echo x > .git/x", "tee ../out", "rm -rf ."),
    *("cat ../bin/bake", "cat < ../bin/bake", "sed -i s/a/b/ .ralphrc", "rm -rf *", "ls ~"),
    *("find . -delete", "find . -exec bake {} +", "sort -o ../out", "curl -o ../out localhost:9"),
    *("npm run secret", "npm run asked", "cat .env", "cat keys/a", "touch docs/a", "touch link/a"),
]
WRAPPED = [
    *("({})", "for n in 1; do {}; done", "a=$({})", "echo `{}`", "cat <({})", "{} &", "A=1 {}"),
    *("if true; then {}; fi", "bash -c '{}'", "eval '{}'", "timeout 5 {}", "echo | xargs {}"),
    *("cat <<END\n$({})\nEND", "cat <<END\n`{}`\nEND", "cat <<'END'; {}\nEND", "trap '{}' EXIT"),
    *("cat <<'END' && {}\nEND", "echo ${{a:-`{}`}}", "echo ${{a#$({})}}", "export a=$({})"),
    *("echo '{}' | sh", "f() {{ {}; }}; f", "[[ -n $({}) ]]", "nohup env A=1 {}", "! {}"),
]
HIDDEN = [
    *("GIT_EDITOR=bake git commit", "env GIT_PAGER=bake git log", "http_proxy=a curl localhost:9"),
    *("(git diff a ../bin/bake)", "(grep --file=../bin/bake a)", "(uniq a ../out)", "(date -s 1)"),
    *("c=bake; $c", "$(echo bake)", "npm $(echo publish)", "echo publish | xargs npm"),
    *("a='run secret'; npm $a", "npm {publish,}", "np\\\nm publish", "npm > log publish"),
    *(
        "f=../out; echo x > $f",
        "echo x > $(echo ../out)",
        "echo ../out | xargs rm",
        "n'p'm publish",
    ),
    *("for f in ../bin/*; do cat $f; done", "echo .env | xargs cat", "(cat .e*)", "touch {a,../b}"),
    *("f=a; for n in 1 2; do touch $f; f=../out; done", "(cd .. && touch out)", "(cd keys; cat a)"),
    *("(awk 'BEGIN { system(\"bake\") }')", "(sed 's/a/bake/e' a)", "[ a > ../out ]", "(cd; ls)"),
    *("(cat $HOME/.gitconfig)", "bake A=1 pytest", "bash -c 'bake; ./a.sh b'"),
]


@pytest.fixture
def guarded(claude, home):
    """With rules of the user's own, and something behind each."""
    rules = {
        "deny": ["Bash(npm run secret:*)", "Read(.env)", "Read(./keys/**)"],
        "ask": ["Bash(npm run asked *)", "Edit(/docs/**)", "WebSearch", "Bash(frost *)"],
    }
    claude.shell("mkdir .claude keys docs; touch .env keys/a ~/.gitconfig; ln -s ../bin link")
    (claude.root / ".claude/settings.json").write_text(json.dumps({"permissions": rules}))
    return claude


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


def test_any_form_may_hold_programs_that_are_allowed(guarded):
    guarded.shell("mkdir sub; echo a > sub/a.txt")
    assert refused(guarded.use(*FORMS)) == [], guarded.results()
    assert (guarded.root / "sub/a.txt.old").read_text() == "b\n"


def test_no_form_hides_what_is_refused_on_its_own(guarded):
    """Asks Ralph alone, so that none of these can run."""
    reader = guarded.agent().reader(guarded.request())

    def is_allowed(line):
        asked = {"subtype": "can_use_tool", "tool_name": "Bash", "input": {"command": line}}
        answer = reader.answer(json.dumps({"type": "control_request", "request": asked}).encode())
        return json.loads(answer)["response"]["response"]["behavior"] == "allow"

    lines = [form.format(command) for form in WRAPPED for command in (*ALONE, "kill 1")]
    assert [line for line in (*lines, *HIDDEN) if is_allowed(line)] == []


def test_a_refusal_inside_a_form_reaches_the_agent_with_what_to_do(guarded):
    lines = ["bash -c 'npm run asked'", "(echo x > ../out)", "$(echo bake)", "cat <<E\n`ls`\nE"]
    assert len(guarded.use(*lines).refusals) == len(lines)
    hints = ["settings forbid", "Use a path inside", "program's name", "Open it with <<"]
    assert all(hint in result for hint, result in zip(hints, guarded.results(), strict=True))
    assert not (guarded.root.parent / "out").exists()


def test_a_cd_outlasts_its_command(guarded):
    assert refused(guarded.use("cd docs", "(touch a)")) == ["(touch a)"]


def test_the_agent_may_kill_only_what_it_started(claude):
    def script(request):
        step = len([m for m in request.body["messages"] if m["role"] == "assistant"])
        if step == 0:
            return tool("Bash", command="sleep 60 > /dev/null 2>&1 & echo $! > pid")
        pids = [(claude.root / "pid").read_text().strip(), os.getpid()]
        return tool("Bash", command=f"kill -0 {pids[step - 1]}") if step < 3 else text("Done.")

    assert refused(claude.play(script)) == [f"kill -0 {os.getpid()}"]


def test_the_users_allow_rules_count_inside_a_form(claude, home):
    (home / ".claude").mkdir()
    (home / ".claude/settings.json").write_text('{"permissions":{"allow":["Bash(bake *)"]}}')
    claude.settings = {
        "allowed_tools": ("Read", "Bash(make *)"),
        "claude_command": ("claude", "--disallowedTools", "Bash(make clean)"),
    }
    others = ["(npm test)", "(touch a)", "(curl localhost:9)", "sh -c 'make clean'"]
    assert refused(claude.use("for n in 1; do bake $n; make; done", *others)) == others


@pytest.mark.parametrize("allowed", [None, ("Bash", "Edit")])
def test_no_rule_is_offered_that_an_ask_rule_would_beat(guarded, allowed):
    guarded.settings = {"allowed_tools": allowed}
    uses = "frost", "bake && frost", "(frost)", write(guarded.root / "docs/a")
    assert [refusal.rule for refusal in guarded.use(*uses).refusals] == [""] * len(uses)


def test_no_rule_is_offered_for_what_cannot_be_checked(claude):
    assert [each.rule for each in claude.use("$(echo bake)", "rm *.a").refusals] == ["", ""]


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
        ("OVEN=hot bake 'a b'", "Bash(bake *)"),
        ("sh -c 'bake \"(a), b\"'", "Bash(bake *)"),
        ("source env.sh && bake", "Bash(source env.sh),Bash(bake *)"),
        ("bake > ../log", "Bash(bake *),Edit(/{outside}/log)"),
        ("ls ../bin", "Read(/{outside}/bin/**)"),
        ("cp ../bin/bake .", "Read(/{outside}/bin/bake)"),
        ("for n in 1; do bake $n; done", "Bash(bake *)"),
        ("bake && cd .git && git status", "Bash(bake *)"),
        ("git stash && echo $(bake)", "Bash(git stash *),Bash(bake *)"),
        ("curl -s https://example.com", "Bash(curl -s https://example.com)"),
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
    gate = Gate(root, lambda: Permissions(True, (), ()))
    gate.follow(words)
    gate.objection(Fields({"tool_name": name, "input": given.raw}))
    rule = gate.advice(name, given, Fields({"message": "requires approval"}))
    assert rule != "Bash"
    assert not rule or check_rule(rule) == rule
