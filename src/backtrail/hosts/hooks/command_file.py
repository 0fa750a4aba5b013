"""For hosts whose `/rollback` must be a command file, where the others have a skill."""

from pathlib import Path

from backtrail.hosts.hooks.installer import is_ours

DESCRIPTION = "Undo the last turn: [N] [only], yes, redo, history, or your own words"
PROMPT = "/rollback {{args}}"


def rollback_skill(folder: Path) -> Path:
    return folder / "skills" / "rollback" / "SKILL.md"


def add_command(files: dict[Path, bytes], folder: Path, name: str, text: str) -> dict[Path, bytes]:
    """A command cannot share its name with a skill, so ours is renamed, and the user's wins."""
    skill = files.pop(rollback_skill(folder)).replace(b"name: rollback", b"name: undo-turn", 1)
    files[folder / "skills" / "undo-turn" / "SKILL.md"] = skill
    if is_ours(rollback_skill(folder)) is not False:
        files[folder / "commands" / name] = text.encode()
    return files
