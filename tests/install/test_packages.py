"""Installed the usual Python ways, Ralph runs with its source gone."""

import shutil
import subprocess
import sys
import venv
import zipfile

import pytest

from tests.lab.pantry import COMMIT


@pytest.fixture
def pip(with_pip):
    def run(*arguments):
        subprocess.run([sys.executable, "-m", "pip", *arguments], env=with_pip, check=True)

    return run


def install(pip, requirement, folder):
    venv.create(folder)
    pip("--python", folder / "bin/python", "install", "--quiet", "--no-compile", requirement)
    return folder / "bin"


def test_the_wheel_holds_every_file_and_finishes_a_night(night, pip, source, tmp_path):
    pip("wheel", "--quiet", "--no-deps", "--wheel-dir", tmp_path / "dist", source)
    (wheel,) = (tmp_path / "dist").iterdir()
    files = (path for path in (source / "ralph_supervisor").rglob("*") if path.is_file())
    with zipfile.ZipFile(wheel) as archive:
        assert {str(path.relative_to(source)) for path in files} <= set(archive.namelist())
    night.program = install(pip, wheel, tmp_path / "env") / "ralph"
    shutil.rmtree(source)
    night.prepare()
    night.expect_finished(night.play())


def test_from_a_git_url_it_sets_up_a_project_and_reads_its_plan(pip, source, tmp_path):
    source = source.rename(tmp_path / "repository")
    subprocess.run(f"git init -q && {COMMIT}", shell=True, cwd=source, check=True)
    commands = install(pip, f"git+{source.as_uri()}", tmp_path / "env")
    shutil.rmtree(source)
    subprocess.run([commands / "ralph-setup", "kitchen"], cwd=tmp_path, check=True)
    plan = subprocess.check_output([commands / "ralph", "plan", "--json"], cwd=tmp_path / "kitchen")
    assert b"REPLACE ME" in plan
