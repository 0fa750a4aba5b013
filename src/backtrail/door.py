"""How an operation is declared, and the door that it is called through."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, NamedTuple, ParamSpec, Protocol, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

Progress = Callable[[int, int], None]

OPERATIONS: dict[str, Callable[..., Any]] = {}
"""What has been declared, by qualified name. A door runs nothing else."""


class Call(NamedTuple):
    operation: str
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]

    def run(self, target: object) -> Any:
        return OPERATIONS[self.operation](target, *self.arguments, **self.keywords)


class Door(Protocol):
    """The engine, or a connection to it."""

    def call(self, call: Call, progress: Progress | None = None) -> Any: ...

    def close(self) -> None: ...


class Operations:
    """A group of operations, as its callers see it."""

    def __init__(self, send: Callable[[Call], Any]) -> None:
        self._send = send


def operation(function: Callable[Concatenate[Any, P], R]) -> Callable[Concatenate[Any, P], R]:
    """A method with the signature and documentation of `function`, which runs behind the door."""
    name = function.__qualname__
    assert name not in OPERATIONS, name
    OPERATIONS[name] = function

    @wraps(function)
    def method(self: Operations, /, *arguments: P.args, **keywords: P.kwargs) -> Any:
        return self._send(Call(name, arguments, keywords))

    return method
