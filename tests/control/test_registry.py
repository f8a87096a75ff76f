import shutil

from ralph_supervisor.project import locate
from ralph_supervisor.store.registry import projects, register


def test_each_project_is_listed_once_while_it_exists(project):
    (project.root / "食谱 two").mkdir()
    inner = locate(project.root / "食谱 two", here=True)
    assert projects() == []
    for each in (project, inner, project):
        register(each)
    assert projects() == [project.root, inner.root]
    shutil.rmtree(inner.root)
    assert projects() == [project.root]


def test_a_state_folder_that_cannot_be_written_does_not_stop_a_run(project, home):
    for name in (".local", "Library"):
        (home / name).write_text("in the way")
    register(project)
    assert projects() == []
