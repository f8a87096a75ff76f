import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ralph_supervisor.bootstrap.changes import Changes
from tests.bootstrap.helpers import contents, write

FILES = {"a": "first", "folder/b": "second"}
names = st.sampled_from([*FILES, "c", "new/deep/d"])
steps = st.lists(st.tuples(st.sampled_from(["add", "write", "move", "retire"]), names, names))


def apply(changes, steps):
    for number, (verb, one, other) in enumerate(steps):
        path = changes.root / one
        if verb in ("add", "write"):
            getattr(changes, verb)(path, f"text {number}")
        elif path.exists() and verb == "retire":
            changes.retire(path)
        elif path.exists() and one != other:
            changes.move(path, changes.root / other)


@settings(max_examples=60)
@given(steps=steps)
def test_an_interruption_takes_every_change_back(tmp_path_factory, steps):
    root = write(tmp_path_factory.mktemp("files"), FILES)
    before = contents(root)
    with pytest.raises(KeyboardInterrupt), Changes(root) as changes:
        apply(changes, steps)
        raise KeyboardInterrupt
    assert contents(root) == before


@settings(max_examples=100)
@example(steps=[("add", "c", "c"), ("move", "a", "c"), ("write", "c", "c")])
@given(steps=steps)
def test_nothing_that_was_there_is_lost(tmp_path_factory, steps):
    root = write(tmp_path_factory.mktemp("files"), FILES)
    with Changes(root) as changes:
        apply(changes, steps)
    assert {b"first", b"second"} <= set(contents(root).values())


def test_two_backups_in_one_second_are_both_kept(tmp_path):
    write(tmp_path, {"a": "0"})
    for text in "12":
        with Changes(tmp_path) as changes:
            changes.write(tmp_path / "a", text)
        assert str(changes.backup) in changes.where_copies_are()
    assert sorted(path.read_text() for path in tmp_path.glob(".ralph_backup_*/a")) == ["0", "1"]


def test_the_copy_of_a_private_file_is_private(tmp_path):
    write(tmp_path, {"a": "secret"}).joinpath("a").chmod(0o600)
    with Changes(tmp_path) as changes:
        changes.write(tmp_path / "a", "new")
    assert (changes.backup / "a").stat().st_mode & 0o777 == 0o600
