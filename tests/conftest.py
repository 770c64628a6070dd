import fcntl
import os
import signal
import tempfile
from pathlib import Path

import pytest
import tenacity
from hypothesis import settings

from lockedroom.models import providers, remote
from lockedroom.runtime.docker.engine import connect
from lockedroom.runtime.emulated.workers import install_just_bash
from tests.support import engines
from tests.support.clock import Clock
from tests.support.helpers import require_program, write_files
from tests.support.quick import Quick
from tests.support.scripted import ScriptedModel, answer, bash

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=150
)
settings.load_profile("seeded")

KEY_VARIABLES = [name for p in providers.PROVIDERS.values() for name in p.key_variables]
SERVER_VARIABLES = [
    *("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"),
    *("OLLAMA_HOST", "OLLAMA_CONTEXT_LENGTH", providers.OWN_HEADERS_VARIABLE),
    *(p.headers_variable for p in providers.PROVIDERS.values() if p.headers_variable),
    *(name for p in providers.PROVIDERS.values() for name in p.header_variables.values()),
]


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out the slow tests")
    parser.addoption("--engine", choices=engines.ENGINES, help="start it, and test on it")
    parser.addoption("--live-model", help="a real model for tests/agent/test_live_model.py")
    parser.addoption("--live-url", help="its address, unless it is provider/name")


def pytest_configure(config):
    config.addinivalue_line("markers", "live: talks to a real model, so it keeps the real keys")
    if config.getoption("quick"):
        config.pluginmanager.register(Quick())
        settings.register_profile("quick", settings.get_profile("seeded"), max_examples=30)
        settings.load_profile("quick")
    # A suite that is started with `&` ignores Ctrl-C, and so would the programs that it tests.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def _session_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="session", autouse=True)
def runtime(request):
    """The runtime that tests of shells should ask for, on the engine that --engine names."""
    name = request.config.getoption("engine")
    if name is None:
        yield None
        return
    with engines.running(engines.ENGINES[name]) as engine:
        os.environ["DOCKER_HOST"] = engine.address
        yield "runsc" if name == "runsc" else None


@pytest.fixture(autouse=True)
def _own_surroundings(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if not request.node.get_closest_marker("live"):
        for name in (*KEY_VARIABLES, providers.OWN_KEY_VARIABLE, *SERVER_VARIABLES):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setattr(remote, "BACKOFF", tenacity.wait_none())


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """A cache folder that only this test uses."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "lockedroom"


@pytest.fixture(scope="session")
def api(runtime):
    """The real engine. Without one this fails: container tests are never skipped."""
    return connect().api


@pytest.fixture(scope="session")
def just_bash():
    require_program("node")
    with (Path(tempfile.gettempdir()) / f"lockedroom-npm-{os.getuid()}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        install_just_bash()


@pytest.fixture
def model():
    scripted = ScriptedModel()
    yield scripted
    scripted.close()


@pytest.fixture
def clock(tmp_path, monkeypatch):
    """Holds the deadline back, here and in `clock.command`, until `clock.start_at(seconds)`."""
    clock = Clock(tmp_path / "clock")
    clock.install(monkeypatch.setattr)
    return clock


@pytest.fixture
def folder(tmp_path):
    files = {"note.txt": "On Monday\nAda kept the key.\n", "sub/other.txt": "Bo lost the map.\n"}
    return write_files(tmp_path / "case", files)


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def keyed(folder):
    manifest = 'question = "Who?"\nanswer = "Ada"\nevidence = ["note.txt", "sub/other.txt"]'
    return write_files(folder, {"case.toml": manifest})


@pytest.fixture
def explorer(model):
    """Two steps a run. The model named `wrong` names the wrong person."""

    def reply(request):
        if len(request["messages"]) == 2 and len(request["tools"]) > 2:
            return bash("cat note.txt")
        return answer("Bo" if request["model"] == "wrong" else "Ada")

    model.always = model.usual = reply
    return model
