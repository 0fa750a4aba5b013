"""Every message has a translation that fits it. `python scripts/extract_messages.py` lists gaps."""

import re
from string import Formatter

import pytest
from languages import EXTRACTOR

from backtrail.text.catalogue import LOCALES, languages


@pytest.fixture(scope="module", params=languages())
def catalog(request):
    return EXTRACTOR["updated"](LOCALES / f"{request.param}.po")


def fields(text):
    return {tuple(field) for _, *field in Formatter().parse(text) if field[0] is not None}


def typed(text):
    """The flags, commands and answer keys in it."""
    return set(re.findall(r"--[a-z][a-z-]*|`backtrail[^`]*`|\[[A-Za-z]\]", text))


def test_every_message_is_translated(catalog):
    assert len(catalog) > 1000
    assert not EXTRACTOR["missing"](catalog)


@pytest.mark.parametrize("parts", [fields, typed])
def test_a_translation_keeps(parts, catalog):
    faults = []
    for message in (message for message in catalog if message.id):
        english = message.id[1] if message.pluralizable else message.id
        texts = message.string if message.pluralizable else [message.string]
        faults += [text for text in texts if text and parts(text) != parts(english)]
    assert not faults
