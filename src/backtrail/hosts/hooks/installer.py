"""What hosts with command hooks are given: hooks, the MCP server and skills."""

import sys
from collections.abc import Iterator, Mapping
from functools import partial
from operator import eq
from pathlib import Path
from typing import Any, ClassVar

from backtrail import os_path
from backtrail.hosts import registry, tools
from backtrail.hosts.hooks import launch
from backtrail.hosts.hooks.adapter import SERVER
from backtrail.hosts.install.installer import Contents, DesiredFiles, Installer, Target, read_bytes
from backtrail.hosts.install.json_file import JsonFile
from backtrail.hosts.install.toml_file import TomlFile
from backtrail.hosts.transcript import dig
from backtrail.memory.tools import SKILLS
from backtrail.text.causes.hosts import HostsCause

HARMLESS_TOOLS = [tool.name for tool in tools.TOOLS if tool.name != tools.APPLY]
"""They change no file, so the user is spared a question for each call."""
TIMEOUT_SECONDS = 60
OURS = "Written by `backtrail install`, and removed by `backtrail uninstall`."

_ALLOW = ("permissions", "allow")
_RELAY = Path(__file__).parents[2] / "relay.py"
_SKILLS = (SKILLS, Path(__file__).parents[1] / "skills")
_GONE = "Backtrail is missing, so this turn is unprotected. Install it again, or remove its hooks."


def is_ours(path: Path) -> bool | None:
    """None if it is absent or empty."""
    return OURS.encode() in content if (content := read_bytes(path)) else None


def _is_our_group(group: Any) -> bool:
    handlers = dig(group, "hooks", kind=list)
    return bool(handlers) and all(map(launch.is_ours, handlers))


def handlers_in(file: JsonFile) -> Iterator[Any]:
    for groups in (dig(file.get([]), "hooks", kind=dict) or {}).values():
        for group in groups if isinstance(groups, list) else ():
            yield from dig(group, "hooks", kind=list) or ()


def _set_hooks(file: JsonFile, groups: Mapping[str, dict[str, Any]]) -> None:
    """Leave exactly these hooks of ours in the file, one group for each event."""
    for event, present in (dig(file.get([]), "hooks", kind=dict) or {}).items():
        for index, group in enumerate(present if isinstance(present, list) else ()):
            if not _is_our_group(group):
                file.discard(["hooks", event, index, "hooks"], launch.is_ours)
        if event not in groups:
            file.discard(["hooks", event], _is_our_group)
    for event, group in groups.items():
        file.put(["hooks", event], group, _is_our_group)


class HookInstaller(Installer):
    hooks_file: ClassVar[str] = "settings.json"
    folder_variable: ClassVar[str] = ""
    """The variable in which the host gives a hook the project's folder."""
    windows_form: ClassVar[launch.Form] = "powershell"
    server_key: ClassVar[tuple[str, ...]] = ("mcpServers", SERVER)
    server_options: ClassVar[Mapping[str, Any]] = {}
    has_allow_list: ClassVar[bool] = False
    """It does not ask about the tools in `permissions.allow` of its hooks file."""

    def groups(self) -> dict[str, dict[str, Any]]:
        """Our entry for each event."""
        raise NotImplementedError

    def servers(self, hooks: JsonFile) -> JsonFile | TomlFile:
        """The file that lists the host's MCP servers."""
        return hooks

    def add_server(self, hooks: JsonFile) -> JsonFile | TomlFile:
        """Hosts strip a server's environment, so the arguments say where the state is."""
        for rule in self._allow_rules():
            hooks.put(_ALLOW, rule, partial(eq, rule))
        options = ["--host", self.name, "--home", str(self.places.home)]
        entry = {"command": self.python, "args": ["-P", "-m", "backtrail", "mcp", *options]}
        servers = self.servers(hooks)
        for key, value in {**entry, **self.server_options}.items():
            servers.set([*self.server_key, key], value)
        return servers

    def _remove_server(self, hooks: JsonFile) -> JsonFile | TomlFile:
        hooks.discard(_ALLOW, self._allow_rules().__contains__)
        (servers := self.servers(hooks)).remove(self.server_key)
        return servers

    def _allow_rules(self) -> list[str]:
        start = registry.hook_adapter(self.name).own_tools
        return [start + name for name in HARMLESS_TOOLS] if self.has_allow_list else []

    def start_of_relay(self, event: str, form: launch.Form) -> dict[str, Any]:
        """A handler's `command`, and its `args` if the form has them."""
        adapter = registry.hook_adapter(self.name)
        otherwise = (
            adapter.encode({"systemMessage": _GONE}).strip() if adapter.warns_at(event) else ""
        )
        words = [os_path.to_text(_RELAY), self.name, str(self.places.home)]
        return launch.handler(form, self.python, words, self.folder_variable, otherwise)

    def group(self, event: str, timeout: int, matcher: str = "", **extra: str) -> dict[str, Any]:
        start = self.start_of_relay(event, self.windows_form if sys.platform == "win32" else "bash")
        handlers = [{"type": "command", **start, "timeout": timeout, **extra}]
        return {"matcher": matcher, "hooks": handlers} if matcher else {"hooks": handlers}

    def own_files(self) -> dict[Path, bytes]:
        """Each says that it is `OURS`."""
        folder, mark = self.folder / "skills", f"\n<!-- {OURS} -->\n".encode()
        return {
            folder / path.relative_to(source): path.read_bytes() + mark
            for source in _SKILLS
            for path in sorted(source.glob("*/SKILL.md"))
        }

    def hooks(self) -> JsonFile:
        return JsonFile(self.folder / self.hooks_file)

    def install(self) -> DesiredFiles:
        _set_hooks(hooks := self.hooks(), self.groups())
        files, advice = {file.path: file.content for file in (hooks, self.add_server(hooks))}, []
        for path, content in self.own_files().items():
            if is_ours(path) is not False:
                files[path] = content
            else:
                advice.append(HostsCause.USERS_OWN(path=str(path)))
        return DesiredFiles(files, tuple(advice))

    def uninstall(self) -> Contents:
        _set_hooks(hooks := self.hooks(), {})
        files = {file.path: file.content for file in (hooks, self._remove_server(hooks))}
        return files | dict.fromkeys(filter(is_ours, self.own_files()))

    def targets(self) -> Iterator[Target]:
        return filter(
            None, map(launch.target_of, filter(launch.is_ours, handlers_in(self.hooks())))
        )

    def unreadable(self, file: JsonFile, *, comments: bool, mark: bool) -> Iterator[str]:
        """We can edit more dialects of JSON than a host reads. The flags say which it does read."""
        faults = {
            HostsCause.COMMENTS: file.has_comments and not comments,
            HostsCause.TRAILING_COMMAS: file.has_trailing_commas,
            HostsCause.BYTE_ORDER_MARK: file.has_byte_order_mark and not mark,
        }
        return (fault(host=self.title, path=str(file.path)) for fault in faults if faults[fault])
