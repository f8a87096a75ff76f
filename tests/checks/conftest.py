import asyncio
import os

import pytest

from ralph_supervisor.checks.runner import run_check
from ralph_supervisor.core.checks import Check
from ralph_supervisor.masking import Mask
from tests.checks.real_runs import lay_out


@pytest.fixture
def root(tmp_path):
    (tmp_path / "pantry").mkdir()
    return tmp_path / "pantry"


@pytest.fixture
def check(root, tmp_path):
    """Writes the files into the project and runs the command there as a check."""

    def run(command, files=None, *, detected=False, kind="tests", timeout=60, **options):
        lay_out(root, files or {})
        options = {"log": tmp_path / "logs/check.log", "stop": asyncio.Event()} | options
        wanted = Check(kind, command, detected)
        return asyncio.run(
            run_check(wanted, root, timeout=timeout, mask=Mask(os.environ), **options)
        )

    return run


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a shell script on PATH."""
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)

    def put(name, text):
        lay_out(tmp_path / "bin", {name: f"#!/bin/sh\n{text}\n"})
        (tmp_path / "bin" / name).chmod(0o755)

    return put
