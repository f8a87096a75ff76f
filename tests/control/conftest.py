import pytest

from ralph_supervisor.project import locate


@pytest.fixture
def project(repo):
    return locate(repo)
