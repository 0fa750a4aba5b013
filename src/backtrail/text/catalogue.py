"""The one gettext catalogue. All text for people passes through these functions."""

import gettext
import io
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, lru_cache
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


def locale_in(environment: Mapping[bytes, bytes]) -> str:
    """The locales that a client prefers, with colons between them. link.js has the same rule."""
    names = (environment.get(name) for name in (b"LC_ALL", b"LC_MESSAGES", b"LANG"))
    locale = next(filter(None, names), b"")
    # As in gettext, "C" overrules LANGUAGE. We write only UTF-8, which a GBK terminal garbles.
    if re.search(rb"^(C|POSIX)$|\.(?!utf-?8)", locale, re.IGNORECASE):
        return ""
    return (environment.get(b"LANGUAGE") or locale).decode(errors="replace")


def languages() -> list[str]:
    """Those that there are translations for."""
    return sorted(path.stem for path in LOCALES.glob("*.po"))


@lru_cache(maxsize=16)
def translations_for(locales: str) -> gettext.NullTranslations:
    """For the first that we speak of names such as "fr:zh_CN.UTF-8", and otherwise English."""
    for language in re.findall("(?:^|:)([a-z]+)", locales):
        if language == "en":
            break
        if language in languages():
            return _load(LOCALES / f"{language}.po")
    return ENGLISH


@cache
def _load(path: Path) -> gettext.NullTranslations:
    import polib

    return gettext.GNUTranslations(io.BytesIO(polib.pofile(path, encoding="utf-8").to_binary()))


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
