"""The pytest plugin: keeps tests on loopback, and gives each a stand-in of its own."""

import importlib
import os
import sys
import tempfile
import time
from urllib.parse import urlsplit

import pytest

from . import LIBRARY

_scratch = tempfile.TemporaryDirectory()
os.environ.update(
    ANONYMIZED_TELEMETRY="false",
    CREWAI_DISABLE_TELEMETRY="true",
    CREWAI_DISABLE_VERSION_CHECK="true",
    CREWAI_STORAGE_DIR=os.path.join(_scratch.name, "crewai"),
    CREWAI_TESTING="true",
    CREWAI_TRACING_ENABLED="false",
    DSP_CACHEDIR=os.path.join(_scratch.name, "dsp"),
    DSPY_CACHEDIR=os.path.join(_scratch.name, "dspy"),
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    MLFLOW_DISABLE_TELEMETRY="true",
    OTEL_SDK_DISABLED="true",
)
os.environ.pop("OPENAI_API_KEY", None)
_allowed, _strays = {"127.0.0.1", "localhost", "::1"}, []


def pytest_addoption(parser):
    parser.addoption("--soak", type=int, default=600, help="operations in the soak test")


def pytest_configure(config):
    config.addinivalue_line("markers", "e2e: runs on the server that the environment names")


def pytest_sessionstart(session):
    if session.config.option.markexpr == "e2e":
        _allowed.add(urlsplit(os.environ.get("GOODMEM_BASE_URL", "").strip()).hostname)
    # The core's tests are written once, and import whichever copy is installed as goodmem_core.
    importlib.import_module(LIBRARY)
    for name, module in list(sys.modules.items()):
        if name.startswith(f"{LIBRARY}._core"):
            sys.modules[name.replace(f"{LIBRARY}._core", "goodmem_core")] = module
    sys.addaudithook(_loopback_only)


def _loopback_only(event, args):
    if event == "socket.getaddrinfo" and args[0] not in _allowed:
        _strays.append(args[0])
        raise OSError(f"Tests may not reach {args[0]}")


@pytest.fixture(autouse=True)
def _isolated(request, monkeypatch):
    if request.node.get_closest_marker("e2e"):
        yield
        return
    for name in [name for name in os.environ if name.startswith("GOODMEM_")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(f"{LIBRARY}._core.transport.retries.FIRST_DELAY", 0.002)
    _strays.clear()
    yield
    assert not _strays, "something tried to leave loopback"


@pytest.fixture
def server(monkeypatch):
    """A stand-in, which the environment points at."""
    from .server import KEY, Server  # It imports the framework, which must see the settings above.

    with Server() as standin:
        monkeypatch.setenv("GOODMEM_BASE_URL", standin.url)
        monkeypatch.setenv("GOODMEM_API_KEY", KEY)
        yield standin
        idle = [fault for fault in standin.faults if not fault.fired]
        # Polls that outlived this server could reach a later test's, on the same port.
        standin.faults.clear()
        standin.finish_indexing()
        while sys.modules["goodmem_core.ingest.polling"]._watchers()._watchers:
            time.sleep(0.01)
    assert not idle, "an injected fault never fired, so the test did not show what it says"


@pytest.fixture
def space(server):
    return server.add_space()


@pytest.fixture
def connection(server):
    return sys.modules["goodmem_core.transport.connection"].Connection()


@pytest.fixture
def scope(space):
    return sys.modules["goodmem_core.inputs.scope"].Scope.of(space)


@pytest.fixture
def store(space):
    return sys.modules[LIBRARY].GoodMemStore(space)
