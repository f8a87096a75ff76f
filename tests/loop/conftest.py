import pytest

from tests.loop.rig import Rig


@pytest.fixture
def new_rig(tmp_path_factory, monkeypatch):
    def make():
        rig = Rig(tmp_path_factory.mktemp("project"))
        monkeypatch.setattr("ralph_supervisor.engine.setup.agent_for", lambda *_: rig)
        monkeypatch.setenv("AGENT_TOOL", "custom")  # it acts at once, and reviews only if asked
        return rig

    return make


@pytest.fixture
def rig(new_rig):
    return new_rig()
