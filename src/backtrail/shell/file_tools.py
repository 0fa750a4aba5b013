"""Programs whose effect on files takes more than a row of a table."""

import re
from collections.abc import Callable, Iterator

from backtrail import os_path
from backtrail.shell.call import Arguments, Invocation, parse_arguments
from backtrail.shell.globs import list_folder
from backtrail.shell.path_forms import root_of, windows_path
from backtrail.shell.quoted_paths import suspect_in_line
from backtrail.shell.values import BELOW, DOUBT, EVERY, MAX_MATCHES, UNKNOWN, Output, is_sure, plain

_TARGET = ("-t", "--target-directory")
_COPY_OPTIONS = "-t --target-directory -S --suffix"
_KEEPING = ("-n", "--no-clobber", "-i", "--interactive", "-u", "--update", "-b", "--backup")
_BACKUP_SUFFIX = re.compile(r"^-\w{0,5}i(?=[.~])")
_AWK_OUTPUT = re.compile(r'\bprintf?\b[^;{}>\n]{0,200}>>? ?"([^"\n]{1,255})"')
_PATCHED_FILE = re.compile(r"^(?:---|\+\+\+|\*\*\*) ([^\t\r\n]+)", re.MULTILINE)


def _rm(call: Invocation) -> None:
    arguments, found = call.parse(), call.found
    if arguments.has("--help", "--version"):
        return
    recursive = arguments.has("-r", "-R", "--recursive")
    for word in arguments.operands:
        path = call.path(word)
        is_tree = os_path.isdir(real := found.locate(path)) and not os_path.islink(real)
        if is_tree and not recursive and is_sure(path) and BELOW not in path:
            found.name(path)
        else:
            # rm refuses these two.
            refused = os_path.basename(word.rstrip("/")) in (".", "..")
            found.remove(path if recursive else path.replace(EVERY, ""), certain=not refused)


def _rmdir(call: Invocation) -> None:
    for path in map(call.path, call.parse().operands):
        call.found.remove(path, not list_folder(call.found.locate(path), call.found.budget))


def _mkdir(call: Invocation) -> None:
    for word in call.parse("-m --mode").operands:
        call.found.make_folder(call.path(word))


def _pairs(call: Invocation, arguments: Arguments) -> Iterator[tuple[str, str]]:
    """Each source with the path that it gets, for `cp`, `mv` and their like."""
    sources, target = arguments.operands, arguments.value(*_TARGET)
    into = bool(target)
    if not target and len(sources) > 1:
        *sources, target = sources
        into = len(sources) > 1 or call.found.is_folder(call.path(target))
        into = into and not arguments.has("-T", "--no-target-directory")
    target, found = call.path(target).replace(EVERY, ""), call.found
    # A glob may yet match what an earlier command makes.
    is_unmatched = found.has_written and any("*" in source for source in sources)
    if into and (is_unmatched or (found.has_run_unknown and any(EVERY in s for s in sources))):
        found.suspect(target)
    for source in sources:
        name = plain(source).strip("/")
        name = name if arguments.has("--parents") else os_path.basename(name)
        doubt = DOUBT if DOUBT in source else ""
        yield call.path(source), (os_path.join(target, name) if into else target) + doubt


def _mv(call: Invocation) -> None:
    arguments = call.parse(_COPY_OPTIONS)
    for source, destination in _pairs(call, arguments):
        call.found.move(
            source if source == root_of(source) else source.rstrip("/"),
            destination,
            not arguments.has(*_KEEPING),
        )


def _cp(call: Invocation) -> None:
    arguments, found = (
        call.parse(_COPY_OPTIONS + " -P" if call.program == "scp" else _COPY_OPTIONS),
        call.found,
    )
    for source, destination in _pairs(call, arguments):
        text = found.read_text(source)
        _copy(call, source, destination, certain=not arguments.has(*_KEEPING))
        found.write_text(destination, text)


