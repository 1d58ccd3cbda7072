"""The package installs with pip, and needs nothing else to be imported."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1]
OFFLINE = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation"]


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def wheel(directory):
    run(sys.executable, "-m", "pip", "wheel", *OFFLINE, PACKAGE, cwd=directory)
    [built] = directory.glob("*.whl")
    return built


def git_url(directory):
    repository = directory / "repository"
    shutil.copytree(PACKAGE, repository / "python")
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for command in (["init", "--quiet"], ["add", "."], [*identity, "commit", "--quiet", "--message=test"]):
        run("git", *command, cwd=repository)
    return f"vgi-worker[duckdb,spark] @ git+{repository.as_uri()}#subdirectory=python"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_pip_install(tmp_path, source):
    site = tmp_path / "site"
    run(sys.executable, "-m", "pip", "install", *OFFLINE, "--target", site, source(tmp_path), cwd=tmp_path)
    files = {path.relative_to(PACKAGE / "src") for path in (PACKAGE / "src").rglob("*.py")}
    assert {path.relative_to(site) for path in site.rglob("*.py")} == files
    assert (site / "vgi_worker/py.typed").exists()
    # -S hides every other package.
    script = "import vgi_worker; print(vgi_worker.attach.__code__.co_filename)"
    assert Path(run(sys.executable, "-S", "-c", script, cwd=site).strip()).is_relative_to(site)
