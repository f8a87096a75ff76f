import shutil
from pathlib import Path

import pytest

from tests.lab.pip import pip_environment

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture
def source(tmp_path):
    """A copy of what a user downloads, which a test may delete."""
    copy = tmp_path / "源 code"
    shutil.copytree(
        CHECKOUT / "ralph_supervisor",
        copy / "ralph_supervisor",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    for name in ("pyproject.toml", "README.md", ".gitignore", "install.sh", "uninstall.sh"):
        shutil.copy(CHECKOUT / name, copy)
    return copy


@pytest.fixture
def with_pip(outside_environment):
    return pip_environment(outside_environment)
