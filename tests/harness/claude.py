"""Claude Code, as one long-lived process that speaks stream-json."""

import json
import uuid

from harness.host import Host, write_json
from harness.script import Edit, Mcp, Shell, Tool, Write
from harness.terminal import Terminal


class Claude(Host):
    """Permission prompts are real. `on_permission` answers them."""

    name = "claude"

    def configure(self):
        self.config = self.home / ".claude"
        return {
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "0",
            "CLAUDE_CODE_MANAGED_SETTINGS_PATH": str(self.home / "etc/claude"),
        }

    def start(self):
        self.spawn(
            *["-p", "--verbose", "--input-format=stream-json", "--output-format=stream-json"],
            *["--permission-mode=default", "--permission-prompt-tool=stdio"],
            *(["--resume", self.session_id] if self.session_id else []),
        )

    def terminal(self):
        """The interactive UI, for a user who has logged in and trusts the project."""
        state = self.home / ".claude.json"
        answered = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": ["dummy"]},
            "projects": {str(self.project): {"hasTrustDialogAccepted": True}},
        }
        write_json(state, json.loads(state.read_text()) | answered)
        return Terminal(
            self, "claude", "--permission-mode=default", *self.args, ready="for shortcuts"
        )

    def send_prompt(self, text):
        self.process.send(type="user", message={"role": "user", "content": text})

    def wait(self):
        self.session_id = self.process.expect(lambda event: event["type"] == "result")["session_id"]

    def react(self, event):
        if event["type"] != "control_request":
            return
        id, request = event["request_id"], event["request"]
        decision = {"behavior": "allow", "updatedInput": request["input"]}
        if not self.on_permission(request["tool_name"]):
            decision = {"behavior": "deny", "message": "The user refused."}
        response = {"subtype": "success", "request_id": id, "response": decision}
        self.process.send(type="control_response", response=response)

    def abort(self):
        request = {"subtype": "interrupt"}
        self.process.send(type="control_request", request_id=uuid.uuid4().hex, request=request)
        self.wait()

    def new_session(self):
        self.prompt("/clear")

    def request_compaction(self):
        self.prompt("/compact")

    def is_compaction(self, request):
        return "create a detailed summary of" in str(request.body["messages"][-2:])

    def translate(self, action):
        match action:
            case Shell(command):
                return Tool("Bash", {"command": command})
            case Write(path, content):
                return Tool("Write", {"file_path": str(self.project / path), "content": content})
            case Edit(path, old, new):
                change = {"old_string": old, "new_string": new}
                return Tool("Edit", {"file_path": str(self.project / path), **change})
            case Mcp(server, tool, args):
                return Tool(f"mcp__{server}__{tool}", args)