def _copy(call: Invocation, source: str, destination: str, certain: bool) -> None:
    """Into an existing folder, only the source's own names are at risk."""
    found = call.found
    found.effects.copied.append(found.locate(source, follow=True))
    entries = []
    if found.is_folder(destination) and found.is_folder(source):
        entries = list_folder(found.locate(source, follow=True), found.budget)
        found.budget.paths -= len(entries)
    if not entries or found.budget.paths < 0:
        found.overwrite(destination, certain)
        return
    # An earlier program may have added to the source.
    (found.suspect if found.has_run_unknown else found.name)(destination)
    for entry in entries:
        found.overwrite(os_path.join(destination, entry.name), certain)


def _install(call: Invocation) -> None:
    arguments = call.parse(_COPY_OPTIONS + " -m --mode -o --owner -g --group")
    if arguments.has("-d", "--directory"):
        for word in arguments.operands:
            call.found.make_folder(call.path(word))
        return
    for _, destination in _pairs(call, arguments):
        call.found.remove(destination, certain=not call.found.is_folder(destination))


def _ln(call: Invocation) -> None:
    arguments, found = call.parse(_COPY_OPTIONS), call.found
    operands = arguments.operands
    if len(operands) == 1 and not arguments.has(*_TARGET):
        operands.append(".")
    if operands and arguments.has("-n", "-h") and os_path.islink(plain(call.path(operands[-1]))):
        arguments.options.append(("-T", ""))
    for word, (source, link) in zip(operands, list(_pairs(call, arguments)), strict=False):
        found.name(link)
        if arguments.has("-f", "--force"):
            found.remove(link, certain=not os_path.isdir(plain(link)))
        found.make_link(link, word if arguments.has("-s", "--symbolic") else source)


def _rsync(call: Invocation) -> None:
    filters = "--exclude --include --filter -f --exclude-from --include-from --files-from"
    arguments, found = call.parse(f"-e --rsh --chmod --link-dest {filters}"), call.found
    if len(arguments.operands) < 2 or arguments.has("-n", "--dry-run", "--list-only"):
        return
    *sources, target = arguments.operands
    deletes = any(name.startswith("--del") for name, _ in arguments.options)
    certain = not arguments.has(*filters.split(), "-b", "--backup")
    for source in sources:
        if arguments.has("--remove-source-files") and not _is_remote(source):
            found.remove(call.path(source), certain=False)
        if _is_remote(target):
            continue
        destination = call.path(target)
        is_tree = found.is_folder(call.path(source))
        if not source.endswith("/") and (is_tree or found.is_folder(destination)):
            destination = os_path.join(destination, os_path.basename(plain(source)))
        if not deletes:
            _copy(call, call.path(source), destination, certain=False)
            continue
        found.remove(destination + "/", certain=False)
        if certain and is_tree:
            # What the source lacks goes for certain.
            entries = list_folder(found.locate(destination, follow=True), found.budget)
            entries = entries[: max(0, found.budget.paths)]
            found.budget.paths -= len(entries)
            for entry in entries:
                if not os_path.lexists(os_path.join(plain(call.path(source)), entry.name)):
                    found.remove(os_path.join(destination, entry.name))


def _robocopy(call: Invocation) -> None:
    """And xcopy. Both copy what is in the first folder, and not the folder itself."""
    switches = {
        word.lower().lstrip("/").partition(":")[0] for word in call.words if word[:1] == "/"
    }
    paths = [windows_path(word, call.cwd) for word in call.words if word[:1] != "/"]
    if len(paths) < 2 or "l" in switches:
        return
    options = ["--delete"] if switches & {"mir", "purge"} else []
    options += ["--remove-source-files"] if switches & {"mov", "move"} else []
    options += ["--filter", ""] if paths[2:] else []
    source = paths[0] + "/" if call.found.is_folder(paths[0]) else paths[0]
    call.start(["rsync", *options, source, paths[1]], call.cwd)


