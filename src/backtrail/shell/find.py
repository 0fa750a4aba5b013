"""`find` and `xargs`: the paths that they pass on, and the commands that they start."""

import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache
from itertools import takewhile

from backtrail import os_path
from backtrail.shell.call import Invocation, parse_arguments
from backtrail.shell.globs import list_folder
from backtrail.shell.tables import only_reads, prints_files
from backtrail.shell.values import BELOW, DOUBT, EVERY, MAX_MATCHES, UNKNOWN, Output, plain

_MAX_WALK = 20_000
_MAX_NAMES = 16
_STARTING = ("-exec", "-execdir", "-ok", "-okdir")
_NO_FILTERS = ("-print", "-print0", "-depth", "-xdev", "-mount", "-a", "-and", "-ls", "(", ")")
_XARGS_OPTIONS = ("-I", "-J", "-n", "-P", "-L", "-d", "-s", "-E", "-a", "--arg-file", "--max-args")


@dataclass
class _Search:
    """Only names and depth narrow the matches down. Other filters put them in doubt."""

    names: list[str] = field(default_factory=list)
    max_depth: int | None = None
    filters: int = 0
    negates: bool = False
    alternatives: int = 0
    files_only: bool = False
    deletes: bool = False
    commands: list[list[str]] = field(default_factory=list)


def find(call: Invocation) -> Output:
    words = [word for word in call.words if word not in ("-H", "-L", "-P", "-E")]
    roots = list(takewhile(lambda word: word[:1] not in ("-", "(", "!"), words))
    search = _read_expression(call, words[len(roots) :])

    @cache
    def matches() -> list[str]:
        return [path for root in roots or ["."] for path in _matches(call, root, search)]

    if search.deletes:
        for path in matches():
            call.found.remove(call.path(path))
    for command in search.commands:
        if command and prints_files(command[0]):
            call.found.read(UNKNOWN)
        if command and not only_reads(command[0]):
            _start_for_each(call, command, "{}", matches())
    return lambda: "\n".join(matches())


def _read_expression(call: Invocation, words: list[str]) -> _Search:
    search, rest = _Search(), iter(words)
    for word in rest:
        if word in _STARTING:
            search.commands.append(list(takewhile(lambda each: each not in (";", "+"), rest)))
        elif word == "-delete":
            search.deletes = True
        elif word in ("-fprint", "-fprint0", "-fprintf", "-fls"):
            call.found.overwrite(call.path(next(rest, "")))
        elif word == "-mindepth":
            search.filters += next(rest, "") != "1"
        elif word == "-type":
            search.files_only = next(rest, "") == "f"
            search.filters += not search.files_only
        elif word == "-maxdepth":
            depth = next(rest, "")
            search.max_depth = int(depth) if re.fullmatch("[0-9]{1,4}", depth) else None
        elif word in ("-name", "-iname"):
            search.names.append(plain(next(rest, "")).replace(UNKNOWN, "*").lower()[:255])
            search.filters += 1
        elif word not in _NO_FILTERS:
            search.filters += 1
            search.alternatives += word in ("-o", "-or", ",")
            search.negates |= word in ("!", "-not", "-prune")
    return search


def _matches(call: Invocation, root: str, search: _Search) -> list[str]:
    """A folder stands for all that is below it."""
    found, budget = call.found, call.found.budget
    top = found.locate(call.path(root))
    if not search.filters and search.max_depth is None:
        return [root + BELOW]
    is_by_name = search.alternatives < len(search.names) <= _MAX_NAMES and not search.negates
    names = search.names if is_by_name else ["*"]
    if not os_path.isdir(top) or (not is_by_name and search.max_depth is None):
        return [root + DOUBT]
    matches = [root + DOUBT] if is_by_name and _is_match(os_path.basename(top), names) else []
    floor = max(0, budget.names - _MAX_WALK)
    pending = [(plain(root), 1)]
    while pending:
        if budget.names <= floor or len(matches) > min(MAX_MATCHES, budget.paths):
            return [root + DOUBT]
        folder, depth = pending.pop()
        for entry in list_folder(found.follow_new_links(plain(call.path(folder))), budget):
            path = os_path.join(folder, entry.name)
            is_folder = entry.is_dir(follow_symlinks=False)
            if _is_match(entry.name, names) and not (is_folder and search.files_only):
                is_doubtful = search.filters or (is_folder and search.deletes) or DOUBT in root
                matches.append(
                    path + (DOUBT if is_doubtful else "" if search.files_only else EVERY)
                )
            elif is_folder and depth != search.max_depth:
                pending.append((path, depth + 1))
    budget.paths -= len(matches)
    return matches if budget.paths >= 0 else [root + DOUBT]


def _is_match(name: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(name.lower(), pattern) for pattern in patterns)


def xargs(call: Invocation) -> None:
    arguments = parse_arguments(call.words, _XARGS_OPTIONS, in_order=True)
    if arguments.operands and prints_files(arguments.operands[0]):
        call.found.read(UNKNOWN)
    if not arguments.operands or only_reads(arguments.operands[0]):
        return
    placeholder = arguments.value("-I", "-J", "--replace") or ("{}" if arguments.has("-i") else "")
    listing = arguments.value("-a", "--arg-file")
    text = (call.found.read_text(call.path(listing)) if listing else call.stdin)()
    items = text.split("\n")
    if not placeholder and not arguments.has("-0", "--null", "-d"):
        # A split name is in doubt as much as the whole one.
        items += [part + DOUBT for item in items if " " in item for part in item.split()]
    items = [item for item in items if item][:MAX_MATCHES]
    if placeholder:
        _start_for_each(call, arguments.operands, placeholder, items)
    else:
        _start_for_each(call, [*arguments.operands, "{}"], "{}", items)


def _start_for_each(
    call: Invocation, command: list[str], placeholder: str, items: list[str]
) -> None:
    """One call with all items where that means the same, since it is far cheaper."""
    budget = call.found.budget
    uses = [word for word in command if placeholder in word]
    if uses == [placeholder] and command[1:2] != ["-c"]:
        at = command.index(placeholder)
        budget.characters -= sum(map(len, items))
        if items and budget.characters > 0:
            call.start([*command[:at], *items, *command[at + 1 :]], call.cwd)
        return
    for item in items:
        budget.source -= 20 + sum(
            len(word) + word.count(placeholder) * len(item) for word in command
        )
        if budget.source <= 0:
            call.found.change(call.path(item))
        else:
            call.start([word.replace(placeholder, item) for word in command], call.cwd)
