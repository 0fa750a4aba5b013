"""What hosts with command hooks have in common. A subclass translates one host's events."""

import hashlib
import json
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from backtrail import os_path
from backtrail.api import Workspace
from backtrail.hosts import events
from backtrail.hosts.events import Event, Reply
from backtrail.hosts.guard import GuardAction, Ruling
from backtrail.hosts.state import HookState
from backtrail.hosts.transcript import dig
from backtrail.memory.model import Abilities
from backtrail.platform.running import command_line, first_above_shells, is_at_terminal
from backtrail.record.model import ToolCall
from backtrail.shell.model import Language, language_of
from backtrail.store.steps import Transcript
from backtrail.text.catalogue import locale_in

SERVER = "backtrail"
"""The MCP server's name in every host."""
SESSION_ARGUMENT = "_session"
"""A hook adds this to calls of our tools, where the host does not tell the server who calls."""
PATIENCE_SECONDS = 35
"""How long a hook may keep the host waiting. The launcher and the host allow a little more."""
START_MARGIN_SECONDS = 1.5
"""For the time between a tool's end and our hook."""
_CALLERS = 20


class ForeignEventError(Exception):
    """Another host has run this host's hook, and reports the same event through its own."""


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def without(items: tuple[str, ...], gone: str) -> tuple[str, ...]:
    return tuple(item for item in items if item != gone)


def caller_of(workspace: Workspace, host: str, tool: str, arguments: object) -> str | None:
    """The session whose hook has announced this call, where a hook cannot stamp the arguments."""
    call, state_of = digest([tool, arguments]), workspace.recorder.session_state
    names = [one.name for one in workspace.history.sessions() if one.host == host]
    calling = (name for name in names[:_CALLERS] if call in state_of(name, HookState).own_calls)
    return next(calling, None)


class HookRun(NamedTuple):
    """One run of a hook, as the launcher sends it."""

    host: str
    payload: bytes
    sent: float
    pid: str = ""
    """The parent of the shell that ran it."""
    folder: str = ""
    """The session's project folder, if the host names one."""
    environment: dict[bytes, bytes] | None = None
    """The hook's, which the host's shell gets too."""
    notice: str = ""
    """For the user, with the answer."""

    def from_host(self) -> "HookRun":
        """On Windows the launcher knows only its own parent, which may be a shell."""
        if sys.platform == "win32" and self.pid.isdecimal():
            return self._replace(pid=str(first_above_shells(int(self.pid)) or ""))
        return self

    def variables(self) -> dict[str, str] | None:
        if self.environment is None:
            return None
        return {os.fsdecode(name): os.fsdecode(value) for name, value in self.environment.items()}

    @property
    def locale(self) -> str:
        return locale_in(self.environment or {})

    def command_line(self) -> list[str]:
        """The host's. Empty if it cannot be learned."""
        return command_line(int(self.pid)) if self.pid.isdecimal() else []

    def flags(self) -> set[str]:
        return {word.partition("=")[0] for word in self.command_line()}

    def is_interactive(self) -> bool:
        """For a host that is headless with `-p`, or without a terminal."""
        flags = self.flags()
        return bool(flags) and not flags & {"-p", "--prompt"} and is_at_terminal(int(self.pid))


