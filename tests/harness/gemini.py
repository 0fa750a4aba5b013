"""Gemini CLI, headless: one process per turn, each resuming the session."""

import json
import os
import random
import signal

from harness.host import Host, write_json
from harness.process import TIMEOUT
from harness.script import Edit, Mcp, Say, Shell, Tool, Write
from harness.terminal import Terminal


class Gemini(Host):
    """`compact()` adds turns of its own, since only a prompt can trigger it headlessly."""

    name = "gemini"

    def configure(self):
        self.config = self.home / ".gemini"
        self.approval_mode = "yolo"
        # Tests that replace settings.json must keep these: system settings need a root owner.
        self.settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "model": {"name": "gemini-2.5-pro"},
        }
        self._settings_file = self.config / "settings.json"
        write_json(self._settings_file, self.settings)
        return {
            "GEMINI_API_KEY": "dummy",
            "GOOGLE_GEMINI_BASE_URL": self.url,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_CLI_NO_RELAUNCH": "true",
        }

    def terminal(self):
        """The interactive UI, which is the only one that asks for permission."""
        return Terminal(self, "gemini", ready="Type your message")

    def send_prompt(self, text):
        self.stop()
        resume = ["--resume", self.session_id] if self.session_id else []
        self.spawn(
            f"--approval-mode={self.approval_mode}",
            "--output-format=stream-json",
            *resume,
            f"--prompt={text}",
        )
        self.process.popen.stdin.close()
        self.session_id = self.process.expect(lambda event: event["type"] == "init")["session_id"]

    def wait(self):
        self.process.popen.wait(TIMEOUT)

    def abort(self):
        os.killpg(self.process.popen.pid, signal.SIGINT)
        self.wait()

    def new_session(self):
        self.session_id = None

    def request_compaction(self):
        # A resumed session is sized by its text, and repeating text trips the loop detector.
        self.prompt("Go on.", Say(random.Random(0).randbytes(30_000).hex()))
        original = self._settings_file.read_bytes()
        eager = json.loads(original)
        eager["model"]["compressionThreshold"] = 0.001
        write_json(self._settings_file, eager)
        self.prompt("Go on.")
        self._settings_file.write_bytes(original)

    def is_compaction(self, request):
        return "<state_snapshot>" in str(request.body.get("systemInstruction"))

    def translate(self, action):
        match action:
            case Shell(command):
                return Tool("run_shell_command", {"command": command})
            case Write(path, content):
                return Tool("write_file", {"file_path": path, "content": content})
            case Edit(path, old, new):
                change = {"old_string": old, "new_string": new, "instruction": "Edit."}
                return Tool("replace", {"file_path": path, **change})
            case Mcp(server, tool, args):
                return Tool(f"mcp_{server}_{tool}", args)
