import pytest
from support import Project, stop_services

from backtrail.api import Workspace
from backtrail.engine import Engine
from backtrail.service.environment import find_places
from backtrail.text.catalogue import translations_for


@pytest.fixture
def scratch_home(tmp_path, monkeypatch):
    """Keeps every test away from the real home folder, and ends the services that it starts."""
    home = tmp_path / "home"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("USERPROFILE", str(home))
    monkeypatch.setenv("BACKTRAIL_HOME", str(tmp_path / "state"))
    # `install` and `doctor` read the hosts' machine-wide settings.
    monkeypatch.setenv("CLAUDE_CODE_MANAGED_SETTINGS_PATH", str(home / "etc/claude"))
    monkeypatch.setenv("QWEN_CODE_SYSTEM_SETTINGS_PATH", str(home / "etc/qwen/settings.json"))
    monkeypatch.setenv("GEMINI_CLI_SYSTEM_SETTINGS_PATH", str(home / "etc/gemini/settings.json"))
    for name in (
        "XDG_CONFIG_HOME",
        "XDG_DATA_HOME",
        "BACKTRAIL_SERVICE",
        "FORCE_COLOR",
        "NO_COLOR",
        "LANGUAGE",
        "LC_ALL",
        "LC_MESSAGES",
    ):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("LANG", "C.UTF-8")
    yield home
    stop_services(tmp_path / "state")


@pytest.fixture(params=["service", "in-process"])
def project(request, tmp_path, scratch_home, monkeypatch):
    """An empty project. Each test that takes it runs with the service and without."""
    monkeypatch.setenv("BACKTRAIL_SERVICE", "on" if request.param == "service" else "off")
    with Project(tmp_path / "project") as project:
        yield project


@pytest.fixture
def local(tmp_path, scratch_home, monkeypatch):
    """An empty project, without the service."""
    monkeypatch.setenv("BACKTRAIL_SERVICE", "off")
    with Project(tmp_path / "project") as project:
        yield project


@pytest.fixture
def served(tmp_path, scratch_home):
    """An empty project, with the service."""
    with Project(tmp_path / "project") as project:
        yield project


@pytest.fixture
def resident(local):
    """An empty project whose engine watches as the service's does, but in this process."""
    places = find_places()
    local._workspace = Workspace(local.root, places, Engine(local.root, places, resident=True))
    return local


@pytest.fixture
def made_up_language(tmp_path, monkeypatch):
    """The name of a locale whose language, in this process, has only wide letters."""
    from languages import LOCALE, install_language

    install_language(tmp_path / "locales", monkeypatch)
    yield LOCALE
    translations_for.cache_clear()
