"""The user's settings, and the places that the engine is told about."""

import tomllib
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from backtrail import os_path
from backtrail.errors import RefusedError
from backtrail.platform.stamps import stamp_at
from backtrail.text.catalogue import translations_for, using
from backtrail.text.causes.store import StoreCause

MB = 1_000_000
DEFAULT_MIN_FREE_MB = 250


def scratch_of(home: Path) -> Path:
    # Collection empties it, so its name must not be one that a user's own folder could have.
    return home / "store.scratch"


@dataclass(frozen=True)
class Places:
    """Where things are. The engine reads no environment variable, so callers say."""

    home: Path
    """Backtrail's own folder: the store, the settings and the sockets."""
    user_home: Path
    user_config: Path
    """The XDG configuration folder, for git's global ignore rules."""
    git_environment: tuple[tuple[str, str], ...] = ()
    """The variables that say where git and its global settings are."""

    @property
    def settings(self) -> Path:
        return self.home / "config.toml"

    @property
    def no_project(self) -> Path:
        """An empty folder: the workspace of sessions that begin in the home folder, or above it."""
        return Path(os_path.realpath(self.home), "no-project")

    @property
    def run(self) -> Path:
        return self.home / "run"

    @property
    def scratch(self) -> Path:
        return scratch_of(self.home)


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    auto_enable: Annotated[
        bool, Meta(description="Record in any project folder; if false, only where enabled")
    ] = True
    exclude: Annotated[
        tuple[str, ...], Meta(description="Never capture these, in gitignore syntax")
    ] = ()
    max_file_mb: Annotated[
        float, Meta(gt=0, le=1e9, description="Larger files are treated as data")
    ] = 100
    data_budget_mb: Annotated[
        float, Meta(ge=0, le=1e12, description="How much data is copied ahead, per workspace")
    ] = 1000
    rescue_days: Annotated[
        float, Meta(ge=0, le=1e6, description="Days to keep data rescued beyond that budget")
    ] = 3
    rescue_disk_percent: Annotated[
        float, Meta(ge=0, le=100, description="How much of the free disk rescued data may take")
    ] = 25
    guard: Annotated[
        Literal["ask", "warn", "off"], Meta(description="What to do before a loss for good")
    ] = "ask"
    keep_days: Annotated[float, Meta(ge=0, le=1e6, description="Days of file history to keep")] = 30
    keep_sessions: Annotated[
        int, Meta(ge=0, le=10**9, description="Latest sessions kept per workspace, however old")
    ] = 10
    store_budget_mb: Annotated[
        float, Meta(gt=0, le=1e12, description="Over this size, the oldest history is dropped")
    ] = 5000
    min_free_mb: Annotated[
        float, Meta(ge=0, le=1e12, description="Stop recording when the disk has less free")
    ] = DEFAULT_MIN_FREE_MB
    delete_data_on_remove: Annotated[
        bool, Meta(description="Removing a workspace also deletes its history and memory")
    ] = True
    follow_conversation: Annotated[
        bool, Meta(description="Rewinding or forking a conversation moves the files too")
    ] = True
    watch: Annotated[bool, Meta(description="Let the service use inotify; if false it scans")] = (
        True
    )
    idle_minutes: Annotated[
        float,
        Meta(
            gt=0,
            le=1e6,
            description="An unused service exits after at most this long",
        ),
    ] = 15
    language: Annotated[
        Literal["auto", "en", "zh"], Meta(description="English or Chinese; auto follows the locale")
    ] = "auto"


def check_settings(values: dict[str, Any]) -> Settings:
    """Raises ValueError with the key and the cause."""
    try:
        return msgspec.convert(values, Settings)
    except msgspec.ValidationError as error:
        cause = str(error).replace("Object contains unknown field", "unknown setting")
        raise ValueError(cause.replace("`$.", "`")) from error


def read_settings_text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig") if path.exists() else ""


def broken_settings(path: Path, cause: Exception) -> RefusedError:
    return RefusedError(StoreCause.BROKEN_SETTINGS(path=str(path), detail=str(cause)))


class SettingsFile:
    """The settings as they are now: the file is read again whenever it changes."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._name = os_path.to_bytes(path)
        self._stamp: bytes | None = None
        self._settings = Settings()

    def current(self) -> Settings:
        stamp = stamp_at(self._name)
        if stamp != self._stamp:
            try:
                self._settings = check_settings(tomllib.loads(read_settings_text(self._path)))
            except (ValueError, OSError) as error:
                raise broken_settings(self._path, error) from error
            self._stamp = stamp
        return self._settings


@cache
def _settings_of(places: Places) -> SettingsFile:
    return SettingsFile(places.settings)


def in_language(places: Places, locale: str) -> AbstractContextManager[None]:
    """Speak the language that is set, or else that of the client's `locale`."""
    language = "auto"
    # Whatever needs the other settings reports that they are broken.
    with suppress(RefusedError, OSError):
        language = _settings_of(places).current().language
    return using(translations_for(locale if language == "auto" else language))
