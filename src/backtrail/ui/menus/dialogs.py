"""Puts a question to the user: by a dialog, by the command's next argument, or as text."""

from collections.abc import Sequence

from backtrail.api import Workspace
from backtrail.errors import RefusedError, UsageError
from backtrail.hosts.conversation import Conversation
from backtrail.hosts.plugins.menus import Caller, Flow
from backtrail.hosts.plugins.protocol import Choice, Command, Line, MenuPage, Notification, Response
from backtrail.text.catalogue import _
from backtrail.text.display import listed, one_line

_CANCEL = "cancel"


def cancel() -> Choice:
    return Choice(_CANCEL, _("Cancel"))


class UnaskedError(Exception):
    """There are neither dialogs nor arguments left. `text` is the dialog, as commands to type."""

    def __init__(self, text: str) -> None:
        self.text = text


class TypedMenu:
    """One use of a command, from its first question to its outcome, in a host with no dialogs."""

    def __init__(self, workspace: Workspace, name: str, line: str) -> None:
        self.workspace = workspace
        self.name = name
        """As it is typed, such as `/rollback`."""
        self._line = line
        self.words = line.split()
        """The arguments that no dialog has taken yet."""
        self.chosen: list[str] = []

    def choose(
        self, title: str, choices: Sequence[Choice], body: Sequence[Line] = ()
    ) -> Flow[str | None]:
        """The chosen word. None is Esc or Cancel."""
        if self.words:
            word = self.take_word()
            if all(choice.word != word for choice in choices):
                known = listed(choice.word for choice in choices[:12])
                raise UsageError(
                    _("“{word}” is no choice here.").format(word=one_line(word, 40)),
                    _("Use one of: {words}.").format(words=known),
                )
        else:
            page = MenuPage(title, list(body), list(choices))
            index = (yield page) if self.can_ask else None
            # A host may find out only by trying that it has no dialogs.
            if not self.can_ask:
                raise UnaskedError(self._as_text(title, choices, body))
            if index is None or not 0 <= index < len(choices):
                return None
            word = choices[index].word
        return None if word == _CANCEL else word

    def confirm(self, title: str, label: str, *body: str) -> Flow[bool]:
        lines = [Line(text, "text") for text in body]
        return bool((yield from self.choose(title, [cancel(), Choice("yes", label)], lines)))

    def take_word(self) -> str:
        self.chosen.append(self.words.pop(0))
        return self.chosen[-1].lower()

    def take_rest(self) -> str:
        """The arguments that are left, as one text, spaced as they were typed."""
        taken = len(self._line.split()) - len(self.words)
        rest, self.words = self._line.split(maxsplit=taken)[taken:], []
        return "".join(rest).strip()

    @property
    def can_ask(self) -> bool:
        return False

    def take_number(self) -> int | None:
        """An id given as an argument need not be among those listed."""
        word = self.words[0] if self.words else ""
        is_id = word.isascii() and word.isdigit() and len(word) < 16
        return int(self.take_word()) if is_id else None

    def _as_text(self, title: str, choices: Sequence[Choice], body: Sequence[Line]) -> str:
        start = " ".join([self.name, *self.chosen])
        offered = [choice for choice in choices if choice.word != _CANCEL]
        width = max((len(choice.word) for choice in offered), default=0)
        commands = [
            f"{start} {choice.word:<{width}}  {choice.label.removeprefix(f'{choice.word}  ')}"
            + (f" ({choice.detail})" if choice.detail else "")
            for choice in offered
        ]
        return "\n".join([title, *(line.text for line in body), "", *commands])


class Menu(TypedMenu):
    """In a plugin, whose host may have dialogs."""

    def __init__(self, caller: Caller, command: Command | None = None) -> None:
        self._caller, self.host, self.session = caller, caller.host, caller.session
        self.command = command or Command(name="")
        super().__init__(caller.workspace, f"/{self.command.name}", self.command.line)
        self.conversation = Conversation(self.workspace, self.session)

    @property
    def can_ask(self) -> bool:
        return self._caller.can_ask

    def require_idle(self) -> None:
        if self._caller.busy:
            raise RefusedError(
                _("The agent is still working."), _("Stop it first, or let it finish.")
            )


def reply(*sentences: str) -> Response:
    return Response(notices=[Notification(" ".join(filter(None, sentences)), "info")])
