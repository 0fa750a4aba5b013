"""Splits PowerShell source into statements, words and nested brackets.

docs/shell.md says why neither tree-sitter grammar is used.
"""

import re
from typing import NamedTuple

from backtrail.shell.values import MAX_SOURCE

_MAX_DEPTH = 20
_VARIABLE = r"\$(?:\{[^}\n]{1,200}\}|\w+(?::\w+)?|[?$^])"
_TOKEN = re.compile(
    r"(?P<space>(?:[^\S\n]|`\r?\n)+)|(?P<open>[@$]?\(|@?\{)|(?P<close>[)}])"
    r"|(?P<sign>&&|\|\||[;\n|&,])|(?P<single>'(?:[^']|'')*+')|(?P<double>\")"
    rf"|(?P<variable>{_VARIABLE})|(?P<bare>(?:`[^\r\n]|[^\s(){{}};|&,'\"$`])++|.)"
)
_AT_WORD_START = re.compile(
    r"(?P<space>#.*|<#[\s\S]*?(?:#>|\Z))|(?P<sign>[1-6*]?>(?:>|&\d)?)"
    r"|@(?P<quote>['\"])[^\S\n]*\n(?P<here>(?:[\s\S]*?\n)??)(?:(?P=quote)@|\Z)"
)
_ASSIGNMENT = re.compile(rf"(?:\[[\w.\[\]]{{1,80}}\] ?)?({_VARIABLE})[ \t]*(\+?=)")
_IN_STRING = re.compile(rf'(?P<open>\$\()|(?P<variable>{_VARIABLE})|`[\s\S]|""|[^$`"]+|[\s\S]')
_CONTINUATION = re.compile(r"\s{0,200}(\{|\|(?!\|)|(else|elseif|catch|finally)\b)", re.IGNORECASE)
_ESCAPES = {"`n": "\n", "`r": "\r", "`t": "\t", "`0": "\ufffd", '""': '"'}


class Piece(NamedTuple):
    kind: str
    """`bare`, `text` (quoted), `variable`, `string` (of pieces), `sign`, or an opening bracket."""
    text: str = ""
    """Of a bracket, the source inside it."""
    statements: "tuple[Statement, ...]" = ()
    pieces: "tuple[Piece, ...]" = ()


Word = list[Piece]
"""Pieces with no space between them. A sign is a word of its own."""
Statement = list[Word]


def parse(source: str) -> tuple[tuple[Statement, ...], bool]:
    """The statements, and whether they hold all of the source."""
    reader = _Reader(source)
    try:
        statements = reader.statements(0)
    except _Unreadable:
        # PowerShell runs nothing of a line that it cannot parse, but the fault may be ours.
        return tuple(reader.finished), False
    return statements, True


def sign_of(word: Word) -> str:
    return word[0].text if word[0].kind == "sign" else ""


def keyword_of(word: Word) -> str:
    return word[0].text.lower() if word[0].kind == "bare" else ""


def separated_by(words: Statement, *signs: str) -> list[Statement]:
    parts: list[Statement] = [[]]
    for word in words:
        if sign_of(word) in signs:
            parts.append([])
        else:
            parts[-1].append(word)
    return parts


class _Unreadable(Exception):
    pass


class _Reader:
    def __init__(self, source: str) -> None:
        self._source = source
        self._at = 0
        self._left = MAX_SOURCE
        self.finished: list[Statement] = []

    def statements(self, depth: int) -> tuple[Statement, ...]:
        """Up to the closing bracket, or to the end."""
        source, done = self._source, self.finished if depth == 0 else []
        words: Statement = []
        is_glued = False
        while self._at < len(source):
            if not words and (assignment := _ASSIGNMENT.match(source, self._at)):
                words = [[_variable(assignment[1])], [Piece("sign", assignment[2])]]
                self._at = assignment.end()
                continue
            token = None if is_glued else _AT_WORD_START.match(source, self._at)
            token = token or _TOKEN.match(source, self._at)
            assert token
            self._at, kind, text = token.end(), token.lastgroup, token[0]
            self._left -= 1 if kind == "here" else len(text)
            if self._left < 0 or depth > _MAX_DEPTH or (kind == "close" and not depth):
                raise _Unreadable
            if kind == "close":
                return (*done, words)
            if text == "\n" and words and self._goes_on(words):
                kind = "space"
            if kind == "sign" and text in ";\n":
                done += [words] if words else []
                words = []
            elif kind == "sign":
                words.append([Piece("sign", text)])
            elif kind != "space":
                piece = self._piece(token, depth)
                if is_glued and _joins(words[-1], piece):
                    words[-1].append(piece)
                else:
                    words.append([piece])
            is_glued = kind not in ("sign", "space")
        if depth:
            raise _Unreadable
        return (*done, words)

    def _goes_on(self, words: Statement) -> bool:
        last = words[-1]
        is_open = sign_of(last) in ("|", "&&", "||", ",", "=") or last == [Piece("bare", "+")]
        return is_open or _CONTINUATION.match(self._source, self._at) is not None

    def _piece(self, token: re.Match[str], depth: int) -> Piece:
        text = token[0]
        match token.lastgroup:
            case "open":
                return self._bracket(text, depth)
            case "variable":
                return _variable(text)
            case "single":
                return Piece("text", text[1:-1].replace("''", "'"))
            case "double":
                return self._string(depth, closing='"')
            case "here":
                body = token["here"].removesuffix("\n").removesuffix("\r")
                if token["quote"] == "'" or len(body) > self._left:
                    return Piece("text", body)
                self._left -= len(body)
                return _Reader(body.replace('"', '`"'))._string(depth + 1, closing="")
        if text == "'":
            raise _Unreadable
        return Piece("bare", re.sub("`(.)", r"\1", text))

    def _bracket(self, opening: str, depth: int) -> Piece:
        start = self._at
        statements = self.statements(depth + 1)
        return Piece(opening, self._source[start : self._at - 1], statements)

    def _string(self, depth: int, closing: str) -> Piece:
        pieces = []
        while token := _IN_STRING.match(self._source, self._at):
            self._at, text = token.end(), token[0]
            self._left -= 1
            if text == closing or self._left < 0:
                break
            if token.lastgroup == "open":
                pieces.append(self._bracket(text, depth))
            elif token.lastgroup == "variable":
                pieces.append(_variable(text))
            else:
                pieces.append(Piece("text", _ESCAPES.get(text, text.removeprefix("`"))))
        if self._left < 0 or (closing and not token):
            raise _Unreadable
        return Piece("string", pieces=tuple(pieces))


def _variable(text: str) -> Piece:
    name = text[1:].strip("{}").lower()
    return Piece("variable", re.sub("^(script|global|local|using):", "", name))


def _joins(word: Word, piece: Piece) -> bool:
    """An argument that starts with a quote or a bracket ends with it, unless a member follows."""
    if piece.kind == "{" or word[0].kind == "{":
        return False
    is_closed = len(word) == 1 and word[0].kind not in ("bare", "variable")
    return not is_closed or bool(re.match(r"\.\w|\[", keyword_of([piece])))