def _is_remote(word: str) -> bool:
    return ":" in word.partition("/")[0] and not root_of(os_path.to_text(word))


def _tee(call: Invocation) -> Output:
    arguments = call.parse()
    appends = arguments.has("-a", "--append")
    for path in map(call.path, arguments.operands):
        call.found.overwrite(path, certain=not appends)
        call.found.write_text(path, call.stdin)
    return call.stdin


def _dd(call: Invocation) -> None:
    for word in call.words:
        if word.startswith("of="):
            call.found.overwrite(call.path(word[3:]))


def _edit_in_place(call: Invocation) -> None:
    """`sed -i` and `perl -i` put a new file in the old one's place."""
    scripts = ["-e", "--expression", "-f", "--file"] if call.program == "sed" else ["-e", "-E"]
    # BSD's sed takes the backup's suffix as a word of its own.
    words = [word for word in call.words if word]
    # The suffix in `-i.orig` is no run of options.
    words = [_BACKUP_SUFFIX.sub("--in-place=", word) for word in words]
    arguments = parse_arguments(words, scripts)
    if arguments.has("-i", "--in-place"):
        for word in arguments.operands[0 if arguments.has(*scripts) else 1 :]:
            call.found.remove(call.path(word), certain=not call.found.is_folder(call.path(word)))
            if suffix := arguments.value("--in-place"):
                call.found.remove(call.path(word + suffix), certain=False)
            if arguments.has("--follow-symlinks"):
                call.found.overwrite(call.path(word))
    elif call.program == "perl":
        suspect_in_line(call, "\n".join(arguments.values(*scripts)))
        for word in arguments.operands:
            call.found.suspect(call.path(word))


def _awk(call: Invocation) -> None:
    arguments = call.parse("-i -F -v -f")
    for name in _AWK_OUTPUT.findall("".join(arguments.operands[:1])):
        call.found.overwrite(call.path(name), certain=False)
    if arguments.value("-i") == "inplace":
        for word in arguments.operands[0 if arguments.has("-f") else 1 :]:
            call.found.remove(call.path(word), certain=not call.found.is_folder(call.path(word)))


def _patch(call: Invocation) -> None:
    arguments, found = call.parse("-p --strip -i --input -o --output -d --directory"), call.found
    if arguments.has("--dry-run"):
        return
    call.cwd = call.path(arguments.value("-d", "--directory") or ".")
    found.run_in(call.cwd)
    if (output := arguments.value("-o", "--output")) not in ("", "-"):
        found.overwrite(call.path(output))
    names = arguments.operands[:1]
    if not names:
        file, depth = arguments.value("-i", "--input"), arguments.value("-p", "--strip")
        diff = (found.read_text(call.path(file)) if file else call.stdin)()
        # With no depth, only a path's last name is used.
        start = int(depth) if re.fullmatch("[0-9]{1,3}", depth) else -1
        paths = (path.split("/") for path in _PATCHED_FILE.findall(diff) if path != "/dev/null")
        names = ["/".join(parts[start:]) for parts in paths if parts[start:]]
        if UNKNOWN in diff:
            found.suspect(call.cwd)
    for name in list(dict.fromkeys(names))[:MAX_MATCHES]:
        found.change(call.path(name))


HANDLERS: dict[str, Callable[[Invocation], Output | None]] = {
    "rm": _rm,
    "rmdir": _rmdir,
    "mkdir": _mkdir,
    "mv": _mv,
    "cp": _cp,
    "scp": _cp,
    "install": _install,
    "ln": _ln,
    "rsync": _rsync,
    "robocopy": _robocopy,
    "xcopy": _robocopy,
    "tee": _tee,
    "dd": _dd,
    "sed": _edit_in_place,
    "perl": _edit_in_place,
    "awk": _awk,
    "gawk": _awk,
    "patch": _patch,
}
