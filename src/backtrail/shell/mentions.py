"""Finds the paths that a shell line names. It only reads the line; nothing is run."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from string import Template
from typing import NamedTuple

from backtrail.shell.globs import Globber

_MAX_LINE = 16_000
_MAX_WORD = 1024
_MAX_NESTING = 4
_MAX_HEREDOCS = 32
_OPERATORS = "();<>|&\n`"
_HEREDOC = re.compile(r"""(?<!<)<<-?[ \t]*\\?(['"]?)([\w-]+)\1([^\n]*\n)""")
_QUOTED_OR_COMMENT = re.compile(r"""('[^']*'|"(?:\\.|[^"\\])*"|\\.)|(?<![^\s;&|(])#[^\n]*""", re.S)
_JOINED_STREAMS = re.compile(r"(?<=\s)\d?>&\d\b")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_PATH_LIKE = re.compile(r"[\w./@+~-]+")
_PREFIX_ARGUMENT = re.compile(r"-.*|[\d.]+[smhd]?")
_PROGRAM = re.compile(r"[\w./-]{0,200}")
_SHELLS = frozenset({"sh", "bash", "zsh", "dash", "ksh", "fish"})
_PREFIXES = frozenset(
    {"sudo", "env", "time", "nohup", "nice", "exec", "command", "xargs", "export", "timeout"}
    | {"if", "then", "else", "elif", "while", "until", "do", "{", "!"}
)
_ONLY_READ = frozenset(
    {"cat", "head", "tail", "less", "more", "wc", "ls", "du", "stat", "file", "tree", "diff", "cmp"}
    | {"grep", "egrep", "jq", "echo", "printf", "test", "[", "source", ".", "sha256sum"}
)
_REMOVERS = frozenset({"rm", "mv", "shred", "trash", "rimraf", "rsync"})
_TAKE_ONLY_PATHS = _REMOVERS | frozenset(
    {"cat", "head", "tail", "less", "more", "wc", "ls", "du", "stat", "file", "source", "."}
    | {"cp", "ln", "chmod", "touch", "mkdir", "sha256sum"}
)


class Flow(NamedTuple):
    """What a pipeline or a copy reads, and the files that it writes."""

    read: list[str]
    written: list[str]


@dataclass
class Mentions:
    """Absolute paths, which need not exist."""

    read: list[str] = field(default_factory=list)
    written: list[str] = field(default_factory=list)
    swept: list[str] = field(default_factory=list)
    """Written, along with the ignored things below them."""
    searched: list[str] = field(default_factory=list)
    """Read, along with everything below them."""
    beside_text: list[str] = field(default_factory=list)
    """Those of all these whose content the line may spell out, to write or to look for it."""
    flows: list[Flow] = field(default_factory=list)


def mentions_in(line: str, cwd: str, home: str) -> Mentions:
    found = Mentions()
    _Shell(cwd, {"HOME": home}, found, Globber(), _MAX_NESTING).read_line(line)
    return found


def without_arguments(line: str) -> str:
    """What can be kept of a line that may hold a private file's content."""
    program = _PROGRAM.findall(line)[0]
    return line if line == program else f"{program} [redacted]".lstrip()


@dataclass
class _Shell:
    cwd: str
    variables: dict[str, str]
    found: Mentions
    globber: Globber
    nesting: int

    def read_line(self, line: str) -> None:
        found = self.found
        # A here-document's body is data, although it can name a file that the command reads.
        line, texts = _cut_heredocs(line[: _MAX_LINE * 64])
        outer_folders = []
        piped: list[str] = []
        for operator, words, inputs, outputs in _simple_commands(line[:_MAX_LINE]):
            for sign in operator:
                if sign == "(":
                    outer_folders.append(self.cwd)
                elif sign == ")" and outer_folders:
                    self.cwd = outer_folders.pop()
            read, written = self._expand(inputs), self._expand(outputs)
            found.read += read
            found.written += written
            found.beside_text += read + written
            named, free_text = self._read_command(self._without_prefixes(words))
            texts += free_text
            piped = piped if operator == "|" else []
            piped += read + named
            is_tee = words[:1] == ["tee"]
            if sinks := written + named if is_tee else written:
                found.flows.append(Flow(piped, sinks))
                piped = []
        fragments = dict.fromkeys(_PATH_LIKE.findall(" ".join(texts)[:_MAX_LINE]))
        files = list(filter(os.path.isfile, (os.path.join(self.cwd, word) for word in fragments)))
        found.read += files
        found.beside_text += files

    def _without_prefixes(self, words: list[str]) -> list[str]:
        """From the program on. Assignments before it are noted."""
        for at, word in enumerate(words):
            if _ASSIGNMENT.match(word):
                name, _, value = word.partition("=")
                if value:
                    self.variables[name] = self._substitute(value)[:_MAX_WORD]
            elif word not in _PREFIXES and not (at and _PREFIX_ARGUMENT.fullmatch(word)):
                return words[at:]
        return []

    def _read_command(self, words: list[str]) -> tuple[list[str], list[str]]:
        """Returns the paths that it names, and its free text, in which there may be more."""
        if not words:
            return [], []
        found, program, arguments = self.found, os.path.basename(words[0]), words[1:]
        is_script = program in _SHELLS and any(re.fullmatch(r"-\w*c\w*", a) for a in arguments)
        if (is_script or program == "eval") and self.nesting:
            for script in arguments if is_script else [" ".join(arguments)]:
                inner = replace(self, variables=dict(self.variables), nesting=self.nesting - 1)
                inner.read_line(script)
            return [], []
        named = self._expand(_operands(arguments))
        if program in ("cd", "pushd"):
            self.cwd = next(iter(named), self.cwd)
        elif _searches_folders(program, arguments):
            # The first operand is the pattern, and an option's value looks like an operand.
            found.searched += named if any(map(os.path.lexists, named[1:])) else [*named, self.cwd]
        elif program in _ONLY_READ:
            found.read += named
        elif _sweeps(program, arguments):
            found.swept += named
        elif program == "git" and (cleaned := _git_cleans(arguments)):
            found.swept += self._expand(cleaned)
        else:
            found.written += named
        if program in ("cp", "mv"):
            found.flows.append(Flow(named[:-1], named[-1:]))
        if program in _TAKE_ONLY_PATHS:
            return named, []
        found.beside_text += named
        return named, [word for word in arguments if not _PATH_LIKE.fullmatch(word)]

    def _substitute(self, word: str) -> str:
        if word == "~" or word.startswith("~/"):
            word = "${HOME}" + word[1:]
        return Template(word).safe_substitute(self.variables, PWD=self.cwd) if "$" in word else word

    def _expand(self, words: Iterable[str]) -> list[str]:
        return [
            path
            for word in map(self._substitute, words)
            if word and len(word) <= _MAX_WORD and "\n" not in word
            for path in self.globber.expand(word, self.cwd)
        ]


def _searches_folders(program: str, arguments: list[str]) -> bool:
    if program.endswith("grep"):
        return any(re.match(r"-\w*[rR]|--recur", word) for word in arguments)
    return program in ("rg", "ag", "ack")


def _sweeps(program: str, arguments: list[str]) -> bool:
    if program == "find":
        return not {"-delete", "rm", "chmod"}.isdisjoint(arguments)
    if program == "chmod":
        return any(re.match(r"-\w*R|--recur", word) for word in arguments)
    return program in _REMOVERS


def _git_cleans(arguments: list[str]) -> list[str]:
    """Where `git clean` or `git stash --all` removes ignored files."""
    folder, operands, words = ".", [], iter(arguments)
    for word in words:
        if word == "-C":
            folder = os.path.join(folder, next(words, ""))
        elif re.fullmatch(r"-c|--exclude|-[dfnqxX]*e", word):
            next(words, "")
        elif not word.startswith("-"):
            operands.append(word)
    if operands[:1] == ["stash"] and any(re.fullmatch(r"-\w*a\w*|--all", a) for a in arguments):
        return [folder]
    if operands[:1] != ["clean"]:
        return []
    return [os.path.join(folder, path).removeprefix("./") or "." for path in operands[1:] or ["."]]


def _cut_heredocs(line: str) -> tuple[str, list[str]]:
    """The line without its here-documents, and their bodies."""
    bodies, position = [], 0
    for _ in range(_MAX_HEREDOCS):
        if (opening := _HEREDOC.search(line, position, _MAX_LINE)) is None:
            break
        position = opening.start(3)
        closing = re.compile(rf"^[ \t]*{opening[2]}$", re.M).search(line, opening.end())
        if closing:
            bodies.append(line[opening.end() : closing.start()])
            line = line[: opening.start()] + opening[3] + line[closing.end() :]
            position = opening.start()
    return line, bodies


def _operands(arguments: list[str]) -> Iterator[str]:
    options_ended = False
    for word in arguments:
        if options_ended or word[:1] != "-":
            yield word
        # `--out=dir` and `of=file` name their values.
        if value := word.partition("=")[2]:
            yield value
        options_ended = options_ended or word == "--"


def _simple_commands(line: str) -> Iterator[tuple[str, list[str], list[str], list[str]]]:
    """The operator before each command, its words, and its input and output files."""
    # shlex would see a comment in `a#b`, and swallow the line break after a real one.
    line = _QUOTED_OR_COMMENT.sub(r"\1", line).replace("\\\n", "")
    line = _JOINED_STREAMS.sub("", line)
    lexer = shlex.shlex(line, posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    words: list[str] = []
    inputs: list[str] = []
    outputs: list[str] = []
    operator, into = "", words
    # An unclosed quote ends the line; the words before it still count.
    with suppress(ValueError):
        for token in lexer:
            if token.strip(_OPERATORS) or not token:
                into.append(token)
                into = words
            elif ">" in token or "<" in token:
                into = outputs if ">" in token else inputs
            else:
                yield operator, words, inputs, outputs
                operator, words, inputs, outputs = token, [], [], []
                into = words
    yield operator, words, inputs, outputs
