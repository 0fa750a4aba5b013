"""Applies what is known of a program to one call of it."""

import re
from collections.abc import Callable

from backtrail import os_path
from backtrail.shell import (
    archives,
    file_tools,
    find,
    git_commands,
    makefiles,
    outputs,
    package_scripts,
    quoted_paths,
    tables,
)
from backtrail.shell.call import Invocation, parse_arguments
from backtrail.shell.path_forms import IS_WINDOWS
from backtrail.shell.values import MAX_PATH, UNKNOWN, Output, plain

_VERSIONED = re.compile(r"(python|pypy|pip|gcc|clang)-?[\d.]+")
_SWITCH = re.compile(r"//?\w+(:.*)?")
_SUFFIX = re.compile(r"\.(exe|com|cmd)$")
_HANDLERS: dict[str, Callable[[Invocation], Output | None]] = {
    **file_tools.HANDLERS,
    **archives.HANDLERS,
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
    # The options after an interpreter's script are the script's own.
    arguments = parse_arguments(call.words, " ".join(options).split(), in_order=bool(program.code))
    for folder in arguments.values(*program.folder.split()):
        call.cwd = call.path(folder)
    if call.program in package_scripts.RUNNERS:
        package_scripts.follow(call, arguments)
    elif call.program in makefiles.RUNNERS:
        makefiles.follow(call, arguments)
    for value in arguments.values(*program.writes.split()):
        if value != "-":
            found.overwrite(call.path(value))
    for value in arguments.values(*program.fills.split()):
        found.suspect(call.path(value))
    for url in arguments.operands if arguments.has(*program.downloads.split()) else ():
        if name := re.split("[?#]", url)[0].partition("//")[2].partition("/")[2].split("/")[-1]:
            found.overwrite(call.path(name), certain=False)
    code = arguments.values(*program.code.split())
    if program.code and not code and arguments.operands[:1] in ([], ["-"]):
        code = [call.stdin()]
    for text in code:
        quoted_paths.suspect_in_line(call, text)
    if program.operands == "read":
        return
    has_first = not (code or arguments.has(*program.instead.split()))
    if program.code and has_first and arguments.operands:
        quoted_paths.suspect_in_script(call, arguments.operands[0])
    words = arguments.operands[program.skips if has_first else 0 :][: program.most]
    if program.operands == "suspect":
        # `--out=dir` and `DEST=dir` name their values.
        words += [word.partition("=")[2] for word in call.words]
    for word in words:
        if (
            word in ("", "-")
            or (program.code and word[0] == "-")
            or (IS_WINDOWS and _SWITCH.fullmatch(word))
        ):
            continue
        if len(word) > MAX_PATH or "\n" in word:
            continue
        if program.operands == "suspect":
            found.suspect(call.path(word))
        else:
            getattr(found, program.operands)(call.path(word))
