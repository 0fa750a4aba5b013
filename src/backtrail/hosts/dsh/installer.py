"""One line in the patch file of DSH's home loads the plugin in every profile."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from backtrail.hosts.install.installer import Contents, DesiredFiles, is_on, read_text, unusable
from backtrail.hosts.plugins.installer import PluginInstaller
from backtrail.hosts.transcript import dig
from backtrail.text.causes.hosts import HostsCause

_PATCH = "cordis.patch.yml"
_PLUGIN = "backtrail/index.js"
_TUI = Path(__file__).with_name("tui.js")
_ENTRY = re.compile(
    rf'\{{"insert": \[\{{"id": "backtrail", "name": "[^"]*/{re.escape(_PLUGIN)}"\}}\]\}}'
)
_LINE_END = re.compile(r"\r\n?|\n")
_OURS = re.compile(
    rf"(?<![^\r\n\ufeff]) *- {_ENTRY.pattern} *(?:{_LINE_END.pattern}|\Z)|{_ENTRY.pattern},"
)
_PREAMBLE = re.compile(
    rf"\ufeff?(?:[ \t]*(?:[#%][^\r\n]*|---[ \t]*(?:#[^\r\n]*)?)?(?:{_LINE_END.pattern}|\Z))*"
)
_FIRST_ITEM = re.compile(r"(?P<margin> *)-(?=\s)|(?:--- )?[ \t]*\[")


def _content_start(text: str) -> int:
    preamble = _PREAMBLE.match(text)
    return preamble.end() if preamble else 0


def _parse(path: Path, text: str) -> Any:
    import yaml

    try:
        # This loader builds only lists, maps and strings, so DSH's own tags pass.
        return yaml.load(text, yaml.BaseLoader)
    except RecursionError as error:
        raise unusable(path, HostsCause.TOO_DEEP()) from error
    except yaml.YAMLError as error:
        raise unusable(path, HostsCause.NOT_YAML(error=" ".join(str(error).split()))) from error


def _with_entry(path: Path, text: str) -> str:
    """Ours goes first in the list, which leaves the rest as it is and lets the user disable it."""
    # DSH 0.1.0 looks for a relative path in each profile's folder, and then does not start.
    entry = json.dumps({"insert": [{"id": "backtrail", "name": (path.parent / _PLUGIN).as_uri()}]})
    if any(f"/{_PLUGIN}" in line.partition("#")[0] for line in _LINE_END.split(text)):
        return _ENTRY.sub(entry, text)
    start, newline = _content_start(text), next(iter(_LINE_END.findall(text)), "\n")
    if start == len(text):
        unfinished = text.removeprefix("\ufeff") and not text.endswith(("\r", "\n"))
        return f"{text}{newline if unfinished else ''}- {entry}{newline}"
    first = _FIRST_ITEM.match(text, start)
    if first is None:
        raise unusable(path, HostsCause.NO_PATCH_LIST())
    if first["margin"] is None:
        return f"{text[: first.end()]}{entry},{text[first.end() :]}"
    return f"{text[:start]}{first['margin']}- {entry}{newline}{text[start:]}"


def _without_entry(path: Path, text: str) -> str | None:
    rest = _OURS.sub("", text)
    if _with_entry(path, rest) == rest:
        raise unusable(path, HostsCause.REWRITTEN(name=_PLUGIN))
    if rest == text or _content_start(rest) < len(rest):
        return rest
    # DSH does not start with a patch file that holds no list.
    return f"{rest}[]\n" if rest.strip() else None


class DshInstaller(PluginInstaller):
    name = "dsh"
    title = "DeepSeek Harness"

    @property
    def folder(self) -> Path:
        return self.expanded_path_from("DSH_HOME", "~/.dsh")

    def _plugin(self) -> Contents:
        # As a bundle, the folder can also be added through a plugin manager.
        files = self.plugin_files(version="0.0.0", dsh={"bundle": {"patch": f"./{_PATCH}"}})
        bundle = b"- insert: [{id: backtrail, name: dsh-backtrail}]\n"
        return files | {
            self.plugin_folder / _PATCH: bundle,
            self.plugin_folder / _TUI.name: _TUI.read_bytes(),
        }

    def install(self) -> DesiredFiles:
        patch = self.folder / _PATCH
        _parse(patch, text := read_text(patch) or "")
        text = _with_entry(patch, text)
        advice = (HostsCause.ALL_PROFILES(path=str(self.plugin_folder)),)
        return DesiredFiles(self._plugin() | {patch: text.encode()}, advice)

    def uninstall(self) -> Contents:
        patch = self.folder / _PATCH
        files: Contents = {}
        if _PLUGIN in (text := read_text(patch) or ""):
            rest = _without_entry(patch, text)
            files[patch] = None if rest is None else rest.encode()
        return files | dict.fromkeys(self._plugin())

    def still_works(self, path: Path, last_turn: float) -> bool:
        """An older copy is named by a relative path, and has no module for dsh-TUI."""
        is_older = f'"./{_PLUGIN}"' in (read_text(self.folder / _PATCH) or "")
        if is_older and path.name in (_PATCH, _TUI.name):
            path = self.folder / _PLUGIN
        return super().still_works(path, last_turn)

    def problems(self) -> Iterator[str]:
        entries = _parse(patch := self.folder / _PATCH, read_text(patch) or "")
        ours = [entry for entry in entries or () if dig(entry, "id") == "backtrail"]
        switches = [entry["disabled"] for entry in ours if "disabled" in entry]
        if switches and is_on(switches[-1]):
            yield HostsCause.PLUGIN_OFF(entry="`disabled: true`", path=str(patch))


INSTALLER = DshInstaller
