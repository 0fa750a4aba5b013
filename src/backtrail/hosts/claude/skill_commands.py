"""Claude Code runs the commands in a skill's text while it loads the skill, and reports none."""

import re
from contextlib import suppress
from pathlib import Path

_COMMAND = re.compile(r"!`([^`\n]+)`|^```!\n(.*?)^```", re.MULTILINE | re.DOTALL)


def commands_in_skill(name: str, project: str, transcript: str) -> str:
    """As one script. A transcript lies in `projects/FOLDER` of the configuration folder."""
    if not (named := re.fullmatch(r"/?(?:([\w-]+):)?([\w-]+)", name)):
        return ""
    group, skill = named.groups()
    config = Path(transcript).parent.parent.parent
    folders = [config, *(folder / ".claude" for folder in (Path(project), *Path(project).parents))]
    folders += config.glob(f"plugins/cache/*/{group or '*'}/*")
    places = (f"skills/{skill}/SKILL.md", f"commands/{skill}.md", f"commands/{group}/{skill}.md")
    for file in (folder / place for folder in folders for place in places):
        with suppress(OSError):
            text = file.read_text(errors="replace")
            return "\n".join(inline or block for inline, block in _COMMAND.findall(text))
    return ""
