"""Turns a shell's words into values: quotes, variables, substitutions, braces and globs."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from tree_sitter import Node

from backtrail import os_path
from backtrail.shell.collector import Collector
from backtrail.shell.globs import as_pattern, as_typed, expand_braces, expand_glob
from backtrail.shell.path_forms import absolute
from backtrail.shell.syntax import text_of
from backtrail.shell.values import (
    BRACKET,
    CLOSE,
    COMMA,
    DOUBT,
    OPEN,
    QUESTION,
    SPLIT,
    STAR,
    UNKNOWN,
    plain,
    without_marks,
)

_MAX_DEPTH = 5
_MAX_TRIMMED = 300
_WILDCARDS = str.maketrans("*?[", STAR + QUESTION + BRACKET)
_UNQUOTED = _WILDCARDS | str.maketrans("{,}", OPEN + COMMA + CLOSE)
_SUBSTITUTED = _WILDCARDS | dict.fromkeys(map(ord, " \t\n"), SPLIT)
_ORDINARY = re.compile(rf"[^\\*?\[{{~{OPEN}]*")
_ESCAPED = re.compile(r"\\(.)", re.S)
_ESCAPED_IN_QUOTES = re.compile(r'\\([$`"\\])|\\\n')
_TILDE = re.compile(r"(\w+=)?~(?=/|$)")
_OPERATOR = re.compile(r":?[-=+?]|##?|%%?|//?")
_LITERALS = frozenset({"word", "number", "regex", "extglob_pattern", "brace_expression"})
_SUBSTITUTIONS = frozenset({"command_substitution", "process_substitution"})


@dataclass
class ShellState:
    """The state of one shell process. An array's items have `SPLIT` between them."""

    cwd: str
    variables: dict[str, str | None]
    """None is unset."""
    environment: Mapping[str, str] | None
    arguments: list[str] | None = None
    """From `$0` on, if they are known."""
    functions: dict[str, Node] = field(default_factory=dict)
    shadowed: dict[str, str | None] = field(default_factory=dict)
    """The values that the running function's local variables hide."""
    exported: frozenset[str] = frozenset({"HOME"})
    folder_stack: tuple[str, ...] = ()
    options: str = ""
    """The letters given to `set`."""
    globs_hidden: bool = False
    """A `*` matches names that start with a dot."""
    has_unread_source: bool = False
    """Something that could not be read may have set any variable."""

    def copy(self) -> "ShellState":
        return replace(self, variables=dict(self.variables), functions=dict(self.functions))

    def start_program(self, variables: dict[str, str]) -> None:
        """It inherits only what is exported, which what the environment had is too."""
        for name, value in self.variables.items():
            if name in self.exported or "a" in self.options or name in (self.environment or ()):
                continue
            is_lost = self.environment is not None or name.islower() or value is None
            self.variables[name] = None if is_lost else f"{value}{DOUBT}"
        self.variables |= variables
        self.exported |= frozenset(variables)

    def get(self, name: str) -> str | None:
        if name in self.variables:
            return self.variables[name]
        if name == "PWD":
            return self.cwd
        if name in ("@", "*", "#") or (name.isdecimal() and len(name) < 4):
            if self.arguments is None:
                return UNKNOWN
            if name.isdecimal():
                return self.arguments[int(name)] if int(name) < len(self.arguments) else None
            return str(len(self.arguments) - 1) if name == "#" else SPLIT.join(self.arguments[1:])
        if self.environment is not None and name in self.environment:
            # What names no file may be a secret, which must not become part of a recorded path.
            value = without_marks(self.environment[name])
            is_user = name in ("USER", "USERNAME")
            is_path = os_path.lexists(absolute(value, self.cwd))
            return os_path.to_text(value) if not value or is_user or is_path else UNKNOWN
        may_be_set = _SET_BY_SHELL.match(name) or (self.environment is None and not name.islower())
        return UNKNOWN if may_be_set or self.has_unread_source else None


_SET_BY_SHELL = re.compile(
    r"\W|BASH|ZSH|(_|S?RANDOM|E?UID|PPID|OLDPWD|SECONDS|LINENO|HOSTNAME|OSTYPE|REPLY|OPT...)$"
)


