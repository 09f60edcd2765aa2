"""How the Makefiles get the Python of .python-version, in a copy of the build files."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
VERSION = (ROOT / ".python-version").read_text().strip()


@pytest.fixture
def checkout(tmp_path):
    directory = tmp_path / "my checkout"
    for name in ("scripts", "requirements", "functions", "src/threadkeep/local"):
        shutil.copytree(ROOT / name, directory / name, symlinks=True)
    (directory / "layers/core").mkdir(parents=True)
    for name in (".python-version", "Makefile", "template.yaml", "layers/core/Makefile"):
        shutil.copy(ROOT / name, directory / name)
    return directory


def create_path_without_python(directory):
    """Return a PATH with the shell tools that the Makefile uses, and pyenv shims that fail."""
    directory.mkdir()
    for name in ("sh", "make", "tr", "sed", "dirname", "mktemp", "rm", "uname"):
        (directory / name).symlink_to(shutil.which(name))
    for name in (f"python{VERSION}", "python3", "python"):
        (directory / name).write_text("#!/bin/sh\necho 'pyenv: version is not installed' >&2\nexit 127\n")
        (directory / name).chmod(0o755)
    return str(directory)


def run_make(checkout, *arguments, **variables):
    environment = os.environ | {"XDG_CACHE_HOME": str(checkout.parent / "cache")} | variables
    return subprocess.run(["make", *arguments], cwd=checkout, env=environment, capture_output=True, text=True)


def test_the_package_requires_the_python_of_the_version_file():
    assert tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["requires-python"] == f">={VERSION}"


def test_a_machine_without_any_python_is_told_what_to_install(checkout, tmp_path):
    result = run_make(checkout, ".venv/pyvenv.cfg", PATH=create_path_without_python(tmp_path / "bin"))
    assert result.returncode != 0
    assert "needs Python 3.10 or later" in result.stderr


@pytest.mark.slow
@pytest.mark.build
def test_make_installs_python_and_replaces_a_venv_of_another_version(checkout, tmp_path):
    other_python = subprocess.check_output([ROOT / "scripts/find_python.sh", "3.15"], text=True).strip()
    subprocess.run([other_python, "-m", "venv", checkout / ".venv"], check=True)
    (checkout / ".venv/installed-local").touch()
    (tmp_path / "other").mkdir()
    (tmp_path / "other/python3").symlink_to(other_python)
    path = f"{create_path_without_python(tmp_path / 'bin')}:{tmp_path / 'other'}"

    result = run_make(checkout, ".venv/pyvenv.cfg", PATH=path)

    assert result.returncode == 0, result.stderr
    script = "import pip, ssl, sys; print(sys.base_prefix, sys.version)"
    description = subprocess.check_output([checkout / ".venv/bin/python", "-c", script], text=True)
    assert description.startswith(f"{tmp_path}/cache/threadkeep/python-{VERSION} {VERSION}.")
    assert not (checkout / ".venv/installed-local").exists()
    assert run_make(checkout, "--question", ".venv/pyvenv.cfg", PATH=path).returncode == 0


@pytest.mark.parametrize(("directory", "target"), [("layers/core", "CoreLayer"), ("functions", "AdminFunction")])
def test_a_runtime_that_differs_from_the_build_python_stops_the_build(checkout, tmp_path, directory, target):
    template = checkout / "template.yaml"
    template.write_text(template.read_text().replace(f"Runtime: python{VERSION}", "Runtime: python3.13", 1))
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    result = run_make(checkout, "-C", directory, f"build-{target}", f"ARTIFACTS_DIR={tmp_path / 'build'}", PATH=path)
    assert result.returncode != 0
    assert f"The build uses python{VERSION}, but template.yaml has Runtime python3.13" in result.stderr
    assert not (tmp_path / "build").exists()
