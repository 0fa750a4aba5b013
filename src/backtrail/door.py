"""How an operation is declared, and the door that it is called through."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, Concatenate, NamedTuple, ParamSpec, Protocol, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

Progress = Callable[[int, int], None]
"""Takes how much is done, and how much there is to do in all."""

OPERATIONS: dict[str, Callable[..., Any]] = {}
"""What has been declared, by qualified name. A door runs nothing else."""

THE_USER = -1
"""A caller that is no process: the user, in a host's own menu."""
UNKNOWN_CALLER = -2
_caller: ContextVar[int] = ContextVar("caller", default=0)


def caller() -> int:
    """Who asked for what this thread is doing: by default, this process."""
    return _caller.get() or os.getpid()


@contextmanager
def acting_for(pid: int) -> Iterator[None]:
    token = _caller.set(pid)
    try:
        yield
    finally:
        _caller.reset(token)


class Call(NamedTuple):
    operation: str
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    caller: int = 0

    def run(self, target: object) -> Any:
        with acting_for(self.caller or UNKNOWN_CALLER):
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
        return self._send(Call(name, arguments, keywords, caller()))

    return method
