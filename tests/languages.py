"""A made-up language, in which any English that is left shows."""

import gettext
import re
import runpy
from functools import cache
from pathlib import Path

EXTRACTOR = runpy.run_path(Path(__file__).parents[1] / "scripts/extract_messages.py")


@cache
def extracted():
    ids = [message.id for message in EXTRACTOR["template"]() if message.id]
    return {form for id in ids for form in ([id] if isinstance(id, str) else id)}


class FullWidth(gettext.NullTranslations):
    """In each message of the template, a letter outside a field becomes its wide form."""

    def gettext(self, text):
        def widen(found):
            return found[0] if len(found[0]) > 1 else chr(ord(found[0]) + 0xFEE0)

        return re.sub(r"\{.*?\}|%\w|[A-Za-z]", widen, text) if text in extracted() else text

    def ngettext(self, one, other, count):
        return self.gettext(one if count == 1 else other)


def english_in(text):
    """Its words, apart from paths, flags and the names of commands."""
    assert re.search("[ａ-ｚ]", text), text
    return set(re.findall("[a-z]{3,}", re.sub(r"/\S+|--?[a-z-]+|backtrail \w*", "", text)))
