"""Programs that pack and unpack files. An archive's own list says what unpacking replaces."""

import os
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO

from backtrail import os_path
from backtrail.platform.files import open_file
from backtrail.shell.call import Invocation
from backtrail.shell.tables import COMPRESSORS, DECOMPRESSORS
from backtrail.shell.values import UNKNOWN, plain, without_marks

_TAR_OPTIONS = "-f --file -C --directory --exclude -T -X -I --strip-components --transform"
_MEMBER_COST = 10
"""Listing one member takes about as long as resolving this many paths from a glob."""
_MAX_UNPACKED = 8_000_000
"""A compressed tar file has to be unpacked to be listed."""


def _tar(call: Invocation) -> None:
    if call.words and not call.words[0].startswith("-"):
        # In the old style, `f` may stand anywhere among the letters.
        letters = call.words[0]
        call.words[0] = "-" + letters.replace("f", "") + ("f" if "f" in letters else "")
    arguments, found = call.parse(_TAR_OPTIONS), call.found
    archive, folder = arguments.value("-f", "--file"), arguments.value("-C", "--directory")
    if arguments.has("-x", "--extract", "--get"):
        depth = arguments.value("--strip-components") or "0"
        is_renamed = arguments.has("--transform") or not (depth.isdecimal() and len(depth) < 3)
        names = [UNKNOWN] if is_renamed else _members(call, archive, _in_tar)
        stripped = (n if n == UNKNOWN else "/".join(n.split("/")[int(depth) :]) for n in names)
        _unpack(call, folder, list(stripped))
    elif archive not in ("", "-") and not arguments.has("-t", "--list", "-d"):
        found.overwrite(call.path(archive), certain=arguments.has("-c", "--create"))
    if arguments.has("--remove-files"):
        for word in arguments.operands:
            found.remove(call.path(os_path.join(folder, word)), certain=False)


def _unzip(call: Invocation) -> None:
    arguments = call.parse("-d -P")
    if arguments.operands and not arguments.has("-l", "-t", "-p", "-c", "-v", "-z", "-Z"):
        names = _members(call, arguments.operands[0], _in_zip)
        flat = arguments.has("-j")
        _unpack(call, arguments.value("-d"), list(map(os_path.basename, names)) if flat else names)


def _members(
    call: Invocation, archive: str, list_names: Callable[[IO[bytes]], Iterator[str]]
) -> list[str]:
    """If there may be others, the last is `UNKNOWN`."""
    found, names = call.found, []
    path = found.locate(call.path(archive), follow=True)
    # Opening a pipe would block.
    if found.budget.paths > 0 and os_path.isfile(path) and path not in found.effects.overwritten:
        found.budget.paths -= _MEMBER_COST
        # Each decompressor has errors of its own for a damaged file.
        with suppress(Exception), open_file(os.fsencode(path)) as file:
            for name in list_names(file):
                names.append(without_marks(name))
                found.budget.paths -= _MEMBER_COST
                if found.budget.paths < 0:
                    break
            else:
                return names
    return [*names, UNKNOWN]


def _in_tar(file: IO[bytes]) -> Iterator[str]:
    with tarfile.open(fileobj=file) as archive:
        for member in archive:
            yield member.name + ("/" if member.isdir() else "")
            if archive.fileobj is not file and archive.offset > _MAX_UNPACKED:
                raise tarfile.ReadError("too large to list")


def _in_zip(file: IO[bytes]) -> Iterator[str]:
    with zipfile.ZipFile(file) as archive:
        yield from archive.namelist()


def _unpack(call: Invocation, folder: str, names: list[str]) -> None:
    found, folder = call.found, call.path(folder or ".")
    found.run_in(call.cwd)
    found.name(folder)
    if is_partial := UNKNOWN in names:
        found.suspect(folder)
    whole: set[str] = set()
    for name in names:
        member = os_path.normpath(name.lstrip("/"))
        if (top := member.partition("/")[0]) in (".", "..", UNKNOWN) or top in whole:
            continue
        if is_partial or not os_path.lexists(plain(os_path.join(folder, top))):
            whole.add(top)
            found.suspect(os_path.join(folder, top))
        elif name.endswith("/"):
            # A folder that exists is only added to.
            found.name(os_path.join(folder, member))
        else:
            found.change(os_path.join(folder, member))


def _zip(call: Invocation) -> None:
    arguments = call.parse("-x -i -P")
    for word in arguments.operands[: None if arguments.has("-m", "--move") else 1]:
        call.found.change(call.path(word))


def _compress(call: Invocation) -> None:
    """The content lives on under another name, so the removal is never a certain loss."""
    arguments = call.parse("-S -T -p")
    if arguments.has("-c", "--stdout", "-l", "--list", "-t", "--test"):
        return
    suffix = (COMPRESSORS | DECOMPRESSORS)[call.program]
    unpacks = call.program in DECOMPRESSORS or arguments.has("-d", "--decompress")
    for path in (plain(call.path(word)) for word in arguments.operands if UNKNOWN not in word):
        call.found.remove(path.removesuffix(suffix) if unpacks else path + suffix, certain=False)
        if not arguments.has("-k", "--keep"):
            call.found.remove(path, certain=False)


HANDLERS: dict[str, Callable[[Invocation], None]] = {
    "tar": _tar,
    "unzip": _unzip,
    "zip": _zip,
    **dict.fromkeys(COMPRESSORS | DECOMPRESSORS, _compress),
}
