"""The pieces that hosts with command hooks are wired with: hooks, the MCP server and skills."""

import json
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from backtrail.hosts import tools
from backtrail.hosts.install.installer import DesiredFiles, Setup, read_bytes
from backtrail.hosts.install.json_file import JsonFile
from backtrail.hosts.install.toml_file import TomlFile
from backtrail.hosts.transcript import dig
from backtrail.memory import tools as memory_tools

HARMLESS_TOOLS = [t.name for t in tools.TOOLS if t.name != tools.APPLY]
"""They change no file, so the user is spared a question for each call."""
TIMEOUT_SECONDS = 60
OURS = "Written by `backtrail install`, and removed by `backtrail uninstall`."

_RELAY = Path(__file__).parents[2] / "relay.py"
_SKILLS = (memory_tools.SKILLS, Path(__file__).parents[1] / "skills")
_GONE = "Backtrail is missing, so this turn is unprotected. Install it again, or remove its hooks."


def hook_command(setup: Setup, host: str, *, folder: str = "", warns: bool = False) -> str:
    """A shell line that cannot fail: hosts block the prompt on some exit codes.

    `folder` is a variable that holds the project's folder. The hook that `warns` tells the user
    when Backtrail has been removed from under it.
    """
    words = shlex.join([setup.python, "-I", "-S", str(_RELAY), host, str(setup.places.home)])
    words += ' "$PPID"' + (f' "${folder}"' if folder else "")
    otherwise = f"echo {shlex.quote(json.dumps({'systemMessage': _GONE}))}" if warns else "true"
    return f"{words} 2>/dev/null || {otherwise}"


def hook_group(command: str, timeout: int, matcher: str = "", **extra: str) -> dict[str, Any]:
    handlers = [{"type": "command", "command": command, "timeout": timeout, **extra}]
    return {"matcher": matcher, "hooks": handlers} if matcher else {"hooks": handlers}


def server_entry(setup: Setup, host: str) -> dict[str, Any]:
    """Hosts strip a server's environment, so the arguments say where the state is."""
    arguments = ["-P", "-m", "backtrail", "mcp", "--host", host, "--home", str(setup.places.home)]
    return {"command": setup.python, "args": arguments}


def is_our_handler(handler: Any) -> bool:
    return "/backtrail/relay.py" in (dig(handler, "command") or "")


def _is_our_group(group: Any) -> bool:
    handlers = dig(group, "hooks", kind=list)
    return bool(handlers) and all(map(is_our_handler, handlers))


def set_hooks(file: JsonFile, groups: Mapping[str, dict[str, Any]]) -> None:
    """Leave exactly these hooks of ours in the file, one group for each event."""
    for event, present in (dig(file.get([]), "hooks", kind=dict) or {}).items():
        for index, group in enumerate(present if isinstance(present, list) else ()):
            if not _is_our_group(group):
                file.discard(["hooks", event, index, "hooks"], is_our_handler)
        if event not in groups:
            file.discard(["hooks", event], _is_our_group)
    for event, group in groups.items():
        file.put(["hooks", event], group, _is_our_group)


def unreadable(file: JsonFile, title: str, *, comments: bool, mark: bool) -> list[str]:
    """We can edit more dialects of JSON than a host reads. The flags say which it does read."""
    faults = {
        "comments": file.has_comments and not comments,
        "trailing commas": file.has_trailing_commas,
        "byte order mark": file.has_byte_order_mark and not mark,
    }
    return [f"{title} cannot read {file.path}: remove its {f}." for f, has in faults.items() if has]


class HookInstaller:
    """A subclass edits its host's configuration; this adds the files that are wholly ours."""

    name: str

    def folder(self, setup: Setup) -> Path:
        raise NotImplementedError

    def is_present(self, setup: Setup) -> bool:
        return self.folder(setup).is_dir() or setup.has_program(self.name)

    def own_files(self, setup: Setup) -> dict[Path, bytes]:
        """Each says that it is `OURS`."""
        folder, mark = self.folder(setup) / "skills", f"\n<!-- {OURS} -->\n".encode()
        return {
            folder / path.relative_to(source): path.read_bytes() + mark
            for source in _SKILLS
            for path in sorted(source.glob("*/SKILL.md"))
        }

    def wiring(self, setup: Setup, *edited: JsonFile | TomlFile, wired: bool) -> DesiredFiles:
        files, advice = {file.path: file.content for file in edited}, []
        for path, content in self.own_files(setup).items():
            if OURS.encode() in (read_bytes(path) or content):
                files[path] = content if wired else None
            elif wired:
                advice.append(f"{path} is your own, so ours was left out.")
        return DesiredFiles(files, tuple(advice))
