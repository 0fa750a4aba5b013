"""What the installers of hosts with a plugin share."""

from pathlib import Path

from backtrail.hosts.install.installer import DesiredFiles, Setup
from backtrail.hosts.plugins.adapter import SKILL


def host_folder(setup: Setup, variable: str, default: str) -> Path:
    """For hosts that expand "~" in the variable that moves their folder."""
    given = setup.environment.get(variable, "").strip() or default
    is_under_home = given == "~" or given.startswith("~/")
    return setup.places.user_home / given[2:] if is_under_home else Path(given).absolute()


def skill_files(folder: Path) -> dict[Path, bytes | None]:
    return {folder / "skills" / SKILL.parent.name / SKILL.name: SKILL.read_bytes()}


class PluginInstaller:
    """By default, every file that `install` writes is wholly ours."""

    name: str

    def folder(self, setup: Setup) -> Path:
        raise NotImplementedError

    def install(self, setup: Setup) -> DesiredFiles:
        raise NotImplementedError

    def is_present(self, setup: Setup) -> bool:
        return self.folder(setup).is_dir() or setup.has_program(self.name)

    def uninstall(self, setup: Setup) -> DesiredFiles:
        return DesiredFiles(dict.fromkeys(self.install(setup).files))

    def problems(self, setup: Setup) -> list[str]:
        return []
