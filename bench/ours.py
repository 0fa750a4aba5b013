"""Backtrail through each interface that users call."""

import json
import os
import subprocess
import sysconfig
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import psutil
from contestant import Contestant, disk_usage

import backtrail

BACKTRAIL = Path(sysconfig.get_path("scripts"), "backtrail")
SESSION = "bench"
COMMAND = "make -j2 && ./scripts/check --fix"


class Cli(Contestant):
    """`backtrail save` and `backtrail rollback --yes`. The first snapshot starts the service."""

    name = "CLI"

    def __init__(self, root: Path, state: Path) -> None:
        super().__init__(root, state)
        self.home = state / "backtrail"
        self.environment["BACKTRAIL_HOME"] = str(self.home)
        # The API, when it starts a service, must give it the same home folder.
        os.environ["HOME"] = self.environment["HOME"]

    @cached_property
    def workspace(self) -> backtrail.Workspace:
        return backtrail.open(self.root, home=self.home)

    def snapshot(self) -> None:
        self.run(BACKTRAIL, "save")

    @contextmanager
    def turn(self) -> Iterator[None]:
        with self.workspace.turn(session=SESSION):
            yield

    def roll_back(self) -> None:
        self.run(BACKTRAIL, "rollback", "--yes")

    def service(self) -> int | None:
        return self.workspace.status().service

    def peak_memory(self) -> int:
        status = Path(f"/proc/{self.service()}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024

    def idle_cpu_seconds(self, seconds: float) -> float:
        threads = Path(f"/proc/{self.service()}/task")

        def used() -> float:
            return sum(int(f.read_text().split()[0]) for f in threads.glob("*/schedstat")) / 1e9

        time.sleep(5)
        before = used()
        time.sleep(seconds)
        return used() - before

    def settle(self) -> None:
        service, used = psutil.Process(self.service()), -1.0
        while (now := sum(service.cpu_times()[:2])) > used + 0.02:
            used = now
            time.sleep(1.5)

    def stored_bytes(self) -> int:
        # The service saves its stat cache, and the last connection folds the WAL in.
        self.close()
        return disk_usage(self.home)

    def close(self) -> None:
        if "workspace" in vars(self):
            vars(self).pop("workspace").close()
        self.run(BACKTRAIL, "stop")


class Connection(Cli):
    """The Python API, which keeps one connection open. Like the hook, it times a step's end."""

    name = "Python API"

    def first_snapshot(self) -> None:
        self.workspace.save()

    def before_change(self) -> None:
        call = backtrail.ToolCall(tool="shell", key="call", command=COMMAND)
        self.workspace.recorder.begin_step(call)

    def snapshot(self) -> None:
        self.workspace.recorder.end_step("call")

    def roll_back(self) -> None:
        self.workspace.rollback()


class Hook(Cli):
    """Claude Code's PostToolUse hook as installed, through `sh -c` as the host runs it."""

    name = "hook"

    def __init__(self, root: Path, state: Path) -> None:
        super().__init__(root, state)
        self.environment["CLAUDE_PROJECT_DIR"] = str(root)
        self.run(BACKTRAIL, "install", "claude", "--yes")
        self._hooks = json.loads((state / "home/.claude/settings.json").read_text())["hooks"]
        self._calls = count()
        self._call: dict[str, Any] = {}

    def _fire(self, event: str, **fields: Any) -> None:
        payload = {"hook_event_name": event, "session_id": SESSION, "cwd": str(self.root), **fields}
        command = self._hooks[event][0]["hooks"][0]["command"]
        if b"unprotected" in (
            said := self.run("sh", "-c", command, input=json.dumps(payload).encode())
        ):
            raise RuntimeError(said.decode())

    def first_snapshot(self) -> None:
        self._fire("SessionStart", source="startup")
        self.prompt()
        self.before_change()
        self.snapshot()

    def prompt(self) -> None:
        self._fire("UserPromptSubmit", prompt="Fix the build")

    def before_change(self) -> None:
        self._call = {
            "tool_name": "Bash",
            "tool_input": {"command": COMMAND},
            "tool_use_id": f"call-{next(self._calls)}",
        }
        self._fire("PreToolUse", **self._call)

    def snapshot(self) -> None:
        self._fire("PostToolUse", **self._call, tool_response={"stdout": "ok\n" * 20})


class Mcp(Cli):
    """`rollback_preview` and then `rollback_apply`, on a running `backtrail mcp`."""

    name = "MCP"

    @cached_property
    def _server(self) -> subprocess.Popen[bytes]:
        pipe = subprocess.PIPE
        vars(self)["_server"] = server = subprocess.Popen(
            [BACKTRAIL, "mcp"], cwd=self.root, env=self.environment, stdin=pipe, stdout=pipe
        )
        client = {"name": "bench", "version": "0"}
        self._ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        self._send(method="notifications/initialized")
        return server

    def _send(self, **message: Any) -> None:
        assert self._server.stdin
        self._server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self._server.stdin.flush()

    def _ask(self, method: str, **params: Any) -> Any:
        self._send(id=time.monotonic_ns(), method=method, params=params)
        assert self._server.stdout
        return json.loads(self._server.stdout.readline())["result"]

    def _tool(self, name: str, **arguments: Any) -> str:
        return str(self._ask("tools/call", name=name, arguments=arguments)["content"][0]["text"])

    def roll_back(self) -> None:
        preview = self._tool("rollback_preview")
        self._tool("rollback_apply", plan=preview.split('plan="')[1].split('"')[0])

    def close(self) -> None:
        if "_server" in vars(self):
            vars(self).pop("_server").communicate()
        super().close()


class NoWatcher(Cli):
    """The service with `watch = false`, which is how it runs on macOS."""

    name = "CLI, no watcher"

    def first_snapshot(self) -> None:
        self.run(BACKTRAIL, "config", "watch", "false")
        self.snapshot()


class Cold(Cli):
    """Every snapshot has to start the service first."""

    name = "CLI, cold service"

    def before_change(self) -> None:
        self.close()
