import re
import subprocess
import time
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def functions():
    return str(Path(__file__).parents[2] / "fixtures/python/functions.ts")


@pytest.fixture
def two_catalogs(tmp_path):
    """A file whose catalogs, `first` and `second`, each have a scalar `whose` that gives the catalog's name."""
    path = tmp_path / "catalogs.ts"
    path.write_text("""
        import { catalog, scalar, VARCHAR } from 'vgi-worker';
        const whose = (name) => scalar({ args: { text: VARCHAR }, returns: VARCHAR, compute: () => name });
        const named = (name) => catalog({ name, schemas: { main: { functions: { whose: whose(name) } } } });
        export default [named('first'), named('second')];
    """)
    return str(path)


@pytest.fixture(scope="session", autouse=True)
def private_directories(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VGI_WORKER_STATE_DIR", str(tmp_path_factory.mktemp("state") / "state"))
        patch.setenv("VGI_WORKER_MEMO_DIR", str(tmp_path_factory.mktemp("memos") / "memos"))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def url(functions, tmp_path_factory):
    """An HTTP server of the functions. Its log is a file, since a pipe that nobody reads would fill."""
    log = tmp_path_factory.mktemp("server") / "log"
    command = ["vgi-worker", "serve", "--functions", functions, "--http", "127.0.0.1:0", "--workers", "2"]
    with log.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            while not (announced := re.search(rb'"url":"([^"]+)"', log.read_bytes())):
                assert server.poll() is None, log.read_text()
                time.sleep(0.05)
            yield announced[1].decode()
        finally:
            server.terminate()
