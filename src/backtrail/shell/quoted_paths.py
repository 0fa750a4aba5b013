"""The paths that code in another language, such as Python or JavaScript, has in quotes."""

import re
from collections.abc import Iterator
from itertools import islice

from backtrail import os_path
from backtrail.shell.call import Invocation
from backtrail.shell.path_forms import absolute
from backtrail.shell.values import plain

_MAX_CODE = 64_000
_MAX_LITERALS = 200
_LITERAL = re.compile(r"""(?<=['"`])(?:\w:(?=[\\/]))?[\w.\\/~@+-][\w .\\/~@+-]{0,255}(?=['"`])""")
_JOINING_CALL = re.compile(
    r"\b(?:join|joinpath|resolve|Path)\((?:[^()\n]|\([^()\n]{0,40}\)){0,200}"
)
_SLASH_BETWEEN = re.compile(r"""(?<=\w)['"] ?/ ?['"](?=[\w.])""")
_COMMA_BETWEEN = re.compile(r"""(?<=\w)['"], ?['"](?=[\w.])""")
_DELETES = r"unlink|\b(os|fs|Deno)\.remove|rename|rmtree|rmdir|\brm(Sync|_rf?|_f)?\(|move\("
_OVERWRITES = r"""write_(text|bytes)|writeFile|copy(File|2|tree)|\.copy\(\w|['"][wa]b?\+?['"]"""
_DELETING_CODE = re.compile(_DELETES)
_OVERWRITING_CODE = re.compile(_OVERWRITES, re.IGNORECASE)
_WRITING_CODE = re.compile(
    rf"{_DELETES}|{_OVERWRITES}|write|remove|replace\(|truncate|copy|dump|save|connect|\.to_"
    r"""|put_contents|['"]rb?\+['"]|system|exec|subproc""",
    re.IGNORECASE,
)


def suspect_in_line(call: Invocation, code: str) -> None:
    """For code on the command line: any quoted path, if it looks as if it writes."""
    if _WRITING_CODE.search(code[:_MAX_CODE]):
        for path in _quoted_paths(call, code[:_MAX_CODE]):
            call.found.suspect(path)


def suspect_in_script(call: Invocation, script: str) -> None:
    """A script mentions much that it only reads, and is run again and again, so less counts.

    Paths below the line's own folder are left out, since a name is evidence of whose a change is.
    """
    found = call.found
    code = found.read_text(call.path(script))()[:_MAX_CODE]
    deletes = _DELETING_CODE.search(code)
    for path in _quoted_paths(call, code) if deletes or _OVERWRITING_CODE.search(code) else ():
        real = found.locate(path, follow=True)
        is_at_risk = os_path.isfile(real) or (deletes and os_path.isdir(real))
        if is_at_risk and not real.startswith(found.start):
            found.suspect(path)


def _quoted_paths(call: Invocation, code: str) -> Iterator[str]:
    home = call.found.home
    # `home / ".cache" / "tool"` does not mean all of `.cache`.
    code = _JOINING_CALL.sub(lambda joined: _COMMA_BETWEEN.sub("/", joined[0]), code)
    code = _SLASH_BETWEEN.sub("/", code)
    folders = [call.cwd, home] if re.search("home|HOME|expanduser", code) else [call.cwd]
    for literal in islice(dict.fromkeys(_LITERAL.findall(code)), _MAX_LITERALS):
        literal = home + literal[1:] if literal.startswith("~/") else literal
        for path in dict.fromkeys(absolute(literal, folder) for folder in folders):
            is_file_name = (
                " " not in literal and os_path.splitext(literal)[1] and path == call.path(literal)
            )
            if is_file_name or os_path.lexists(plain(path)):
                yield path
