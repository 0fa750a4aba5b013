"""Installs Backtrail in OpenCode."""

from pathlib import Path

from backtrail.hosts.install.installer import DesiredFiles, Setup
from backtrail.hosts.opencode.adapter import ADAPTER
from backtrail.hosts.plugins.installer import PluginInstaller, skill_files

_LOADER = b'export { Backtrail } from "../backtrail/index.js";\n'


class OpenCodeInstaller(PluginInstaller):
    name = "opencode"
    title = "OpenCode"

    def folder(self, setup: Setup) -> Path:
        return setup.places.user_config / "opencode"

    def install(self, setup: Setup) -> DesiredFiles:
        folder = self.folder(setup)
        files = ADAPTER.files(folder / "backtrail", setup) | skill_files(folder / "backtrail")
        files[folder / "plugins" / "backtrail.js"] = _LOADER
        return DesiredFiles(files)


INSTALLER = OpenCodeInstaller()
