"""The one gettext catalogue. All text for people passes through these functions."""

import gettext
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

LOCALES = Path(__file__).parent / "locales"
ENGLISH = gettext.NullTranslations()
# The service answers several clients at once, so the language belongs to the request.
_translations: ContextVar[gettext.NullTranslations] = ContextVar("translations", default=ENGLISH)


@dataclass(frozen=True)
class Plural:
    """A sentence whose form depends on its `count` argument, translated when it is shown."""

    one: str
    other: str


def _(text: str) -> str:
    return _translations.get().gettext(text) if text else ""


def ngettext(one: str, other: str, count: int) -> str:
    return _translations.get().ngettext(one, other, count)


def counted(one: str, other: str, count: int, /, **fields: object) -> str:
    """The form for `count`, with that and the other fields filled in."""
    return ngettext(one, other, count).format(count=count, **fields)


@lru_cache(maxsize=16)
def translations_for(locale: str) -> gettext.NullTranslations:
    """For a name such as "zh_CN.UTF-8". English, unless `LOCALES` has that language."""
    return gettext.translation("backtrail", LOCALES, [locale or "C"], fallback=True)


@contextmanager
def using(translations: gettext.NullTranslations) -> Iterator[None]:
    """Sets the language of this thread or task. Text for models is made under `ENGLISH`."""
    token = _translations.set(translations)
    try:
        yield
    finally:
        _translations.reset(token)


def N_(text: str) -> str:
    """Marks text for the catalogue where it is declared; `_` translates it where it is shown."""
    return text
