"""A made-up language, in which any English that is left shows."""

import re
import runpy
from functools import cache
from pathlib import Path

from babel.messages import Catalog
from babel.messages.pofile import write_po

from backtrail.text import catalogue

EXTRACTOR = runpy.run_path(Path(__file__).parents[1] / "scripts/extract_messages.py")
_template = cache(EXTRACTOR["template"])
LOCALE = "de_DE.UTF-8"


@cache
def extracted():
    ids = [message.id for message in _template() if message.id]
    return {form for id in ids for form in ([id] if isinstance(id, str) else id)}


def _widened(text):
    """A letter outside a field becomes its wide form."""

    def widen(found):
        return found[0] if len(found[0]) > 1 else chr(ord(found[0]) + 0xFEE0)

    return re.sub(r"\{.*?\}|%\w|[A-Za-z]", widen, text)


def install_language(folder, monkeypatch):
    """Translates the template, as a translator would, for the locale `LOCALE`."""
    translated = Catalog(locale="de")
    for id in (message.id for message in _template() if message.id):
        translated.add(id, _widened(id) if isinstance(id, str) else tuple(map(_widened, id)))
    folder.mkdir()
    with open(folder / "de.po", "wb") as file:
        write_po(file, translated)
    monkeypatch.setattr(catalogue, "LOCALES", folder)
    catalogue.translations_for.cache_clear()


def english_in(text):
    """Its words, apart from paths, flags and the names of commands."""
    assert re.search("[ａ-ｚ]", text), text
    return set(re.findall("[a-z]{3,}", re.sub(r"/\S+|--?[a-z-]+|backtrail \w*", "", text)))
