"""Applies what is known of a program to one call of it."""

import re
from collections.abc import Callable
from itertools import islice

from backtrail import os_path
from backtrail.shell import file_tools, find, git_commands, outputs, package_scripts, tables
from backtrail.shell.call import Invocation
from backtrail.shell.path_forms import IS_WINDOWS, absolute
from backtrail.shell.values import MAX_PATH, UNKNOWN, Output, plain

_MAX_CODE = 64_000
_MAX_LITERALS = 200
_VERSIONED = re.compile(r"(python|pypy|pip|gcc|clang)-?[\d.]+")
_SWITCH = re.compile(r"//?\w+(:.*)?")
_SUFFIX = re.compile(r"\.(exe|com|cmd)$")
_LITERAL = re.compile(r"""(?<=['"`])(?:\w:(?=[\\/]))?[\w.\\/~@+-][\w .\\/~@+-]{0,255}(?=['"`])""")
_WRITING_CODE = re.compile(
    r"write|unlink|remove|rename|replace\(|truncate|rmtree|rmdir|rm(Sync|_rf?|_f)?\(|move\(|copy"
    r"""|dump|save|connect|\.to_|put_contents|['"][wa]b?\+?['"]|['"]rb?\+['"]|system|exec|subproc""",
    re.IGNORECASE,
)
_HANDLERS: dict[str, Callable[[Invocation], Output | None]] = {
    **file_tools.HANDLERS,
    "find": find.find,
    "xargs": find.xargs,
    "git": git_commands.git,
}


def program_name(word: str) -> str:
    name = plain(word).replace("\\", "/").rpartition("/")[2]
    if IS_WINDOWS or name.endswith(".exe"):
        name = _SUFFIX.sub("", name.lower())
    versioned = _VERSIONED.fullmatch(name)
    return versioned[1] if versioned else name


def is_known(program: str) -> bool:
    return program in _HANDLERS or program in tables.PROGRAMS


def apply(call: Invocation) -> Output:
    """Reports the call's effects, and returns what it prints."""
    found = call.found
    if call.program in tables.DETACHING:
        found.effects.background = True
    if settings := tables.SETTINGS_FILES.get(" ".join([call.program, *call.words[:1]])):
        found.change(os_path.join(found.home, settings))
    if tables.prints_files(call.program):
        _note_reads(call)
    if handler := _HANDLERS.get(call.program):
        printed = handler(call)
        writes_unnamed = call.program != "git" and any(UNKNOWN in word for word in call.words)
    else:
        printed = None
        _apply_table(call, tables.PROGRAMS.get(call.program, tables.UNKNOWN_PROGRAM))
        writes_unnamed = not tables.only_reads(call.program)
    if writes_unnamed:
        found.run_in(call.cwd)
    return printed or (lambda: outputs.printed_by(call))


def _note_reads(call: Invocation) -> None:
    """Patterns and scripts are taken for files too, as a name that no file has does no harm."""
    arguments = call.parse()
    for word in arguments.operands:
        call.found.read(call.path(word))
    if "grep" in call.program and arguments.has("-r", "-R") and len(arguments.operands) < 2:
        call.found.read(call.cwd)


def _apply_table(call: Invocation, program: tables.Program) -> None:
    if tables.only_reads(call.program):
        return
    found = call.found
    found.has_written = True
    options = (program.valued, program.writes, program.fills, program.folder, program.code)
    arguments = call.parse(" ".join(options))
    for folder in arguments.values(*program.folder.split()):
        call.cwd = call.path(folder)
    if call.program in package_scripts.RUNNERS:
        package_scripts.follow(call, arguments)
    for value in arguments.values(*program.writes.split()):
        if value != "-":
            found.overwrite(call.path(value))
    for value in arguments.values(*program.fills.split()):
        found.name(call.path(value))
        found.suspect(call.path(value), call.cwd)
    code = arguments.values(*program.code.split())
    if program.code and not code and arguments.operands[:1] in ([], ["-"]):
        code = [call.stdin()]
    for text in code:
        _suspect_literals(call, text)
    if program.operands == "read":
        return
    has_first = not (code or arguments.has(*program.instead.split()))
    words = arguments.operands[program.skips if has_first else 0 :][: program.most]
    if program.operands == "suspect":
        # `--out=dir` and `DEST=dir` name their values.
        words += [word.partition("=")[2] for word in call.words]
    for word in words:
        if word in ("", "-") or (IS_WINDOWS and _SWITCH.fullmatch(word)):
            continue
        if len(word) > MAX_PATH or "\n" in word:
            continue
        if program.operands == "suspect":
            found.suspect(call.path(word), call.cwd)
        else:
            getattr(found, program.operands)(call.path(word))


def _suspect_literals(call: Invocation, code: str) -> None:
    """Any quoted path in a program that looks as if it writes."""
    code = code[:_MAX_CODE]
    if not _WRITING_CODE.search(code):
        return
    found = call.found
    folders = [call.cwd, found.home] if re.search("home|HOME", code) else [call.cwd]
    for literal in islice(dict.fromkeys(_LITERAL.findall(code)), _MAX_LITERALS):
        literal = found.home + literal[1:] if literal.startswith("~/") else literal
        for path in dict.fromkeys(absolute(literal, folder) for folder in folders):
            is_file_name = (
                " " not in literal and os_path.splitext(literal)[1] and path == call.path(literal)
            )
            if is_file_name or os_path.lexists(plain(path)):
                found.suspect(path, call.cwd)
