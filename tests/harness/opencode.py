"""OpenCode, through the HTTP server that its own UI uses."""

import json
import re
from contextlib import closing
from http.client import HTTPConnection

from harness.host import Host, write_json
from harness.process import TIMEOUT, wait_until
from harness.script import Edit, Mcp, Shell, Tool, Write

MODEL = {"providerID": "mock", "modelID": "scripted"}


class OpenCode(Host):
    name = "opencode"
    window = 100_000

    def configure(self):
        self.config = self.home / ".config/opencode"
        # Without these, plugins wait for OpenCode to download its plugin package.
        (self.config / "node_modules").mkdir(parents=True, exist_ok=True)
        locked = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
        write_json(self.config / "package-lock.json", locked)
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{self.url}/v1", "apiKey": "dummy"},
            "models": {"scripted": {"limit": {"context": self.window, "output": 4000}}},
        }
        settings = {"provider": {"mock": provider}, "model": "mock/scripted", "permission": "allow"}
        return {
            "OPENCODE_CONFIG_CONTENT": json.dumps(settings),
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
            "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
        }

    def start(self):
        since = len(self.log)
        self.spawn("serve", "--hostname=127.0.0.1", "--port=0")
        listening = wait_until(
            lambda: re.search(r"listening on http://[\d.]+:(\d+)", "".join(self.log[since:])),
            self.process.report,
        )
        self._port = int(listening[1])

    def stop(self):
        if self._process:
            self._process.popen.terminate()  # The server does not read its standard input.
        super().stop()

    def _send(self, method, path, body):
        assert self.process.popen.poll() is None, self.process.report()
        connection = HTTPConnection("127.0.0.1", self._port)
        connection.sock = self.network.socket()
        connection.sock.settimeout(TIMEOUT)
        connection.sock.connect(("127.0.0.1", self._port))
        data = None if method == "GET" else json.dumps(body)
        connection.request(method, path, data, {"Content-Type": "application/json"})
        return connection

    def _receive(self, connection):
        with closing(connection):
            response = connection.getresponse()
            content = response.read()
        assert response.status == 200, f"{content}\n{self.process.report()}"
        self.events.append(json.loads(content))
        return self.events[-1]

    def api(self, method, path, **body):
        """Call any route of the server and return its JSON."""
        return self._receive(self._send(method, path, body))

    def command(self, line):
        """Run a slash command, which always goes on to the model. Return what the user is shown."""
        name, _, arguments = line.removeprefix("/").partition(" ")
        self.api("POST", f"/session/{self.session_id}/command", command=name, arguments=arguments)
        parts = self.prompts()[-1]["parts"]
        return "\n".join(part["text"] for part in parts if not part.get("synthetic"))

    def prompts(self):
        messages = self.api("GET", f"/session/{self.session_id}/message")
        return [message for message in messages if message["info"]["role"] == "user"]

    def revert(self, prompt):
        """Undo from the user message `prompt` on, as `/undo` does."""
        message = next(m for m in self.prompts() if m["parts"][0].get("text") == prompt)
        self.api("POST", f"/session/{self.session_id}/revert", messageID=message["info"]["id"])

    def send_prompt(self, text):
        self.session_id = self.session_id or self.api("POST", "/session")["id"]
        message = {"parts": [{"type": "text", "text": text}]}
        self._turn = self._send("POST", f"/session/{self.session_id}/message", message)

    def wait(self):
        self._receive(self._turn)

    def abort(self):
        self.api("POST", f"/session/{self.session_id}/abort")
        self.wait()

    def new_session(self):
        self.session_id = None

    def request_compaction(self):
        self.api("POST", f"/session/{self.session_id}/summarize", **MODEL)

    def is_compaction(self, request):
        return not request.body.get("tools") and "title generator" not in request

    def translate(self, action):
        match action:
            case Shell(command):
                return Tool("bash", {"command": command, "description": "Run"})
            case Write(path, content):
                return Tool("write", {"filePath": str(self.project / path), "content": content})
            case Edit(path, old, new):
                change = {"oldString": old, "newString": new}
                return Tool("edit", {"filePath": str(self.project / path), **change})
            case Mcp(server, tool, args):
                return Tool(f"{server}_{tool}", args)
