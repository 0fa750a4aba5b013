"""pi finds the plugin in its `extensions` folder, so none of its settings are edited."""

from pathlib import Path

from backtrail.hosts.install.installer import DesiredFiles
from backtrail.hosts.plugins.installer import PluginInstaller, skill_files


class PiInstaller(PluginInstaller):
    name = "pi"
    title = "pi"

    @property
    def folder(self) -> Path:
        return self.expanded_path_from("PI_CODING_AGENT_DIR", "~/.pi/agent")

    def install(self) -> DesiredFiles:
        folder = self.folder / "extensions" / "backtrail"
        return DesiredFiles(self.plugin_files(folder) | skill_files(folder))


INSTALLER = PiInstaller
