"""Chooses which of a private file's values are secret. docs/privacy.md gives the rules."""

import re
from collections.abc import Iterator
from itertools import islice
from urllib.parse import unquote

from backtrail.privacy.masker import Secret
from backtrail.privacy.names import Secrecy
from backtrail.privacy.redaction import looks_random, secret_spans
from backtrail.privacy.settings_files import settings_in, text_of

_MAX_VALUES = 2_000
_HANDWRITTEN_SETTINGS = 300
"""A file with more, such as Terraform's state, is mostly names that the source has too."""
_LABELLED_BYTES = 64 << 10

_NAME_WORD = re.compile(r"[A-Z]?[a-z]++|[A-Z]++(?![a-z])|[A-Z]|[^\x00-\x7f]++")
_SECRET_WORD = (
    r"(?:pass(?:word|wd|phrase|code)s?|secrets?|token|credentials?|(?:api|access|private) ?key"
    r"|\b(?:pass|pwd|pw|pin|salt)|密码|密钥|口令)\b"
)
_SECRET_LABEL = re.compile(_SECRET_WORD)
_SECRET_ITSELF = re.compile(rf"(?:{_SECRET_WORD}|\bkey)$")
_WEAK_LABEL = re.compile(r"\b(?:auth|key)$|webhook")
"""Names a secret in a file that is there to hold them, and many other things elsewhere."""
_ABOUT_A_SECRET = re.compile(
    r"\b(?:url|uri|path|file|dir|name|type|header|algorithm|method|mode|endpoint|provider|driver"
    r"|format|prefix|host|enabled|required)$"
)
_PLAIN_LABEL = re.compile(
    r"""(?:\b(?:env|dir|id|app|db|tz|os|lang|log|tag|ttl|home|term|from|to|org|port|mode|zone|file)
    | host|name|user|level|url|uri|path|folder|region|type|version|environment|stage|driver|editor
    | connection|provider|engine|adapter|backend|database|schema|project|locale|language|format
    | timeout|domain|origin|endpoint|model|branch|theme|title|description|channel|queue|prefix|shell
    | scheme|protocol|encoding|charset|algorithm|method|module|image|platform|target|debug|enabled
    | mailer|store|disk|bucket|scope|option|flag|expiry|header|server|service|kind|allow|deny
    | command|matcher|email|address|namespace|profile|output|color|timezone|strategy|browser)s?$""",
    re.VERBOSE,
)
_ORDINARY_WORDS = """
    true false none null yes no on off enabled disabled default auto always never required optional
    localhost local development develop dev production prod staging test testing debug info warn
    warning error verbose trace admin administrator root user username guest public private secret
    password pass token key postgres postgresql mysql mariadb sqlite redis mongo mongodb rabbitmq
    minio minioadmin docker memory console database master main latest example sample dummy
    unknown undefined string value normal standard strict simple system server client
"""
_ORDINARY = frozenset(_ORDINARY_WORDS.split())
_SWITCHES = frozenset({"true", "false", "yes", "no", "on", "off", "none", "null"})
_PLACEHOLDER = re.compile(
    r"\$\{.*\}|\$\(.*\)|\$[A-Z_]+|<.*>|\{\{.*\}\}|\[.*\]|(.)\1*|\W{0,5}"
    r"|(?i:(?:your|change|replace|fill)[-_][a-z_-]*|changeme|todo|placeholder)"
)
_NUMBER = re.compile(r"v?[\d.,:_-]+[a-zA-Z]{0,2}")
_LOCATION = re.compile(r"[a-z][\w+]*://.*|(?:~|\.{0,2}|\$\w+)/[\w./-]*|[A-Z]:\\.*")
_URL_PASSWORD = re.compile(r"://[^\s/:@]{0,256}+:([^\s]{1,256})@")
_WORD = re.compile(r"[\w+/-]{16,}+", re.ASCII)
_HEX = re.compile(r"(?<![0-9a-f])[0-9a-f-]{24,}+")
_SPOKEN = re.compile(r"(?i)\b(?:password|passphrase|secret|token)(?: is)?[ \t]++(\S++)")
_PUBLIC_PEM = re.compile(r"-----BEGIN (?:CERTIFICATE|PUBLIC KEY)-----[^-]*+|-----[A-Z0-9 ]++-----")