@dataclass
class Expander:
    scope: ShellState
    found: Collector
    substitute: Callable[[Node], str]
    """Evaluates `$(...)`, and returns what it prints."""
    _depth: int = 0

    def words(self, nodes: list[Node]) -> list[str]:
        words = []
        for node in nodes:
            if node.type == "word" and _ORDINARY.fullmatch(text := text_of(node)):
                words.append(text)
                continue
            value = self._value(node, quoted=False)
            keeps_empty = not value and text_of(node)[:1] in "'\"" and "@" not in text_of(node)
            for choice in expand_braces(value, self.found.budget):
                for word in choice.split(SPLIT):
                    if plain(word) or keeps_empty:
                        words += self._matches(word)
        return words

    def _matches(self, word: str) -> list[str]:
        scope, found = self.scope, self.found
        return expand_glob(
            word, scope.cwd, found.budget, scope.globs_hidden, found.follow_new_links
        )

    def text(self, node: Node | None) -> str:
        """As on the right of an assignment: one value, with no splitting or globs."""
        return "" if node is None else self._value(node, quoted=True)

    def pattern(self, node: Node) -> str:
        return as_pattern(self._value(node, quoted=False))

    def _value(self, node: Node, quoted: bool, first: bool = True) -> str:
        kind = node.type
        if kind in _LITERALS or not node.is_named:
            return self._literal(text_of(node), quoted, first)
        if kind == "raw_string":
            return text_of(node)[1:-1]
        if kind == "ansi_c_string":
            text = text_of(node)[2:-1].replace("\\n", "\n").replace("\\t", "\t")
            return UNKNOWN if "\\" in text else text
        if kind == "string":
            return self._string(node)
        if kind in ("concatenation", "command_name", "translated_string"):
            parts = node.named_children if kind == "translated_string" else node.children
            return "".join(
                self._value(part, quoted, first and not at) for at, part in enumerate(parts)
            )
        if kind == "simple_expansion":
            value = self._variable(text_of(node).partition("$")[2])
        elif kind == "expansion":
            self._depth += 1
            value = self._parameter(node) if self._depth < _MAX_DEPTH else UNKNOWN
            self._depth -= 1
        elif kind in _SUBSTITUTIONS:
            value = self.substitute(node).rstrip("\n")
            value = value if kind == "command_substitution" else UNKNOWN
        else:
            value = UNKNOWN
        self.found.budget.characters -= len(value)
        if self.found.budget.characters < 0 and len(value) > _MAX_TRIMMED:
            return UNKNOWN
        if not quoted and DOUBT in value:
            # Each word of it is in doubt.
            value = re.sub(r"(?<=\S)(?=\s)", DOUBT, value)
        return value if quoted else value.translate(_SUBSTITUTED)

    def _literal(self, text: str, quoted: bool, first: bool) -> str:
        start = ""
        if first and (tilde := _TILDE.match(text)):
            start, text = (tilde[1] or "") + self._variable("HOME"), text[tilde.end() :]
        elif first and text.startswith("~"):
            # Another user's home folder.
            start, text = UNKNOWN, "".join(text.partition("/")[1:])
        pieces = _ESCAPED.split(text)
        if not quoted:
            pieces[::2] = [piece.translate(_UNQUOTED) for piece in pieces[::2]]
        return start + "".join(pieces)

    def _string(self, node: Node) -> str:
        # The grammar leaves line breaks out of the children, and adds spaces to them.
        source, pieces, position = node.text or b"", [], 1
        for child in node.named_children:
            if child.type != "string_content":
                text = child.text or b""
                start = child.end_byte - node.start_byte - len(text.lstrip())
                pieces += [_in_quotes(source[position:start]), self._value(child, quoted=True)]
                position = child.end_byte - node.start_byte
        return "".join(pieces) + _in_quotes(source[position:-1])

    def _variable(self, name: str) -> str:
        value = self.scope.get(name)
        if value is None:
            # With `set -u` the shell stops here.
            return UNKNOWN if "u" in self.scope.options else ""
        return value

    def _parameter(self, node: Node) -> str:
        """`${...}`."""
        subject, *rest = node.children[1:-1] or [node]
        name, _, index = text_of(subject).removesuffix("]").partition("[")
        if not subject.is_named or subject is node:
            return UNKNOWN
        if index not in ("", "@", "*"):
            items = self._variable(name).split(SPLIT)
            is_known = index in map(str, range(min(len(items), 100)))
            return items[int(index)] if is_known and not rest else UNKNOWN
        if not rest:
            return self._variable(name)
        operator, value = text_of(rest[0]), self.scope.get(name)
        if not _OPERATOR.fullmatch(operator):
            return UNKNOWN
        if operator[0] in "#%/":
            operands = [self._value(part, quoted=False) for part in rest[1:] if part.is_named]
            return _edited(self._variable(name), operator, operands)
        other = "".join(self._value(part, True, not at) for at, part in enumerate(rest[1:]))
        is_set = value is not None and (value != "" or operator[0] != ":")
        if operator[-1] == "+":
            return (other + DOUBT if value == UNKNOWN else other) if is_set else ""
        if operator[-1] == "?":
            return value if value and is_set else UNKNOWN
        # The environment may set it, but mostly does not.
        result = other + DOUBT if value == UNKNOWN else (value or "") if is_set else other
        result = UNKNOWN if result == DOUBT else result
        if operator[-1] == "=":
            self.scope.variables[name] = result
        return result


def _in_quotes(source: bytes) -> str:
    return _ESCAPED_IN_QUOTES.sub(r"\1", source.decode(errors="surrogateescape"))


def _edited(value: str, operator: str, operands: list[str]) -> str:
    """`${name#pattern}`, `${name%pattern}` and `${name/old/new}`."""
    doubt, value = DOUBT if DOUBT in value else "", plain(value)
    is_open = UNKNOWN in value or OPEN in value or any(UNKNOWN in o or "$" in o for o in operands)
    if is_open or not operands or len(value) > _MAX_TRIMMED:
        return UNKNOWN
    if operator[0] == "/":
        old, new = operands[0], as_typed("".join(operands[1:]))[:_MAX_TRIMMED]
        is_literal = old == as_typed(old) and old[:1] not in "#%"
        return (
            value.replace(old, new, -1 if operator == "//" else 1) + doubt
            if is_literal
            else UNKNOWN
        )
    pattern, lengths = as_pattern("".join(operands)), range(len(value) + 1)
    for length in reversed(lengths) if len(operator) == 2 else lengths:
        cut = length if operator[0] == "#" else len(value) - length
        gone, kept = (
            (value[:cut], value[cut:]) if operator[0] == "#" else (value[cut:], value[:cut])
        )
        if fnmatchcase(gone, pattern):
            return kept + doubt
    return value + doubt
