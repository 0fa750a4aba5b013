"""Qwen Code, as one long-lived process that speaks Claude Code's stream-json."""

import random

from harness.claude import Claude
from harness.host import write_json
from harness.process import TIMEOUT
from harness.script import Edit, Mcp, Say, Shell, Tool, Write
from harness.terminal import Terminal


class Qwen(Claude):
    """Permission prompts are real. `on_permission` answers them."""

    name = "qwen"
    summary_tag = "state_snapshot"

    def configure(self):
        self.config = self.home / ".qwen"
        settings = {
            "model": {"generationConfig": {"contextWindowSize": 200_000}},
            "tools": {"todoWrite": {"enabled": True}},
            # These two would take the model's scripted answers.
            "memory": {"enableManagedAutoMemory": False},
            "ui": {"enableFollowupSuggestions": False},
            "security": {"auth": {"selectedType": "openai"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
        }
        write_json(self.config / "settings.json", settings)
        return {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": "dummy",
            "OPENAI_MODEL": "scripted",
            "QWEN_CODE_NO_RELAUNCH": "true",
            "QWEN_CODE_SYSTEM_SETTINGS_PATH": str(self.home / "etc/qwen/settings.json"),
        }

    def start(self):
        self.spawn(
            *["--input-format=stream-json", "--output-format=stream-json"],
            "--approval-mode=default",
            *(["--resume", self.session_id] if self.session_id else []),
        )
        request = {"subtype": "initialize"}
        self.process.send(type="control_request", request_id="first", request=request)
        self.process.expect(lambda event: event["type"] == "control_response")

    def print_mode(self):
        """From now on each prompt is a `qwen -p`, the only headless mode that shows warnings."""

        def send_prompt(text):
            self.spawn("--approval-mode=yolo", f"--prompt={text}")
            self.process.popen.stdin.close()

        self.send_prompt, self.wait = send_prompt, lambda: self.process.popen.wait(TIMEOUT)

    def terminal(self):
        return Terminal(
            self, "qwen", "--approval-mode=default", *self.args, ready="Type your message"
        )

    def new_session(self):
        self.stop()
        self.session_id = None

    def request_compaction(self):
        # It keeps a conversation that is no longer than its summary would be.
        self.prompt("Go on.", Say(random.Random(0).randbytes(4000).hex(), tokens=20_000))
        self.prompt("/compress")

    def is_compaction(self, request):
        return "<state_snapshot>" in str(request.body["messages"][-1]) and "<analysis>" in request

    def translate(self, action):
        match action:
            case Shell(command):
                return Tool("run_shell_command", {"command": command})
            case Write(path, content):
                return Tool(
                    "write_file", {"file_path": str(self.project / path), "content": content}
                )
            case Edit(path, old, new):
                change = {"old_string": old, "new_string": new}
                return Tool("edit", {"file_path": str(self.project / path), **change})
            case Mcp(server, tool, args):
                return Tool(f"mcp__{server}__{tool}", args)
