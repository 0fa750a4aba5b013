"""The one gettext catalogue. All text for people passes through these functions."""

import gettext
from contextvars import ContextVar
from dataclasses import dataclass

_ENGLISH = gettext.NullTranslations()
# The service answers several clients at once, so the language belongs to the request.
_translations: ContextVar[gettext.NullTranslations] = ContextVar("translations", default=_ENGLISH)


@dataclass(frozen=True)
class Plural:
    """A sentence whose form depends on its `count` argument, translated when it is shown."""

    one: str
    other: str


def _(text: str) -> str:
    return _translations.get().gettext(text) if text else ""


def ngettext(one: str, other: str, count: int) -> str:
    return _translations.get().ngettext(one, other, count)


def N_(text: str) -> str:
    """Marks text for the catalogue where it is declared; `_` translates it where it is shown."""
    return text
