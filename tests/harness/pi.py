"""pi, over RPC. `terminal()` runs its TUI instead."""

import uuid
from pathlib import Path

from harness.host import Host, write_json
from harness.script import Edit, Shell, Tool, Write
from harness.terminal import Terminal

DIALOGS = {"select", "confirm", "input", "editor"}


class Pi(Host):
    """Each dialog takes the next of `answers`, and is cancelled when there is none.

    An answer is part of an option's label, a boolean for `confirm`, text for `input`, or None.
    """

    name = "pi"
    window = 100_000

    def configure(self):
        self.config = self.home / ".pi/agent"
        self.answers = []
        self._answered = set()
        self._session_file = None
        provider = {"baseUrl": f"{self.url}/v1", "api": "openai-completions", "apiKey": "dummy"}
        provider["models"] = [{"id": "scripted", "contextWindow": self.window}]
        write_json(self.config / "models.json", {"providers": {"mock": provider}})
        settings = {
            "defaultProvider": "mock",
            "defaultModel": "scripted",
            "cacheWarming": "off",
            "compaction": {"keepRecentTokens": 1},
            "retry": {"baseDelayMs": 50},
        }
        write_json(self.config / "settings.json", settings)
        return {"PI_OFFLINE": "1"}

    def start(self):
        self.spawn(
            "--mode", "rpc", "-e", Path(__file__).with_name("pi_driver.mjs"), *self._resume()
        )
        self._note_session()

    def terminal(self):
        """The TUI in tmux, on the same session. Use it in a `with` block."""
        self.stop()
        return Terminal(self, "pi", *self._resume(), *self.args)

    def rpc(self, type, **fields):
        """Send any RPC command (`steer`, `bash`, `get_entries`, ...) and return its data."""
        id, since = uuid.uuid4().hex, len(self.events)
        self.process.send(type=type, id=id, **fields)
        response = self._expect(lambda event: event.get("id") == id and "success" in event, since)
        assert response["success"], response
        return response.get("data")

    def command(self, line, *answers):
        """Run an extension's slash command. Return its dialogs, notices and status changes."""
        since = len(self.events)
        self.answers.extend(answers)
        self.rpc("prompt", message=line)
        assert not self.answers, f"No dialog took {self.answers}: {self.ui(since=since)}"
        return self.ui(since=since)

    def ui(self, method=None, since=0):
        """What extensions showed: `notify`, `setStatus`, `select`, `confirm`, or all."""
        shown = [event for event in self.events[since:] if event["type"] == "extension_ui_request"]
        return [event for event in shown if method in (None, event["method"])]

    def fork(self, prompt):
        """Continue in a new session from just before the user message `prompt`."""
        messages = self.rpc("get_fork_messages")["messages"]
        self.rpc("fork", entryId=next(m["entryId"] for m in messages if m["text"] == prompt))
        self._note_session()

    def navigate(self, prompt, *answers, after=False):
        """Move in the tree, as `/tree` does: to just before a user message, or past its replies."""
        entries = [e for e in self.rpc("get_entries")["entries"] if e["type"] == "message"]
        prompts = [i for i, e in enumerate(entries) if e["message"]["role"] == "user"]
        start = next(i for i in prompts if entries[i]["message"]["content"][0]["text"] == prompt)
        end = next((i for i in prompts if i > start), len(entries))
        replies = [e for e in entries[start:end] if e["message"]["role"] == "assistant"]
        return self.command(f"/go {(replies[-1] if after else entries[start])['id']}", *answers)

    def send_prompt(self, text):
        self.rpc("prompt", message=text)

    def wait(self):
        self._expect(lambda event: event["type"] == "agent_settled")
        self._note_session()

    def abort(self):
        self.rpc("abort")
        self.wait()

    def new_session(self):
        self.rpc("new_session")
        self._note_session()

    def request_compaction(self):
        self.rpc("compact")

    def is_compaction(self, request):
        return not request.body.get("tools")

    def translate(self, action):
        match action:
            case Shell(command):
                return Tool("bash", {"command": command})
            case Write(path, content):
                return Tool("write", {"path": path, "content": content})
            case Edit(path, old, new):
                return Tool("edit", {"path": path, "edits": [{"oldText": old, "newText": new}]})

    def _resume(self):
        return ["--session", self._session_file] if self._session_file else []

    def _note_session(self):
        state = self.rpc("get_state")
        self.session_id, self._session_file = state["sessionId"], state["sessionFile"]

    def _expect(self, matches, since=None):
        def answer_or_match(event):
            if event.get("method") in DIALOGS and event["id"] not in self._answered:
                self._answered.add(event["id"])
                reply = self._reply_to(event)
                self.process.send(type="extension_ui_response", id=event["id"], **reply)
            return matches(event)

        return self.process.expect(answer_or_match, since)

    def _reply_to(self, dialog):
        answer = self.answers.pop(0) if self.answers else None
        if answer is None:
            return {"cancelled": True}
        if dialog["method"] == "select":
            options = [option for option in dialog["options"] if answer in option]
            assert options, f"No option contains {answer!r}: {dialog}"
            answer = options[0]
        return {"confirmed" if dialog["method"] == "confirm" else "value": answer}
