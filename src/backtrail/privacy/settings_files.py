"""Reads the names and values out of a settings file, whatever its format."""

import codecs
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

Assignment = tuple[str, str]
"""A name and its value. A line that assigns nothing has an empty name."""

_LINE = re.compile(
    r"""^[ \t]*+(?P<comment>(?:[#;]++|//[ ])[ \t]*+)?
    (?:(?:export|set|declare[ ]-x|readonly|const|let|var|-)[ \t]++)?
    (?:["']?(?P<name>[\w./:@$-]{1,200}?)["']?[ \t]*+(?:=>|:=|=|:(?=[\s"']))[ \t]*+
       (?:(?P<quote>"{3}|'{3}|["'`])(?P<quoted>(?:\\.|(?!(?P=quote))[^\\])*+)(?P=quote)
          [ \t,;)]*+(?:(?:\#|//)[^\n]*+)?$
         |(?P<bare>(?:[^\n]*\\\n)*+[^\n]*+))
      |(?P<line>[^\n]++))""",
    re.VERBOSE | re.MULTILINE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_ESCAPED = {"n": "\n", "r": "\n", "t": "\t"}
_COMMENT = re.compile(r"[ \t][#;]")
_MAX_YAML_DEPTH = 64


def text_of(data: bytes) -> str:
    """Empty for a binary file. PowerShell's `>` writes UTF-16."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-16", "replace")
    else:
        text = data.decode("utf-8-sig", "surrogateescape")
    return "" if "\0" in text else text.replace("\r\n", "\n").replace("\r", "\n")


def settings_in(name: bytes, text: str) -> list[Assignment]:
    """A file that its own format's parser refuses is read line by line."""
    with suppress(ValueError, RecursionError):
        if text.lstrip().startswith(("{", "[")) and not name.endswith(b".toml"):
            return list(_leaves("value", json.loads(text)))
        if name.endswith(b".toml"):
            import tomllib

            return list(_leaves("value", tomllib.loads(text)))
        if name.endswith((b".yaml", b".yml")):
            return list(_yaml_scalars(text))
    return list(_lines(text))


def _leaves(name: str, value: Any) -> Iterator[Assignment]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(key or name, inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _leaves(name, inner)
    else:
        yield name, str(value)


def _yaml_scalars(text: str) -> Iterator[Assignment]:
    """From the parser's events, since loading would expand aliases and refuse unknown tags."""
    import yaml

    name, expects_name = "", False
    in_mapping = [False]
    try:
        for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            if isinstance(event, yaml.ScalarEvent) and expects_name:
                name, expects_name = event.value, False
                continue
            if isinstance(event, yaml.ScalarEvent):
                yield name, event.value
                if "=" in event.value:  # Compose lists variables as `- NAME=value`.
                    yield from filter(all, _lines(event.value))
            elif isinstance(event, yaml.CollectionStartEvent):
                in_mapping.append(isinstance(event, yaml.MappingStartEvent))
                if len(in_mapping) > _MAX_YAML_DEPTH:
                    raise ValueError
            elif isinstance(event, yaml.CollectionEndEvent):
                in_mapping.pop()
            expects_name = in_mapping[-1]
    except yaml.YAMLError as error:
        raise ValueError from error


def _lines(text: str) -> Iterator[Assignment]:
    for found in _LINE.finditer(text):
        name, quoted, bare = found["name"], found["quoted"], found["bare"]
        if quoted is not None:
            # Programs differ on what a backslash means, so both readings count.
            yield name, quoted
            yield name, _ESCAPE.sub(lambda m: _ESCAPED.get(m[1], m[1]), quoted)
        elif name and bare.strip("= \t"):
            yield name, _COMMENT.split(bare, 1)[0].replace("\\\n", "\n").strip(" \t\"'")
        elif found["comment"]:
            continue
        elif not name:
            yield "", found["line"].strip()
        elif len(name) >= 16 and not name.isupper() and found[0].endswith("="):
            yield "", found[0].strip()  # Base64, with its padding.
