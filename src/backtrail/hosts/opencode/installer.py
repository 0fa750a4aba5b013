"""OpenCode finds the plugin in its `plugins` folder, so none of its settings are edited."""

from collections.abc import Iterator
from pathlib import Path

from backtrail.hosts.install.installer import DesiredFiles
from backtrail.hosts.plugins.installer import PluginInstaller, skill_files

_LOADER = b'export { Backtrail } from "../backtrail/index.js";\n'


class OpenCodeInstaller(PluginInstaller):
    name = "opencode"
    title = "OpenCode"

    @property
    def folder(self) -> Path:
        return self.places.user_config / "opencode"

    def install(self) -> DesiredFiles:
        files = self.plugin_files() | skill_files(self.plugin_folder)
        files[self.folder / "plugins" / "backtrail.js"] = _LOADER
        return DesiredFiles(files)

    def problems(self) -> Iterator[str]:
        return self.switched_off_by("OPENCODE_PURE")


INSTALLER = OpenCodeInstaller