def secrets_in(path: bytes, data: bytes, secrecy: Secrecy) -> frozenset[Secret]:
    text = _PUBLIC_PEM.sub("", text_of(data))
    return frozenset(islice(_secrets(path, text, secrecy is Secrecy.ALL), _MAX_VALUES))


def _secrets(path: bytes, text: str, holds_secrets: bool) -> Iterator[Secret]:
    settings = list(dict.fromkeys(settings_in(path.lower(), text)))
    is_handwritten = holds_secrets and len(settings) <= _HANDWRITTEN_SETTINGS
    others = []
    for name, value in settings:
        label = " ".join(_NAME_WORD.findall(name)).lower()
        is_secret = _SECRET_LABEL.search(label) and not _ABOUT_A_SECRET.search(label)
        if (is_secret and "(" not in value) or (
            holds_secrets and (is_secret or _WEAK_LABEL.search(label))
        ):
            # `TOKEN_LIMIT=100000` is a setting, and `PIN=100000` is not.
            if _SECRET_ITSELF.search(label) or not _NUMBER.fullmatch(value):
                yield from _labelled(name, value)
        else:
            others.append((name, value, bool(_PLAIN_LABEL.search(label))))
    for start, end in secret_spans(text[:_LABELLED_BYTES]):
        yield from _distinctive(text[start:end], 6)
    for password in _URL_PASSWORD.findall(text):
        yield from _distinctive(password, 4)
        yield from _distinctive(unquote(password), 4)
    for name, value, is_plain in others:
        if holds_secrets:
            tokens = [*filter(looks_random, _WORD.findall(value)), *_HEX.findall(value)]
            for token in tokens:
                yield from _distinctive(token, 16)
        if not name and (is_handwritten or len(settings) == 1):
            yield from _bare_line(path, value, holds_secrets)
        elif is_handwritten and not is_plain and not _is_number_or_location(value):
            yield from _distinctive(value, 6)


def _labelled(name: str, value: str) -> Iterator[Secret]:
    """A secret that is also an ordinary word or number is masked only beside its name."""
    if _LOCATION.fullmatch(value) and "webhook" not in name.lower() and not looks_random(value):
        return
    found = list(_distinctive(value, 6 if _NUMBER.fullmatch(value) else 4))
    yield from found
    is_stand_in = value.lower() in _SWITCHES or (len(value) != 1 and _PLACEHOLDER.fullmatch(value))
    if not (found or is_stand_in or "\n" in value):
        yield from (Secret(value, name[-200:] + sign) for sign in ("=", '="', "='", ": ", " = "))


def _bare_line(path: bytes, line: str, holds_secrets: bool) -> Iterator[Secret]:
    """A token alone, a passphrase, or a line of `.netrc` or `.pgpass`."""
    for spoken in _SPOKEN.findall(line):
        yield from _distinctive(spoken.strip("\"'."), 6)
    if path.endswith(b"rc") and " " in line:  # A shell command, or a host in `.netrc`.
        return
    if holds_secrets and line.isdigit():
        yield from _distinctive(line, 6)
    elif not _is_number_or_location(line):
        yield from _distinctive(line, 12 if " " in line else 5 if holds_secrets else 7)
        if holds_secrets and ":" in line and " " not in line:
            yield from _distinctive(line.rpartition(":")[2], 6)


def _is_number_or_location(value: str) -> bool:
    return bool(_NUMBER.fullmatch(value) or _LOCATION.fullmatch(value))


def _distinctive(value: str, shortest: int) -> Iterator[Secret]:
    """Line by line, so that indenting or joining the lines does not hide them."""
    for line in map(str.strip, value.split("\n")):
        is_ordinary = line.lower() in _ORDINARY or _PLACEHOLDER.fullmatch(line)
        if len(line) >= shortest and not is_ordinary:
            yield Secret(line)
