"""What the scripted model can do, in words that fit every host. One action answers one request."""

from dataclasses import dataclass, field


@dataclass(kw_only=True)
class Action:
    tokens: int = 100  # the input tokens that the reply reports
    when: str = ""  # only answer a request that contains this, such as a sub-agent's task


@dataclass
class Say(Action):
    text: str


@dataclass
class Shell(Action):
    command: str


@dataclass
class Write(Action):
    path: str
    content: str


@dataclass
class Edit(Action):
    """Replace whole lines. Some hosts edit only a file that they have read or written."""

    path: str
    old: str
    new: str


@dataclass
class Tool(Action):
    """Call a tool by the host's own name for it."""

    name: str
    args: dict = field(default_factory=dict)
    namespace: str | None = None  # Codex only


@dataclass
class Mcp(Action):
    server: str
    tool: str
    args: dict = field(default_factory=dict)


@dataclass
class Together(Action):
    """Several tool calls in one reply."""

    calls: list[Action]


@dataclass
class Hang(Action):
    """Never answer, so that the turn can be interrupted."""


@dataclass
class HttpError(Action):
    status: int = 400
    message: str = "scripted failure"
