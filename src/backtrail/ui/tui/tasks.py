"""Work that must not block the screen, and what to do when it fails."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, Literal, ParamSpec, cast

from textual import work
from textual.dom import DOMNode

from backtrail.errors import BacktrailError, explained
from backtrail.text.display import plain
from backtrail.text.message import error_text

P = ParamSpec("P")


@contextmanager
def reporting(node: DOMNode) -> Iterator[None]:
    """A failure inside is shown to the user, and goes no further."""
    try:
        with explained():
            yield
    except BacktrailError as error:
        tell(node, error_text(error), failed=True)


def background(group: str) -> Callable[[Callable[P, Awaitable[None]]], Callable[P, Any]]:
    """A widget's method that a call only starts. It replaces earlier work in the same group."""

    def decorate(method: Callable[P, Awaitable[None]]) -> Callable[P, Any]:
        @wraps(method)
        async def run(*arguments: P.args, **keywords: P.kwargs) -> None:
            with reporting(cast(DOMNode, arguments[0])):
                await method(*arguments, **keywords)

        return work(group=group, exclusive=True, description=group)(run)

    return decorate


def tell(node: DOMNode, text: str, failed: bool = False) -> None:
    node.app.clear_notifications()
    severity: Literal["error", "information"] = "error" if failed else "information"
    node.app.notify(plain(text, keep="\n"), severity=severity, markup=False, timeout=6)
