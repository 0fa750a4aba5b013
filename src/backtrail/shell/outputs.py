"""What simple programs print, where a line may use it as paths or as a script."""

import re

from backtrail import os_path
from backtrail.shell.call import Invocation
from backtrail.shell.globs import list_folder
from backtrail.shell.tables import LINE_EDITORS, LINE_FILTERS, SEARCHERS
from backtrail.shell.values import DOUBT, EVERY, MAX_MATCHES, UNKNOWN, plain

_FORMAT = re.compile(r"%[sbq]")
_QUOTE = re.compile("['\"]")
_SEARCH_OPTIONS = "-e -f -g -t -T -m -A -B -C --glob --type --regexp --include --exclude"
_ONLY_NAMES = ("-l", "-L", "--files-with-matches", "--files-without-match", "--files")


def printed_by(call: Invocation) -> str:
    budget = call.found.budget
    text = _text(call) if budget.characters > 0 else UNKNOWN
    budget.characters -= len(text)
    return text


def _text(call: Invocation) -> str:
    program, words = call.program, call.words
    if program == "echo":
        text = " ".join(words[1:] if words[:1] in (["-n"], ["-e"]) else words)
        return (_unescape(text) if words[:1] == ["-e"] else text) + "\n"
    if program == "printf" and words:
        return _format(words[0], words[1:])
    if program == "pwd":
        return call.cwd
    if program in ("true", "false", ":"):
        return ""
    if program in SEARCHERS and (search := call.parse(_SEARCH_OPTIONS)).has(*_ONLY_NAMES):
        has_pattern = not search.has("-e", "--regexp", "-f", "--files")
        return _names_among(call, search.operands[has_pattern:] or ["."])
    if program == "xargs" and not words:
        return " ".join(_QUOTE.sub("", call.stdin()).split())
    if program in LINE_EDITORS:
        return _names_among(call, call.stdin().split("\n"))
    arguments = call.parse("-n -m -e -k" if program in LINE_FILTERS else "")
    operands = arguments.operands
    if program == "cat":
        return _input(call, operands)
    files = operands[program.endswith("grep") :]
    # Where a filter picks one line of a file, an unknown value protects more than all the lines.
    if program in LINE_FILTERS and (not files or arguments.has("-v")):
        doubt = "" if program in ("sort", "uniq", "tac") else DOUBT
        return "\n".join(line + doubt for line in _input(call, files).split("\n") if line)
    if program == "ls" and not arguments.has("-l", "-R"):
        return _listing(call, operands or ["."], arguments.has("-d"), arguments.has("-a", "-A"))
    if program in ("ls", "du"):
        return _names_among(call, operands or ["."])
    if program == "mktemp":
        # A new name, so nothing below it exists yet.
        return f"/dev/new/{UNKNOWN}"
    if not operands or UNKNOWN in operands[0]:
        return UNKNOWN
    path, doubt = plain(operands[0]), DOUBT if DOUBT in operands[0] else ""
    if program == "dirname":
        return (os_path.dirname(path.rstrip("/") or path) or ".") + doubt
    if program == "basename":
        return os_path.basename(path.rstrip("/")).removesuffix("".join(operands[1:2])) + doubt
    if program == "realpath" or (program == "readlink" and arguments.has("-f", "-e", "-m")):
        return (call.found.locate(call.path(path), follow=True) or UNKNOWN) + doubt
    return UNKNOWN


def _input(call: Invocation, operands: list[str]) -> str:
    files = [call.found.read_text(call.path(word)) for word in operands[:8]]
    return "".join(read() for read in files or [call.stdin])


def _names_among(call: Invocation, words: list[str]) -> str:
    for word in words[:MAX_MATCHES]:
        call.found.may_print(call.path(word))
    return UNKNOWN


def _unescape(text: str) -> str:
    return text.replace("\\n", "\n").replace("\\0", "\n").replace("\\t", "\t")


def _format(template: str, values: list[str]) -> str:
    pieces = _FORMAT.split(_unescape(template))
    fields = len(pieces) - 1
    if "%" in "".join(pieces) or len(template) * len(values) > 100_000:
        return UNKNOWN
    if not fields:
        return pieces[0]
    values = values + [""] * (-len(values) % fields) or [""] * fields
    return "".join(
        pieces[at % fields] + value + (pieces[-1] if at % fields == fields - 1 else "")
        for at, value in enumerate(values)
    )


def _listing(call: Invocation, operands: list[str], folders_as_names: bool, hidden: bool) -> str:
    lines = []
    for word in operands:
        if folders_as_names or not call.found.is_folder(call.path(word)):
            lines.append(word)
            continue
        entries = list_folder(call.found.locate(call.path(word), follow=True), call.found.budget)
        mark = EVERY if word == "." else ""
        lines += [entry.name + mark for entry in entries if hidden or entry.name[0] != "."]
    return "\n".join(lines)
