"""Finds the paths that a shell line names. It only reads the line; nothing is run."""

import glob
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from string import Template

_MAX_LINE = 16_000
_MAX_WORD = 1024
_MAX_MATCHES = 2_000
_MAX_NESTING = 4
_MAX_HEREDOCS = 32
_OPERATORS = "();<>|&\n`"
_HEREDOC = re.compile(r"""(?<!<)<<-?[ \t]*\\?(['"]?)([\w-]+)\1([^\n]*\n)""")
_QUOTED_OR_COMMENT = re.compile(r"""('[^']*'|"(?:\\.|[^"\\])*"|\\.)|(?<![^\s;&|(])#[^\n]*""", re.S)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_PATH_LIKE = re.compile(r"[\w./@+~-]+")
_SHELLS = frozenset({"sh", "bash", "zsh", "dash", "ksh", "fish"})
_PREFIXES = frozenset(
    {"sudo", "env", "time", "nohup", "nice", "exec", "command", "xargs", "export"}
    | {"if", "then", "else", "elif", "while", "until", "do", "{", "!"}
)
_ONLY_READ = frozenset(
    {"cat", "head", "tail", "less", "more", "wc", "ls", "du", "stat", "file", "tree", "diff", "cmp"}
    | {"grep", "egrep", "rg", "jq", "echo", "printf", "test", "[", "source", ".", "sha256sum"}
)
_REMOVERS = frozenset({"rm", "mv", "shred", "trash", "rimraf", "rsync"})


@dataclass
class Mentions:
    """Absolute paths, which need not exist."""

    read: list[str] = field(default_factory=list)
    written: list[str] = field(default_factory=list)
    swept: list[str] = field(default_factory=list)
    """Written, along with the ignored things below them."""
    searched: list[str] = field(default_factory=list)
    """Read, along with everything below them."""


def mentions_in(line: str, cwd: str, home: str) -> Mentions:
    found = Mentions()
    _read_line(line, cwd, {"HOME": home}, found, _MAX_NESTING)
    return found


def _read_line(
    line: str, cwd: str, variables: dict[str, str], found: Mentions, nesting: int
) -> None:
    def expand(words: list[str]) -> list[str]:
        return [path for word in words for path in _expand(word, cwd, variables)]

    # A here-document's body is data, although it can name a file that the command reads.
    line, quoted = _cut_heredocs(line[: _MAX_LINE * 64])
    outer_folders = []
    for operator, words, inputs, outputs in _simple_commands(line[:_MAX_LINE]):
        for sign in operator:
            if sign == "(":
                outer_folders.append(cwd)
            elif sign == ")" and outer_folders:
                cwd = outer_folders.pop()
        found.read += expand(inputs)
        found.written += expand(outputs)
        while words and (words[0] in _PREFIXES or _ASSIGNMENT.match(words[0])):
            name, _, value = words.pop(0).partition("=")
            if value:
                variables[name] = _substitute(value, cwd, variables)[:_MAX_WORD]
        if not words:
            continue
        program, arguments = os.path.basename(words[0]), words[1:]
        operands = list(_operands(arguments))
        quoted += [word for word in arguments if not _PATH_LIKE.fullmatch(word)]
        if program in ("cd", "pushd"):
            cwd = next(iter(expand(operands)), cwd)
        elif program in _SHELLS and any(re.fullmatch(r"-\w*c\w*", a) for a in arguments):
            for script in arguments if nesting else ():
                _read_line(script, cwd, dict(variables), found, nesting - 1)
        elif program.endswith("grep") and any(re.match(r"-\w*[rR]|--recur", a) for a in arguments):
            found.searched += expand(operands if len(operands) > 1 else ["."])
        elif program in _ONLY_READ:
            found.read += expand(operands)
        elif program in _REMOVERS or (program == "find" and {"-delete", "rm"} & set(arguments)):
            found.swept += expand(operands)
        elif program == "git" and "clean" in operands[:1]:
            found.swept += expand(operands[1:] or ["."])
        else:
            found.written += expand(operands)
    fragments = dict.fromkeys(_PATH_LIKE.findall(" ".join(quoted)[:_MAX_LINE]))
    found.read += filter(os.path.isfile, (os.path.join(cwd, word) for word in fragments))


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


def _substitute(word: str, cwd: str, variables: dict[str, str]) -> str:
    if word == "~" or word.startswith("~/"):
        word = "${HOME}" + word[1:]
    return Template(word).safe_substitute(variables, PWD=cwd) if "$" in word else word


def _expand(word: str, cwd: str, variables: dict[str, str]) -> Iterator[str]:
    word = _substitute(word, cwd, variables)
    if not word or len(word) > _MAX_WORD or "\n" in word:
        return
    for choice in islice(_choices(word), 64):
        yield os.path.join(cwd, choice)
        # Quotes are gone by now, so this may be a pattern for sed. Those can crawl from "/".
        if glob.has_magic(choice) and (choice[0] != "/" or choice.startswith(cwd + "/")):
            for match in islice(glob.iglob(choice, root_dir=cwd), _MAX_MATCHES):
                yield os.path.join(cwd, match)


def _choices(word: str) -> Iterator[str]:
    braces = _BRACES.search(word)
    if braces is None:
        yield word
        return
    for choice in braces[1].split(","):
        yield from _choices(word[: braces.start()] + choice + word[braces.end() :])
