"""Installs Backtrail in pi."""

from pathlib import Path

from backtrail.hosts.install.installer import DesiredFiles, Setup
from backtrail.hosts.pi.adapter import ADAPTER
from backtrail.hosts.plugins.installer import PluginInstaller, host_folder, skill_files


class PiInstaller(PluginInstaller):
    name = "pi"
    title = "pi"

    def folder(self, setup: Setup) -> Path:
        return host_folder(setup, "PI_CODING_AGENT_DIR", "~/.pi/agent")

    def install(self, setup: Setup) -> DesiredFiles:
        folder = self.folder(setup) / "extensions" / "backtrail"
        return DesiredFiles(ADAPTER.files(folder, setup) | skill_files(folder))


INSTALLER = PiInstaller()
