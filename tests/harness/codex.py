"""Codex, through the app server that its own UI uses."""

import json
import uuid

from harness.host import Host
from harness.script import Edit, Mcp, Shell, Tool, Write


def prefix_lines(prefix, text):
    return "".join(f"{prefix}{line}\n" for line in text.splitlines())


def patch(body):
    return Tool("apply_patch", f"*** Begin Patch\n{body}*** End Patch\n")


class Codex(Host):
    """Hooks stay untrusted, and so silent, until `trust_hooks()`."""

    name = "codex"

    def configure(self):
        self.config = self.home / ".codex"
        self.config.mkdir(exist_ok=True)
        self._thread = None
        self.capabilities = {}
        # Passed as flags, which leaves config.toml to the tests.
        self.settings = {
            "model": "gpt-5.5",
            "model_provider": "mock",
            "model_providers.mock.name": "mock",
            "model_providers.mock.base_url": f"{self.url}/v1",
            "model_providers.mock.env_key": "MOCK_API_KEY",
            "model_providers.mock.request_max_retries": 0,
            "model_providers.mock.stream_max_retries": 0,
            "approval_policy": "never",
            "sandbox_mode": "danger-full-access",
            "analytics.enabled": False,
            "check_for_update_on_startup": False,
            "features.plugins": False,
        }
        return {"MOCK_API_KEY": "dummy"}

    def start(self):
        flags = [f"--config={key}={json.dumps(value)}" for key, value in self.settings.items()]
        self.spawn("app-server", *flags)
        self.rpc(
            "initialize",
            clientInfo={"name": "tests", "version": "0"},
            capabilities=self.capabilities,
        )
        self.process.send(method="initialized")
        self._thread = None

    def rpc(self, method, **params):
        """Call any app-server method and return its result."""
        id, since = uuid.uuid4().hex, len(self.events)
        self.process.send(id=id, method=method, params=params)
        response = self.process.expect(lambda event: event.get("id") == id, since)
        assert "result" in response, response
        return response["result"]

    def react(self, event):
        if event.get("method", "").endswith("/requestApproval"):
            decision = "accept" if self.on_permission(event["method"]) else "decline"
            self.process.send(id=event["id"], result={"decision": decision})
        elif event.get("method") == "mcpServer/elicitation/request":
            action = "accept" if self.on_permission(event["params"]["message"]) else "decline"
            self.process.send(id=event["id"], result={"action": action, "content": {}})

    def trust_hooks(self):
        """Approve every configured hook, as a user does in the review at launch."""
        hooks = self.rpc("hooks/list", cwds=[str(self.project)])["data"][0]["hooks"]
        state = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in hooks}
        self.rpc("config/value/write", keyPath="hooks.state", value=state, mergeStrategy="upsert")
        self.stop()

    def _open_thread(self):
        if not (self._process and self._thread):
            if self.session_id:
                self._enter("thread/resume", threadId=self.session_id, cwd=str(self.project))
            else:
                self._enter("thread/start", cwd=str(self.project))
        return self._thread

    def _enter(self, method, **params):
        since, config = len(self.events), self.config / "config.toml"
        self._thread = self.session_id = self.rpc(method, **params)["thread"]["id"]
        # The scripted model would call a tool before its server is up.
        if config.exists() and "mcp_servers" in config.read_text():
            ready = {"threadId": self._thread, "status": "ready"}.items()
            self.process.expect(lambda event: ready <= event.get("params", {}).items(), since)

    def send_prompt(self, text):
        message = [{"type": "text", "text": text}]
        self._turn = self.rpc("turn/start", threadId=self._open_thread(), input=message)["turn"]

    def wait(self):
        self.process.expect(
            lambda event: (
                event.get("method") == "turn/completed"
                and event["params"]["threadId"] == self._thread
            )
        )

    def abort(self):
        self.rpc("turn/interrupt", threadId=self._thread, turnId=self._turn["id"])
        self.wait()

    def new_session(self):
        self._thread = self.session_id = None

    def fork(self):
        self._enter("thread/fork", threadId=self._open_thread())

    def rewind(self):
        """Drop the latest turn, as Esc-Esc does."""
        self.rpc("thread/revert", threadId=self._open_thread(), beforeTurnId=self._turn["id"])

    def request_compaction(self):
        self.rpc("thread/compact/start", threadId=self._open_thread())
        self.wait()

    def is_compaction(self, request):
        return "CONTEXT CHECKPOINT COMPACTION" in str(request.body["input"][-1])

    def translate(self, action):
        match action:
            case Shell(command):
                return Tool("exec_command", {"cmd": command, "login": False})
            case Write(path, content):
                return patch(f"*** Add File: {path}\n{prefix_lines('+', content)}")
            case Edit(path, old, new):
                hunk = prefix_lines("-", old) + prefix_lines("+", new)
                return patch(f"*** Update File: {path}\n@@\n{hunk}")
            case Mcp(server, tool, args):
                return Tool(tool, args, namespace=f"mcp__{server}")
