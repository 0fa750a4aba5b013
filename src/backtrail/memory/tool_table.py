"""Describes a model's tools and checks their calls. A tool is a struct of its arguments."""

from collections.abc import Callable, Container, Mapping
from typing import Any, Generic, TypeVar

import msgspec

from backtrail.errors import BacktrailError
from backtrail.memory.model import ToolResult, ToolSpec
from backtrail.text.display import plain

C = TypeVar("C", bound=msgspec.Struct)


def _describe(name: str, call: type[msgspec.Struct], read_only: bool) -> ToolSpec:
    """Some providers refuse a schema that has references, defaults or a field without a type."""
    schema = msgspec.json.schema(call)["$defs"][call.__name__]
    description = " ".join(schema.pop("description").split())
    del schema["title"]
    for field in schema["properties"].values():
        field.pop("default", None)
        field.setdefault("type", "string")
    return ToolSpec(name, description, schema, read_only)


def _refusal(text: str) -> ToolResult:
    return ToolResult(plain(text, keep="\n"), is_error=True)


class ToolTable(Generic[C]):
    def __init__(self, calls: Mapping[str, type[C]], writing: Container[type[C]]) -> None:
        self._calls = calls
        self.tools = [_describe(name, call, call not in writing) for name, call in calls.items()]

    def run(
        self, name: str, arguments: Mapping[str, Any], carry_out: Callable[[C], str]
    ) -> ToolResult:
        """What the model got wrong comes back as a result that it can act on."""
        if name not in self._calls:
            return _refusal(f"There is no such tool. These exist: {', '.join(self._calls)}.")
        try:
            if isinstance(arguments, Mapping):  # Models send null for what they mean to leave out.
                arguments = {key: value for key, value in arguments.items() if value is not None}
            call = msgspec.convert(arguments, self._calls[name], strict=False)
            return ToolResult(carry_out(call))
        except (msgspec.ValidationError, UnicodeError) as error:
            return _refusal(f"Wrong arguments for {name}: {error}.")
        except BacktrailError as error:
            return _refusal(str(error))
