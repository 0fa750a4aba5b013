"""pi finds the plugin in its `extensions` folder, so none of its settings are edited."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from backtrail.hosts.install.installer import DesiredFiles
from backtrail.hosts.install.json_file import JsonFile
from backtrail.hosts.install.layers import Layers
from backtrail.hosts.plugins.installer import PluginInstaller, skill_files
from backtrail.text.causes.hosts import HostsCause


class PiInstaller(PluginInstaller):
    name = "pi"
    title = "pi"

    @property
    def folder(self) -> Path:
        return self.expanded_path_from("PI_CODING_AGENT_DIR", "~/.pi/agent")

    @property
    def plugin_folder(self) -> Path:
        return self.folder / "extensions" / "backtrail"

    def install(self) -> DesiredFiles:
        return DesiredFiles(self.plugin_files() | skill_files(self.plugin_folder))

    def problems(self) -> Iterator[str]:
        """In `extensions`, "!glob" excludes, "+path" overrides that, and "-path" overrides both."""
        setting = Layers(JsonFile, [self.folder / "settings.json"]).effective("extensions")
        entries = [str(entry) for entry in setting.value] if isinstance(setting.value, list) else []
        script = self.plugin_folder / "index.js"
        paths = [script.relative_to(self.folder).as_posix(), script.as_posix()]
        exact = {entry[0]: entry for entry in entries if entry[1:].removeprefix("./") in paths}
        excluding = [e for e in entries if e[:1] == "!" and _matches(e[1:], [*paths, script.name])]
        if "-" in exact or (excluding and "+" not in exact):
            yield HostsCause.PLUGIN_OFF(entry=exact.get("-") or excluding[0], path=setting.path)


def _matches(glob: str, paths: list[str]) -> bool:
    """Only `**` spans folders."""
    return any(
        ("**" in glob or glob.count("/") == path.count("/")) and fnmatchcase(path, glob)
        for path in paths
    )


INSTALLER = PiInstaller
