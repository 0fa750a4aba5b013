"""What hosts that load JavaScript are given."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from backtrail import os_path
from backtrail.hosts import registry
from backtrail.hosts.install.installer import Contents, Installer, Target, read_text
from backtrail.hosts.plugins.adapter import SKILL
from backtrail.hosts.transcript import dig, parse
from backtrail.text.catalogue import N_, languages, translations_for

_HOSTS = Path(__file__).parents[1]
_LINK = _HOSTS / "plugins" / "link.js"
_COMMANDS = {
    "rollback": (
        N_("Take back the agent's turns, or manage Backtrail"),
        ["history", "redo", "enable", "memory", "workspaces", "settings", "clear", "gc"],
    ),
    "checkpoints": (N_("Restore the files as they were before or after a turn"), ["ID"]),
}


def plugin_messages() -> list[str]:
    """What a plugin shows without the service's help."""
    marked = re.findall(r'N_\(\s*"(.*?)"', _LINK.read_text("utf-8"))
    return [*marked, *(description for description, _words in _COMMANDS.values())]


def skill_files(folder: Path) -> Contents:
    return {folder / "skills" / SKILL.parent.name / SKILL.name: SKILL.read_bytes()}


class PluginInstaller(Installer):
    @property
    def plugin_folder(self) -> Path:
        return self.folder / "backtrail"

    def targets(self) -> Iterator[Target]:
        text = read_text(self.plugin_folder / "config.js") or ""
        config = parse(text.removeprefix("export default").rstrip(";\n"))
        if (python := dig(config, "python")) and (home := dig(config, "home")):
            yield Target([python], home)

    def still_works(self, path: Path, last_turn: float) -> bool:
        is_plugin = path.is_relative_to(self.plugin_folder) and path.exists()
        is_proven = is_plugin and os_path.getmtime(path) < last_turn
        return is_proven or super().still_works(path, last_turn)

    def expanded_path_from(self, variable: str, default: str) -> Path:
        """For hosts that expand "~" in the variable that moves their folder."""
        given = self.environment.get(variable, "").strip() or default
        is_under_home = given == "~" or given.startswith(("~/", "~" + os.sep))
        return self.places.user_home / given[2:] if is_under_home else Path(given).absolute()

    def plugin_files(self, **manifest: object) -> Contents:
        """The plugin is copied, so that the host still starts when this package is gone."""
        adapter, folder = registry.plugin_adapter(self.name), self.plugin_folder
        config = {
            "host": self.name,
            "python": self.python,
            "home": str(self.places.home),
            "folder": str(folder),
            "tools": msgspec.to_builtins(adapter.tools),
            "commands": [
                {"name": name, "description": description, "words": words}
                for name, (description, words) in _COMMANDS.items()
                if name in adapter.commands
            ],
            "translations": {
                language: {
                    text: translations_for(language).gettext(text) for text in plugin_messages()
                }
                for language in languages()
            },
            **adapter.extras,
        }
        package = {"name": f"{self.name}-backtrail", "type": "module", "main": "index.js"}
        return {
            folder / "package.json": f"{json.dumps(package | manifest, indent=2)}\n".encode(),
            folder / "config.js": f"export default {json.dumps(config, indent=2)};\n".encode(),
            folder / "link.js": _LINK.read_bytes(),
            folder / "index.js": (_HOSTS / self.name / "plugin.js").read_bytes(),
        }
