"""Fixtures for tests with real hosts. A test's hosts share one project, home and model."""

import os
from contextlib import ExitStack, closing

import pytest
from harness import cache
from harness.claude import Claude
from harness.codex import Codex
from harness.copilot import Copilot
from harness.dsh import Dsh
from harness.gemini import Gemini
from harness.model import Model
from harness.network import Network
from harness.opencode import OpenCode
from harness.pi import Pi
from harness.qwen import Qwen
from support import Project, stop_services

DRIVERS = {
    driver.name: driver for driver in (Pi, Dsh, Claude, Codex, Gemini, Copilot, Qwen, OpenCode)
}


@pytest.fixture
def home(local, scratch_home, monkeypatch):
    """No real host can be found from here."""
    for name, value in list(os.environ.items()):
        is_hosts = name.startswith(
            ("CLAUDE", "CODEX", "GEMINI", "COPILOT", "QWEN", "OPENCODE", "PI_", "DSH")
        )
        if is_hosts and not value.startswith(str(scratch_home)):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", str(scratch_home / "bin"))
    return Project(scratch_home)


@pytest.fixture
def network():
    with closing(Network()) as network:
        yield network


@pytest.fixture
def model(network):
    with closing(Model(network)) as model:
        yield model


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project").mkdir(exist_ok=True)
    return tmp_path / "project"


@pytest.fixture
def host_env(tmp_path):
    """Added to every host's environment. The services that they start end with the test."""
    yield {"BACKTRAIL_HOME": str(tmp_path / "backtrail")}
    stop_services(tmp_path / "backtrail")


@pytest.fixture
def make_host(model, network, project, host_env, tmp_path):
    with ExitStack() as cleanup:

        def make(name, *, project=project, home=tmp_path / "home", env=None):
            driver = DRIVERS[name]
            if missing := [need for need in (name, *driver.needs) if not cache.is_fetched(need)]:
                give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
                give_up(f"{name} is missing: run scripts/fetch_hosts.py {' '.join(missing)}")
            host = driver(model, network, home, project, host_env | (env or {}))
            cleanup.callback(host.stop)
            return host

        yield make


@pytest.fixture
def install(make_host):
    """Makes a host with Backtrail installed, and its hooks trusted."""

    def make(name):
        host = make_host(name)
        host.run("backtrail", "install", name, "--yes")
        if name == "codex":
            host.trust_hooks()
        return host

    return make


@pytest.fixture
def user(scratch_home, project, host_env, monkeypatch):
    """The user's own shell in the hosts' project."""
    monkeypatch.setenv("BACKTRAIL_HOME", host_env["BACKTRAIL_HOME"])
    with Project(project) as user:
        yield user


@pytest.fixture(params=DRIVERS)
def host(request, make_host):
    """Each host in turn. Narrow it with `parametrize("host", [...], indirect=True)`."""
    return make_host(request.param)
