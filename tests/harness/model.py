"""The scripted model server that all hosts share."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from harness import wire
from harness.process import wait_until
from harness.script import Hang, HttpError, Say, Together

SUMMARY = "SCRIPTED-SUMMARY"


def strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)


@dataclass(repr=False)
class Request:
    """`"text" in request` tells whether the text reached the model."""

    host: str
    headers: dict
    body: dict
    kind: str = "main"  # or "compaction", or "side" for titles, routing and the like

    @cached_property
    def text(self):
        return "\n".join(strings(self.body))

    def __contains__(self, text):
        return text in self.text

    def __repr__(self):
        conversation = {key: value for key, value in self.body.items() if key != "tools"}
        return f"<{self.kind} request from {self.host}: ...{json.dumps(conversation)[-1500:]}>"


class Model:
    """Main requests take the script's next action, or "Done." when it has none left."""

    def __init__(self, network):
        self.script = []
        self.requests = []
        self._hosts = {}
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self._server.socket.close()
        self._server.socket = network.socket()
        self._server.server_bind()
        self._server.server_activate()
        self._server.model = self
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def url_for(self, host):
        key = f"{host.name}-{len(self._hosts)}"
        self._hosts[key] = host
        return f"http://127.0.0.1:{self._server.server_port}/{key}"

    def queue(self, *actions):
        with self._lock:
            self.script.extend(actions)

    def wait_until_played(self):
        wait_until(lambda: not self.script, lambda: f"nobody asked for {self.script}")

    def of_kind(self, kind, since=0):
        return [request for request in self.requests[since:] if request.kind == kind]

    @property
    def last(self):
        """The latest main request."""
        return self.of_kind("main")[-1]

    def close(self):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def _next_action(self, host, request):
        self.requests.append(request)
        if request.kind == "compaction":
            # pi mistakes identical summaries for one another.
            return Say(f"<{host.summary_tag}>{SUMMARY} {len(self.requests)}</{host.summary_tag}>")
        if request.kind == "side":
            return Say("Scripted title")
        for index, action in enumerate(self.script):
            if action.when in request:
                return self.script.pop(index)
        return Say("Done.")

    def answer(self, path, headers, body):
        """Return the status and either a JSON value or an event stream; None after a `Hang`."""
        encode = next((f for end, f in wire.FORMATS.items() if path.endswith(end)), None)
        if encode is None:
            return 404, {"error": {"message": f"{path} is not scripted"}}
        host = self._hosts[path.split("/")[1]]
        request = Request(host.name, headers, json.loads(body))
        request.kind = host.classify(request)
        with self._lock:
            action = self._next_action(host, request)
        match action:
            case Hang():
                self._closing.wait()
                return None
            case HttpError(status, message):
                error = {"type": "invalid_request_error", "code": status, "message": message}
                return status, {"type": "error", "error": error}
            case Say(text):
                events = encode(text, [], action.tokens)
            case _:
                calls = action.calls if isinstance(action, Together) else [action]
                events = encode(None, [host.tool_call(call) for call in calls], action.tokens)
        if path.endswith(":generateContent"):
            return 200, next(events)
        return 200, wire.event_stream(events)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        headers = {name.lower(): value for name, value in self.headers.items()}
        if not (answer := self.server.model.answer(urlsplit(self.path).path, headers, body)):
            return
        status, content = answer
        is_stream = isinstance(content, str)
        data = (content if is_stream else json.dumps(content)).encode()
        with suppress(ConnectionError):  # An interrupted host hangs up.
            self.send_response(status)
            self.send_header(
                "Content-Type", "text/event-stream" if is_stream else "application/json"
            )
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass
