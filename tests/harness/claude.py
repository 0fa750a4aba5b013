"""Claude Code, as one long-lived process that speaks stream-json."""

import uuid

from harness.host import Host
from harness.script import Edit, Mcp, Shell, Tool, Write


class Claude(Host):
    """Permission prompts are real, and are granted unless the tool's name is in `denied`."""

    name = "claude"

    def configure(self):
        self.config = self.home / ".claude"
        self.denied = set()
        return {
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "0",
        }

    def start(self):
        self.spawn(
            *["-p", "--verbose", "--input-format=stream-json", "--output-format=stream-json"],
            *["--permission-mode=default", "--permission-prompt-tool=stdio"],
            *(["--resume", self.session_id] if self.session_id else []),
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
        if request["tool_name"] in self.denied:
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