@dataclass
class HookAdapter:
    abilities: ClassVar[Abilities] = Abilities(max_bytes=9_500)
    own_tools: ClassVar[str] = f"mcp__{SERVER}__"
    """How the names of our MCP tools start."""
    prompt_event: ClassVar[str] = "UserPromptSubmit"
    searches_for_files: ClassVar[bool] = False
    """Its edit tools do, as in `ToolCall.searches`."""
    before_shell: ClassVar[tuple[str, ...]] = ("PreToolUse", "Bash", "PowerShell")
    """The event that announces a shell line, and the tools that run one."""
    windows_shell: ClassVar[str] = ""
    """What runs those lines on Windows, if not the shell that the tool is named after."""
    warning_event: ClassVar[str] = ""
    """Where a fault that lasts is told, if the host does not show what the prompt's hook says."""
    folder_argument: ClassVar[str] = ""
    """The shell tool's argument that says where the line runs."""

    request: HookRun
    hook: dict[str, Any]
    workspace: Workspace
    state: HookState

    @classmethod
    def for_event(cls, request: HookRun, hook: dict[str, Any]) -> "type[HookAdapter]":
        """Another adapter, if a host that loads this host's hooks has sent the event."""
        return cls

    @classmethod
    def normalised(cls, request: HookRun, hook: dict[str, Any]) -> dict[str, Any]:
        """With the user's `session_id`, and the other common fields under Claude Code's names."""
        return hook

    @classmethod
    def warns_at(cls, event: object) -> bool:
        return event == (cls.warning_event or cls.prompt_event)

    @classmethod
    def encode(cls, answer: dict[str, Any]) -> str:
        """`answer` has Claude Code's shape."""
        return json.dumps(answer)

    def events(self) -> Iterator[Event]:
        raise NotImplementedError

    def rewound(self) -> tuple[float, float] | None:
        """If the host has just dropped turns from the conversation: the span that they began in."""
        return None

    def output(self, reply: Reply) -> dict[str, Any]:
        """The answer's `hookSpecificOutput`."""
        text = "\n".join(filter(None, [reply.block, reply.messages]))
        return {"additionalContext": text} if text else {}

    def withhold(self, text: str) -> dict[str, Any]:
        """The answer that shows `text` to the user, and keeps the prompt from the model."""
        return {"decision": "block", "reason": text}

    def warn_later(self, reply: Reply, is_after_tool: bool) -> None:
        """For a host that takes no text for the model before a tool."""
        if reply.ruling and reply.ruling.action == "warn":
            self.state.untold += f"{reply.ruling.for_model}\n"
        if is_after_tool:
            reply.messages, self.state.untold = self.state.untold + reply.messages, ""

    @classmethod
    def means(cls, request: HookRun, hook: dict[str, Any]) -> GuardAction:
        """The most that the guard can do in this run of the host."""
        return "refuse"

    @classmethod
    def ruling_fields(cls, ruling: Ruling) -> tuple[dict[str, Any], dict[str, Any]]:
        """A ruling as fields of the answer, and of its `hookSpecificOutput`."""
        if ruling.action == "ask":
            return {}, {"permissionDecision": "ask", "permissionDecisionReason": ruling.text}
        output = {"additionalContext": ruling.for_model}
        if ruling.action == "refuse":
            output = {"permissionDecision": "deny", "permissionDecisionReason": ruling.for_model}
        return {"systemMessage": ruling.text}, output

    @classmethod
    def shell_call(cls, request: HookRun, hook: dict[str, Any]) -> ToolCall | None:
        """The shell line that `hook` announces, for when there is no workspace."""
        event, *tools = cls.before_shell
        if hook.get("hook_event_name") != event or hook.get("tool_name") not in tools:
            return None
        folder = dig(hook, "tool_input", cls.folder_argument) or ""
        cwd = os_path.join(dig(hook, "cwd") or "", folder)
        command = dig(hook, "tool_input", "command") or ""
        shell, variables = cls.shell_of(request, hook["tool_name"]), request.variables()
        return ToolCall(tool="shell", command=command, shell=shell, cwd=cwd, environment=variables)

    @classmethod
    def shell_of(cls, request: HookRun, tool: str) -> Language:
        return language_of((cls.windows_shell if sys.platform == "win32" else "") or tool)

    def text(self, *keys: str) -> str:
        """JSON can spell half of a character, which no file name or database can hold."""
        return str(dig(self.hook, *keys) or "").encode(errors="replace").decode()

    @property
    def host(self) -> str:
        return self.request.host

    @property
    def event(self) -> str:
        return self.text("hook_event_name")

    @property
    def session(self) -> str:
        return self.text("session_id")

    @property
    def transcript(self) -> str:
        return self.text("transcript_path")

    @property
    def agent(self) -> str:
        return self.text("agent_id")

    @property
    def tool(self) -> str:
        return self.text("tool_name")

    @property
    def is_own_tool(self) -> bool:
        return self.tool.startswith(self.own_tools)

    @property
    def host_pid(self) -> int | None:
        """Only one that has run two hooks, since a wrapper around hooks lives for just one."""
        pid = self.request.pid
        return int(pid) if pid == self.state.pid and pid.isdecimal() and len(pid) < 10 else None

    def stamped_input(self) -> dict[str, Any]:
        return (dig(self.hook, "tool_input", kind=dict) or {}) | {SESSION_ARGUMENT: self.session}

    def step(
        self,
        key: str,
        transcript: Transcript | None,
        paths: tuple[str, ...] = (),
        command: str = "",
    ) -> Event:
        """A tool with no `paths` owns whatever changes while it runs."""
        folder = self.text("tool_input", self.folder_argument)
        call = ToolCall(
            tool=self.tool or key,
            key=key,
            paths=tuple(filter(None, paths)) or None,
            searches=self.searches_for_files,
            command=command,
            shell=self.shell_of(self.request, self.tool),
            cwd=os_path.join(self.text("cwd"), folder) if folder else self.text("cwd"),
            environment=self.request.variables() if command else None,
            agent=self.agent,
            pid=self.host_pid,
            writer="children" if command else "caller",
            has_hooks=True,
            transcript=transcript if transcript and transcript.path else None,
            deadline=self.request.sent + PATIENCE_SECONDS,
        )
        return events.StepStarted(call, lambda: self.means(self.request, self.hook))

    def began_before(self, duration: str) -> float | None:
        """When the tool began that has just run for the milliseconds in that field."""
        taken = dig(self.hook, duration, kind=(int, float))
        return None if taken is None else self.request.sent - taken / 1000 - START_MARGIN_SECONDS

    def turn_of(self, recorded: float) -> float:
        """When the turn began whose prompt the host recorded, after its hook, at that time."""
        times = (e.time.timestamp() for e in self.workspace.log(session=self.session, limit=500))
        return next((time for time in times if time <= recorded), recorded)

    def end_session(self) -> Iterator[Event]:
        yield events.TurnEnded(interrupted=True)
        yield events.SessionEnded()
