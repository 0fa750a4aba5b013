"""Small windows over a screen. In each, Esc leaves without doing anything."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, TypeVar

from rich.segment import Segment
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widget import Widget

from backtrail.text.catalogue import N_, _
from backtrail.text.display import plain
from backtrail.ui.tui.lines import Key, Layout, Segments, key_hints, wrapped
from backtrail.ui.tui.palette import BOLD, KEY
from backtrail.ui.tui.widgets import Bar, Pager, ShortList

if TYPE_CHECKING:
    from textual.widgets import Input

T = TypeVar("T")

_HELP = {
    N_("Go back (each shows a preview first)"): [
        ("r", N_("Roll back this turn and its session's later turns")),
        ("o", N_("Roll back only this turn")),
        ("v", N_("Review this session's work, and undo it hunk by hunk")),
        ("space t", N_("Tick files, and roll back only those")),
        ("s b", N_("Restore the state after, or before, this row")),
        ("space b", N_("Bring back a file that this row deleted")),
        ("u", N_("Redo: take back the latest rollback or restore")),
    ],
    N_("Look"): [
        ("enter", N_("Open a turn into its steps")),
        ("1 2 3 4", N_("Its changes; before it or after it against now; its note")),
        ("/ f", N_("Search prompts and paths; show one session")),
        ("tab z", N_("Next pane; fill the screen with this pane")),
        ("esc", N_("Clear the ticks, then the search, then the session")),
        ("m w c q", N_("Memory; workspaces; settings; quit")),
    ],
    N_("Marks"): [
        ("● ○ ◆", N_("A turn; changes made outside the agent; a save")),
        ("!", N_("Something was not covered, or git moved: see view 4")),
    ],
}


class Dialog(ModalScreen[T | None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss")]

    def __init__(self, title: str, keys: Sequence[Key], *body: Widget) -> None:
        super().__init__()
        self._window = Vertical(*body, Bar(lambda width: key_hints(keys, width)), id="dialog")
        self._window.border_title = Content(plain(title))

    def compose(self) -> ComposeResult:
        yield self._window


class MessageDialog(Dialog[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter,q,question_mark", "dismiss")]

    def __init__(self, title: str, lay_out: Layout) -> None:
        super().__init__(title, [("esc", N_("close"))], Pager(lay_out=lay_out))


class HelpDialog(MessageDialog):
    def __init__(self) -> None:
        lines: list[Segments] = []
        for heading, keys in _HELP.items():
            lines.append([Segment(f" {_(heading)}", BOLD)])
            lines += ([Segment(f"   {key:<9}", KEY), Segment(_(text))] for key, text in keys)
        super().__init__(_("Keys"), lambda _width: lines)


class ConfirmDialog(Dialog[bool]):
    """Only `y` agrees; Enter does not."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "dismiss(True)"),
        Binding("n,q", "dismiss"),
    ]

    def __init__(self, title: str, question: str, action: str) -> None:
        words = Pager(lay_out=lambda width: [*wrapped(question, width), []])
        super().__init__(title, [("y", action), ("esc", N_("cancel"))], words)


class ChoiceDialog(Dialog[int]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "pick"), Binding("q", "dismiss")]

    def __init__(self, title: str, rows: Sequence[Segments]) -> None:
        self._list, self._count = ShortList(lambda index, _width: rows[index]), len(rows)
        super().__init__(title, [("enter", N_("choose")), ("esc", N_("cancel"))], self._list)

    def on_mount(self) -> None:
        self._list.set_rows(self._count)

    def action_pick(self) -> None:
        self.dismiss(self._list.cursor)


class InputDialog(Dialog[str]):
    AUTO_FOCUS = "Input"

    def __init__(self, title: str, question: str, value: str) -> None:
        from textual.widgets import Input

        words = Pager(lay_out=lambda width: wrapped(question, width))
        box = Input(plain(value), compact=True)
        super().__init__(title, [("enter", N_("save")), ("esc", N_("cancel"))], words, box)

    def on_input_submitted(self, event: "Input.Submitted") -> None:
        self.dismiss(event.value)
