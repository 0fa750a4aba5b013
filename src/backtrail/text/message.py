"""What the core reports: a typed cause and its arguments, put into words only when shown."""

import importlib
import json
from enum import Enum
from typing import TYPE_CHECKING, Any, Self

from backtrail.text.catalogue import Plural, _, ngettext

if TYPE_CHECKING:
    from backtrail.errors import BacktrailError

Argument = str | int | float | None


class Cause(Enum):
    """A member is its wording, or its wording and a hint. Calling it makes a `Message`.

    Each module of `text.causes` has one subclass, named after it: `record.RecordCause`. The store
    keeps a member by that module's name and its own, so renaming a stored one takes a migration.
    """

    def __new__(cls, *parts: Any) -> Self:
        member = object.__new__(cls)
        member._value_ = len(cls.__members__)
        return member

    def __init__(self, wording: str | Plural, hint: str = "") -> None:
        self.wording = wording
        self.hint = hint

    def __call__(self, **arguments: Argument) -> "Message":
        return Message(self, arguments)

    @property
    def code(self) -> str:
        return f"{type(self).__module__.rpartition('.')[2]}.{self.name}"


class Message(str):
    """As a string it is the English sentence, which JSON, the API and models get."""

    cause: Cause
    arguments: dict[str, Any]

    def __new__(cls, cause: Cause, arguments: dict[str, Any]) -> Self:
        wording = cause.wording
        if isinstance(wording, Plural):
            wording = wording.one if arguments["count"] == 1 else wording.other
        message = super().__new__(cls, wording.format(**arguments))
        message.cause, message.arguments = cause, arguments
        return message

    def __reduce__(self) -> tuple[Any, ...]:
        return Message, (self.cause, self.arguments)


def translated(text: str) -> str:
    """A message in the reader's language. Any other string is the user's own, and stays."""
    if not isinstance(text, Message):
        return text
    wording = text.cause.wording
    if isinstance(wording, Plural):
        return _fill(ngettext(wording.one, wording.other, text.arguments["count"]), text)
    return _fill(_(wording), text)


def hint_for(text: str) -> str:
    """What the reader can do about a message, in their language."""
    return _fill(_(text.cause.hint), text) if isinstance(text, Message) else ""


def with_hint(text: str) -> str:
    return f"{translated(text)} {hint_for(text)}".strip()


def error_hint(error: "BacktrailError") -> str:
    if isinstance(error.hint, Message):
        return translated(error.hint)
    return hint_for(error.message) or error.hint


def error_text(error: "BacktrailError") -> str:
    """As `str(error)`, but in the reader's language."""
    return f"{translated(error.message)} {error_hint(error)}".strip()


def _fill(wording: str, message: Message) -> str:
    return wording.format(**{name: translated(value) for name, value in message.arguments.items()})


def pack_message(text: str) -> bytes:
    """For the store: JSON of `[code, arguments]`, or of the string if it has no cause."""
    return json.dumps(_as_json(text)).encode()


def unpack_message(data: bytes) -> str:
    text: str = _from_json(json.loads(data))
    return text


def _as_json(value: Argument) -> Any:
    if not isinstance(value, Message):
        return value
    return [value.cause.code, {name: _as_json(inner) for name, inner in value.arguments.items()}]


def _from_json(value: Any) -> Any:
    if not isinstance(value, list):
        return value
    code, arguments = value
    module, _dot, name = code.partition(".")
    causes = getattr(importlib.import_module(f"backtrail.text.causes.{module}"), _class_in(module))
    return causes[name](**{key: _from_json(inner) for key, inner in arguments.items()})


def _class_in(module: str) -> str:
    return f"{module.title().replace('_', '')}Cause"


def in_english(value: object) -> str:
    """The `enc_hook` that msgspec needs for a `Message`, since it refuses subclasses of `str`."""
    if not isinstance(value, Message):
        raise NotImplementedError(type(value))
    return str(value)
