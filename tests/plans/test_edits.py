import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_supervisor.plans.file import PlanFile
from ralph_supervisor.plans.model import Mark
from ralph_supervisor.plans.queries import find
from tests.plans.helpers import CHECKLIST, PRD, READABLE, SAMPLES, odd_versions


@pytest.mark.parametrize("name", READABLE)
def test_any_sample_can_be_ticked_off_on_disk_with_its_keys_kept(name, tmp_path):
    (tmp_path / name).write_bytes((SAMPLES / name).read_bytes())
    file = PlanFile(tmp_path / name, ())
    before = file.read()
    file.write(file.with_marks(before, [task.key for task in before.tasks], Mark.DONE))
    after = file.read(before)
    assert [(task.key, task.mark) for task in after.tasks] == [
        (task.key, Mark.DONE) for task in before.tasks
    ]


@given(odd_versions(1), st.sampled_from(Mark), st.data())
def test_marking_boxes_changes_one_character_each(versions, mark, data):
    before = CHECKLIST.parse(versions[0])
    chosen = [task for task in before.tasks if data.draw(st.booleans())]
    after = CHECKLIST.with_marks(before, [task.key for task in chosen], mark)
    if mark == Mark.CANCELLED and any(find(after, t.key).mark == Mark.BLOCKED for t in chosen):
        assert "_Requirements" in before.text
        chosen, mark = [task for task in chosen if task.mark != mark], Mark.BLOCKED
    changed = sum(old != new for old, new in zip(before.text, after.text, strict=True))
    assert changed == sum(task.mark != mark for task in chosen)
    assert all(find(after, task.key).mark == mark for task in chosen)


@pytest.mark.parametrize(
    ("old", "mark", "new"),
    [
        ('"passes" :false ,"status":"todo"', Mark.DONE, '"passes" :true ,"status":"todo"'),
        ('"passes":\ttrue', Mark.OPEN, '"passes":\tfalse'),
        ('"complete": false', Mark.DONE, '"complete": true'),
        ('"status": "todo"', Mark.DONE, '"status": "done"'),
        ('"complete": true, "status": "done"', Mark.OPEN, '"complete": false, "status": "pending"'),
        ('"x": {"passes": false}', Mark.DONE, '"x": {"passes": false},\r\n\t"passes": true'),
        ('"x": 1.50', Mark.OPEN, '"x": 1.50'),
        ('"passes": true', Mark.BLOCKED, '"passes": false,\r\n\t"blocked": true'),
        ('"passes": true, "blocked": true', Mark.OPEN, '"passes": false, "blocked": false'),
    ],
)
def test_marking_a_story_changes_only_its_flag(old, mark, new):
    text = (
        '\ufeff{"note": "\\"passes\\": false ]", "stories": [{"id": "B", "priority": 2},\r\n'
        '{"id": "A", "title": "雨 \\u4f1e", "priority": 1,\r\n\t%s\r\n}]}'
    )
    assert PRD.with_marks(PRD.parse(text % old), ["A"], mark).text == text % new
