import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ralph_supervisor.errors import RalphError
from ralph_supervisor.settings.ralphrc import parse


def values(text):
    return {key: each.value for key, each in parse(text, Path(".ralphrc"), {}).items()}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("\ufeff\texport\tA=1\t# note", "1"),
        ("B=1; A=${B}0;", "10"),
        ("A=x\nA+=y\nexport A", "xy"),
        ('A="say \\"hi\\" for \\$5, \\d$"', 'say "hi" for $5, \\d$'),
        ("A='it'\\''s $(safe)'", "it's $(safe)"),
        ("A=$'one\\ntwo'", "one\ntwo"),
        ('B=\nA="${B:-${C:-"deep one"}}${B-unset}${B:+set}"', "deep one"),
        ('A="one,\\\r\ntwo"\r\n', "one,two"),
        ("A=a#b", "a#b"),
    ],
)
def test_values_are_what_a_shell_assigns(text, value):
    assert values(text)["A"] == value


def test_a_tilde_is_the_home_folder_unless_quoted(home):
    assert values('A=~/bin\nB="~/bin"') == {"A": f"{home}/bin", "B": "~/bin"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("A=`touch ran`", "line 1: A would run a command"),
        ('\nA="${B:-$(touch ran)}"', "line 2: A would run a command"),
        ("A=1 touch ran", "line 1: A is followed by more"),
        ("A=1 && touch ran", "line 1: A is followed by more"),
        ("A=Bash(make)", "line 1: A is followed by more"),
        ("A=1; touch ran", "line 1 is not an assignment"),
        ('A="one\ntwo"\nB = 2', "line 3 is not an assignment"),
        ("if true; then\nA=1\nfi", "line 1 is not an assignment"),
        ("A='one\nB=2", "line 1: A has an unclosed quote"),
        ('A="one\nB="two"\n', "line 1: A has an unclosed quote"),
        ('A="one\nB="two words"\n', "line 1: A runs on .* unclosed quote"),
        ("A=${B:-x", "line 1: A has an unclosed brace"),
        ("MAX_COST=$20", "line 1: MAX_COST has a \\$"),
        ("A=xx\n" + "A=$A$A\n" * 60, "A grows past the limit"),
        ("A=" + "${B:-" * 2000, "A is nested too deeply"),
    ],
    ids=lambda value: value[:30],
)
def test_anything_but_data_is_refused_by_line_and_key(text, words):
    with pytest.raises(RalphError, match=words):
        values(text)


PIECES = [*"\"'\\$ \t\n#;:=}{,*xé茶-", "$A", "${B}", "${A:-", "${C:=", "${B+", "$'", "\\\n", "B="]
pieces = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)
words = st.lists(
    pieces
    | pieces.map('"{}"'.format)
    | pieces.map("'{}'".format)
    | pieces.map("${{C:-{}}}".format),
    max_size=2,
).map("".join)
starts = st.sampled_from(["A=", "B=", "A+=", "export B=", "  A="])
files = st.lists(st.builds("{}{}\n".format, starts, words), min_size=1, max_size=3).map("".join)


@given(st.text() | files)
def test_any_text_is_read_or_refused_in_one_line(text):
    try:
        assert all(key.isidentifier() for key in values(text))
    except RalphError as error:
        assert str(error).startswith(".ralphrc: line ")
        assert "\n" not in str(error)


@settings(max_examples=500)
@given(files)
def test_bash_agrees_on_every_file_that_is_accepted(text):
    try:
        ours = values(text)
    except RalphError:
        return
    # No program can be found, and the pieces hold no redirection, so nothing else can happen.
    script = 'PATH=/nowhere; eval "$1"; printf "%s\\0" ' + " ".join(f'"${key}"' for key in ours)
    bash = subprocess.run(
        ["/bin/bash", "--norc", "+B", "-c", script, "bash", text],
        env={},
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    assert (bash.stdout.decode().split("\0")[:-1], bash.stderr) == (list(ours.values()), b"")
