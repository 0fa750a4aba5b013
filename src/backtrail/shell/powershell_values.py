"""Turns PowerShell's words and expressions into values.

A value is a list of texts, in which a file stands as its path. False is the empty text.
"""

import re
from abc import ABC, abstractmethod
from functools import partial
from itertools import pairwise

from backtrail.shell import cmdlets
from backtrail.shell.cmdlets import GivenArgument
from backtrail.shell.commands import CommandResult, Commands
from backtrail.shell.globs import expand_braces
from backtrail.shell.path_forms import windows_path
from backtrail.shell.powershell_syntax import (
    Piece,
    Statement,
    Word,
    keyword_of,
    separated_by,
    sign_of,
)
from backtrail.shell.values import (
    MAX_MATCHES,
    SPLIT,
    UNKNOWN,
    is_sure,
    plain,
)

_MAX_MENTIONED = 200
_PARAMETER = re.compile(r"[-\u2013\u2014]([A-Za-z]\w*)(:?)(.*)", re.DOTALL)
_STATIC = re.compile(r"\[(?:system\.)?([\w.]+)\]::(\w+)")
_CAST = re.compile(r"\[[\w.\[\]]+\]")
_AUTOMATIC = re.compile(r"ps\w+|is\w+|\W|_|args|input|profile|pid|host|error|matches|my\w+|last\w+")
_SPECIAL_FOLDERS = {"userprofile": "", "desktop": "/Desktop", "mydocuments": "/Documents"}
_LONG_TEXT = 300


