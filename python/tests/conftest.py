from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def functions():
    return str(Path(__file__).parents[2] / "fixtures/python/functions.ts")


@pytest.fixture(scope="session", autouse=True)
def private_directories(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VGI_WORKER_STATE_DIR", str(tmp_path_factory.mktemp("state") / "state"))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield
