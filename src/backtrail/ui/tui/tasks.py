"""Work that must not block the screen, and what to do when it fails."""

from collections.abc import Awaitable, Callable
from typing import Any, Literal, cast

from textual.dom import DOMNode

from backtrail.errors import BacktrailError, explained
from backtrail.text.display import plain
from backtrail.text.message import error_text


def start(node: DOMNode, group: str, work: Callable[[], Awaitable[None]]) -> None:
    """It replaces the node's earlier work in the same group."""

    async def reporting() -> None:
        try:
            with explained():
                await work()
        except BacktrailError as error:
            tell(node, error_text(error), failed=True)

    # Not called here: work that is replaced before it starts would never be awaited.
    node.run_worker(cast(Any, reporting), group=group, exclusive=True)


def tell(node: DOMNode, text: str, failed: bool = False) -> None:
    node.app.clear_notifications()
    severity: Literal["error", "information"] = "error" if failed else "information"
    node.app.notify(plain(text, keep="\n"), severity=severity, markup=False, timeout=6)