class Expressions(ABC):
    """Its variables are kept among those of `Commands`, under their names with the `$`."""

    def __init__(self, commands: Commands) -> None:
        self._commands = commands
        self._found = commands.found
        self._mentioned: dict[tuple[str, str], None] = {}
        """The values so far, each with the folder of then."""

    @abstractmethod
    def _statements(self, statements: tuple[Statement, ...]) -> CommandResult: ...

    @abstractmethod
    def _block(self, block: Piece) -> CommandResult: ...

    def _arguments(self, words: Statement) -> list[GivenArgument]:
        arguments: list[GivenArgument] = []
        for before, word in pairwise([[Piece("sign")], *words]):
            parameter = _PARAMETER.fullmatch(word[0].text) if word[0].kind == "bare" else None
            if sign_of(word):
                continue
            if sign_of(before) == "," and arguments:
                arguments[-1] = arguments[-1][0], (arguments[-1][1] or []) + self._word(word)
            elif parameter and parameter[2]:
                rest = [Piece("bare", parameter[3])] if parameter[3] else []
                value = self._word(rest + word[1:]) if rest or word[1:] else None
                arguments.append((parameter[1].lower(), value))
            elif parameter and not parameter[3] and len(word) == 1:
                arguments.append((parameter[1].lower(), None))
            else:
                is_splat = re.fullmatch(r"@\w+", keyword_of(word))
                arguments.append(("", [UNKNOWN] if is_splat else self._word(word)))
        return arguments

    def _expression(self, words: Statement) -> list[str]:
        """Lists, sums and negation. Any other operator gives an unknown value."""
        operands = [word for word in (words[0][1:], *words[1:]) if word]
        if keyword_of(words[0]) in ("-not", "!") and len(operands) == 1:
            holds = truth(self._word(operands[0]))
            return [UNKNOWN if holds is None else "" if holds else "True"]
        values: list[str] = []
        for item in separated_by(words, ","):
            terms: list[Statement] = [[[]]]
            for word in item:
                for piece in word:
                    if piece == Piece("bare", "+"):
                        terms.append([[]])
                    elif not (piece.kind == "bare" and _CAST.fullmatch(piece.text)):
                        terms[-1][-1].append(piece)
                terms[-1].append([])
            total: list[str] = []
            for term in terms:
                parts = [self._word(word) for word in term if word]
                total = self._add(total, parts[0] if len(parts) == 1 else [UNKNOWN])
            values += total
        if any(keyword_of(word) == "=" for word in words):
            self._forget_variables(" $".join(["", *(word[0].text for word in words)]))
        return values

    def _add(self, left: list[str], right: list[str], is_list: bool = False) -> list[str]:
        """Text is joined, and a list grows."""
        if len(left) == 1 and left[0].isdecimal():
            return [UNKNOWN]
        total = [left[0] + " ".join(right)] if len(left) == 1 and not is_list else left + right
        self._found.budget.characters -= sum(map(len, total)) + len(total)
        return total if self._found.budget.characters > 0 else [UNKNOWN]

    def _word(self, word: Word) -> list[str]:
        first, *rest = word
        if (static := _STATIC.fullmatch(keyword_of(word))) and rest:
            values, rest = self._static(static[1], static[2], self._piece(rest[0])), rest[1:]
        else:
            values = self._piece(first)
        is_object = first.kind != "bare" or static
        while rest and is_object and (members := re.match(r"(\.\w+|\[.*)+", keyword_of(rest))):
            tail, rest = rest[0].text[members.end() :], rest[1:]
            *names, last = members[0].removeprefix(".").split(".")
            for name in names:
                values = [cmdlets.member(value, name) for value in values]
            if rest and rest[0].kind == "(" and not tail:
                values, rest = self._method(last, values, self._piece(rest[0])), rest[1:]
            else:
                values = [cmdlets.member(value, last) for value in values]
                rest = [Piece("text", tail), *rest] if tail else rest
        values = self._joined(values, rest) if rest else values
        if len(values) == 1 and len(self._mentioned) < _MAX_MENTIONED:
            self._mentioned[values[0], self._commands.scope.cwd] = None
        return values

    def _joined(self, values: list[str], pieces: list[Piece] | tuple[Piece, ...]) -> list[str]:
        text = "".join([" ".join(values), *(" ".join(self._piece(piece)) for piece in pieces)])
        return self._add([], [text]) if len(text) > _LONG_TEXT else [text]

    def _static(self, type: str, method: str, arguments: list[str]) -> list[str]:
        if type == "io.path" and method == "combine":
            return ["/".join(arguments)]
        if type == "io.path" and method == "getfullpath":
            return arguments[:1]
        if type == "environment" and method == "getfolderpath":
            folder = _SPECIAL_FOLDERS.get("".join(arguments).lower())
            return [UNKNOWN if folder is None else self._found.home + folder]
        is_about_files = type.endswith(("io.file", "io.directory", "filesystem"))
        return self._method(method, arguments[:1], arguments[1:]) if is_about_files else [UNKNOWN]

    def _method(self, name: str, subjects: list[str], arguments: list[str]) -> list[str]:
        cwd = self._commands.scope.cwd
        if program := cmdlets.METHODS.get(name):
            others = arguments[:1] if program[0] in ("mv", "cp") else []
            for subject in subjects:
                self._commands.start(
                    [*program, *(windows_path(w, cwd) for w in (subject, *others))], cwd
                )
        return [cmdlets.member(value, name) for value in subjects]

    def _piece(self, piece: Piece) -> list[str]:
        if piece.kind in ("bare", "text"):
            return [piece.text]
        if piece.kind == "variable":
            return self._get(piece.text)
        if piece.kind == "string":
            return self._joined([], piece.pieces)
        if piece.kind.endswith("("):
            return self._lines(self._statements(piece.statements))
        if piece.kind == "@{":
            for words in filter(None, piece.statements):
                self._word(words[-1][-1:])
        elif piece.kind == "{":
            self._forget_variables(piece.text)
            self._commands.in_doubt(partial(self._block, piece))
        return [UNKNOWN]

    def _lines(self, result: CommandResult) -> list[str]:
        return [line for line in result.text(self._found).splitlines() if line][: 2 * MAX_MATCHES]

    def _get(self, name: str) -> list[str]:
        scope = self._commands.scope
        constants = {"home": self._found.home, "pwd": scope.cwd, "true": "True"}
        constants |= {"false": "", "null": ""}
        name = "_" if name == "psitem" else name
        if name in constants:
            value = constants[name]
        elif name.startswith("env:"):
            value = scope.get(name[4:].upper()) or ""
        elif f"${name}" in scope.variables:
            value = scope.variables[f"${name}"] or ""
        else:
            value = UNKNOWN if scope.has_unread_source or _AUTOMATIC.fullmatch(name) else ""
        self._found.budget.characters -= len(value)
        if self._found.budget.characters < 0 and len(value) > _LONG_TEXT:
            return [UNKNOWN]
        choices = expand_braces(value, self._found.budget)
        return [item for choice in choices for item in choice.split(SPLIT) if plain(item)]

    def _set(self, name: str, values: list[str]) -> None:
        """`$HOME` cannot be set, and `_get` never reads it from here."""
        scope = self._commands.scope
        if name.startswith("env:"):
            scope.variables[name[4:].upper()] = " ".join(values)
            scope.exported |= {name[4:].upper()}
        else:
            scope.variables[f"${name}"] = SPLIT.join(values)

    def _forget_variables(self, source: str) -> None:
        """They may be set in a way that is not followed, so none of them is known to be empty."""
        for name in re.findall(r"\$(\w+)", source.lower()):
            self._set(name, self._get(name) or [UNKNOWN])


def truth(values: list[str]) -> bool | None:
    return any(value not in ("", "0") for value in values) if all(map(is_sure, values)) else None
