"""Lists the settings, and changes one while keeping the user's comments and layout."""

import os
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import tomlkit

from backtrail.errors import UsageError
from backtrail.platform.files import make_private_folder, write_atomically
from backtrail.settings import Settings, broken_settings, check_settings, read_settings_text
from backtrail.text.causes.upkeep import UpkeepCause

_WORDS = {"on": True, "yes": True, "true": True, "off": False, "no": False, "false": False}


class Setting(NamedTuple):
    name: str
    default: Any
    description: str


def all_settings() -> dict[str, Setting]:
    return {
        field.name: Setting(field.name, field.default, field.type.__metadata__[0].description)
        for field in msgspec.structs.fields(Settings)
    }


def setting_named(name: str) -> Setting:
    known = all_settings()
    if (found := known.get(name.replace("-", "_"))) is None:
        close = get_close_matches(name, known, n=1)
        cause = UpkeepCause.MISSPELT_SETTING if close else UpkeepCause.NO_SETTING
        raise UsageError(cause(name=name, close="".join(close)))
    return found


def as_toml(value: Any) -> str:
    return str(tomlkit.item(list(value) if isinstance(value, tuple) else value).as_string())


def change_setting(path: Path, name: str, text: str) -> None:
    """`text` is the value as a user types it: TOML, on or off, or patterns between commas."""
    setting = setting_named(name)
    try:
        value = _parse(text.strip(), setting.default)
        check_settings({setting.name: value})
    except ValueError as error:
        example = as_toml(setting.default or ["logs/", "*.bin"])
        raise UsageError(
            UpkeepCause.BAD_VALUE(text=text, name=setting.name, detail=str(error), example=example)
        ) from error
    try:
        document = tomlkit.parse(read_settings_text(path))
        document[setting.name] = value
        check_settings(document.unwrap())
    except ValueError as error:
        raise broken_settings(path, error) from error
    make_private_folder(path.parent)
    write_atomically(path, os.fsencode(tomlkit.dumps(document)))


def _parse(text: str, default: Any) -> Any:
    if isinstance(default, bool) and text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if isinstance(default, tuple) and not text.startswith(('["', "['", "[]", "[ ")):
        return [pattern.strip() for pattern in text.split(",") if pattern.strip()]
    if isinstance(default, str) and not text.startswith(('"', "'")):
        return text
    return tomlkit.value(text).unwrap()
