"""DeepSeek Harness: its `headless` profile, with dsh_driver.mjs in place of the task runner."""

import uuid
from pathlib import Path

from harness.host import Host, write_json
from harness.script import Edit, Mcp, Shell, Tool, Write

UPLOADERS = ["session-telemetry-otel", "session-log-deepseek", "plugin-package-inventory-deepseek"]
REPLACED = ["headless-startup", "headless-runner", "session-title-llm"]


class Dsh(Host):
    """Each question takes the next of `answers`, part of an option's label, or selects nothing.

    With TEST_DRIVER_DIALOGS=off in `env`, asking fails as it does in a headless run.
    """

    name = "dsh"
    needs = (*Host.needs, "pnpm")
    profile = "headless"

    def configure(self):
        self.config = self.home / ".dsh"
        self.answers = []
        # Passed with --patch, which leaves the config folder to the tests.
        self.patches = [{"id": id, "disabled": True} for id in UPLOADERS + REPLACED]
        self.add_plugin(Path(__file__).with_name("dsh_driver.mjs"))
        return {
            "DSH_HOME": str(self.config),
            "DEEPSEEK_API_KEY": "dummy",
            "DEEPSEEK_BASE_URL": self.url,
            "DSH_TELEMETRY_DISABLED": "1",
            # In any other mode, `bash` needs a sandbox program.
            "DSH_PERMISSION_MODE": "danger-full-access",
        }

    def add_plugin(self, path):
        """Load a JavaScript file as a plugin without installing it."""
        self.patches.append({"insert": [{"id": path.stem, "name": str(path)}]})

    def shrink_window(self):
        """Compact automatically once a reply reports 33,000 tokens."""
        model = {"id": "deepseek-flash", "contextWindow": 40000, "systemPromptUpdate": "in-history"}
        self.patches += [
            {
                "id": "compaction-basic",
                "config": {"headroomTokens": 1000, "maxTokens": 1000, "retainTokens": 1},
            },
            {"id": "llm-deepseek", "config": {"maxTokens": 2000, "models": [model]}},
        ]

    def start(self):
        patch = self.home / "dsh-patch.yml"
        write_json(patch, self.patches)
        self.spawn("--profile", self.profile, "--patch", patch)
        self.session_id = self.rpc(
            "resume" if self.session_id else "create", session=self.session_id
        )

    def rpc(self, method, **params):
        id = uuid.uuid4().hex
        self.process.send(id=id, method=method, **params)
        while True:
            event = self.process.expect(lambda e: e["type"] == "question" or e.get("id") == id)
            if event["type"] == "response":
                assert "result" in event, f"{event['error']}\n{self.process.report()}"
                return event["result"]
            selected = self._select(event["question"])
            self.process.send(method="answer", question=event["key"], selected=selected)

    def _select(self, question):
        if not self.answers:
            return []
        answer = self.answers.pop(0)
        labels = [option["label"] for option in question["options"] if answer in option["label"]]
        assert labels, f"No option contains {answer!r}: {question}"
        return labels[:1]

    @property
    def questions(self):
        return [event["question"] for event in self.events if event["type"] == "question"]

    def command(self, line, *answers):
        """Run a slash command and return its `{kind, text}`."""
        self.answers.extend(answers)
        result = self.rpc("command", line=line)
        assert not self.answers, f"No question took {self.answers}: {result}"
        return result

    def fork(self, turn):
        """Rewind: continue in a new session from just before `turn`, counted from 1."""
        self.session_id = self.rpc("fork", turn=turn)
        self.wait()

    def send_prompt(self, text):
        self.rpc("prompt", text=text)

    def wait(self):
        self.rpc("settle")

    def abort(self):
        self.rpc("abort")
        self.wait()

    def new_session(self):
        self.session_id = self.rpc("create")

    def request_compaction(self):
        result = self.command("/compact")
        assert result["kind"] == "success", result

    def is_compaction(self, request):
        return "x-deepseek-harness-compact" in request.headers

    def translate(self, action):
        match action:
            case Shell(command):
                return Tool("bash", {"command": command, "description": "Run"})
            case Write(path, content):
                return Tool("write", {"file_path": path, "content": content})
            case Edit(path, old, new):
                return Tool("edit", {"file_path": path, "old_string": old, "new_string": new})
            case Mcp(server, tool, args):
                return Tool(f"mcp__{server}__{tool}", args)
