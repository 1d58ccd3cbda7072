"""The `vgi-worker` command, which comes from npm."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence

Path = str | os.PathLike[str]
Files = Path | Sequence[Path]


class WorkerError(Exception):
    """A call was refused, a function failed, or the worker ended before it had answered."""


def executable() -> str:
    found = shutil.which("vgi-worker")
    if found is None:
        raise WorkerError(
            "vgi-worker is not on the PATH: install its npm package, and add node_modules/.bin to the PATH"
        )
    return found


def run_command(name: str, functions: Files, *options: str) -> str:
    """Gives what the command prints. Its warnings go to stderr."""
    files = [functions] if isinstance(functions, str | os.PathLike) else functions
    arguments = [executable(), name, *(f"--functions={os.fspath(file)}" for file in files), *options]
    done = subprocess.run(arguments, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8")
    if done.returncode != 0:
        raise WorkerError(done.stderr.strip())
    sys.stderr.write(done.stderr)
    return done.stdout
