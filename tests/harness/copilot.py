"""GitHub Copilot CLI, headless: one process per turn, each resuming the session."""

import os
import signal
import uuid

from harness import cache
from harness.host import Host, write_json
from harness.process import TIMEOUT, wait_until
from harness.script import Edit, Mcp, Shell, Tool, Write
from harness.terminal import Terminal


class Copilot(Host):
    name = "copilot"

    def configure(self):
        self.config = self.home / ".copilot"
        self.permissions = ["--allow-all"]
        return {
            "COPILOT_PROVIDER_BASE_URL": f"{self.url}/v1",
            "COPILOT_PROVIDER_API_KEY": "dummy",
            "COPILOT_MODEL": "scripted",
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
            # It unpacks itself at its first start, which takes seconds.
            "COPILOT_PKG_CACHE_HOME": str(cache.ROOT / "copilot/unpacked"),
        }

    def trust_project(self):
        write_json(self.config / "config.json", {"trustedFolders": [str(self.project)]})

    def terminal(self):
        """The interactive UI, which is the only one that asks for permission."""
        self.trust_project()
        return Terminal(self, "copilot", *self.args, ready="commands")

    def send_prompt(self, text):
        self.stop()
        self.session_id = self.session_id or str(uuid.uuid4())
        session = f"--session-id={self.session_id}"
        self.spawn(*self.permissions, session, f"--prompt={text}")
        self.process.popen.stdin.close()

    def wait(self):
        self.process.popen.wait(TIMEOUT)

    def abort(self):
        os.killpg(self.process.popen.pid, signal.SIGINT)
        self.wait()

    def new_session(self):
        self.session_id = None

    def request_compaction(self):
        """Having compacted, it would wait a minute for a reply."""
        self.begin("/compact")
        log = self.config / "session-state" / self.session_id / "events.jsonl"
        wait_until(lambda: "session.compaction_complete" in log.read_text(), self.process.report)
        self.process.close(patience=0)

    def is_compaction(self, request):
        return "detailed summary of" in str(request.body.get("messages", [])[-1:])

    def translate(self, action):
        match action:
            case Shell(command):
                return Tool("bash", {"command": command, "description": "Run it"})
            case Write(path, content):
                return Tool("create", {"path": str(self.project / path), "file_text": content})
            case Edit(path, old, new):
                change = {"old_str": old, "new_str": new}
                return Tool("edit", {"path": str(self.project / path), **change})
            case Mcp(server, tool, args):
                return Tool(f"{server}-{tool}", args)
