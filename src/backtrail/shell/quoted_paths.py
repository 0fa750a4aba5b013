"""The paths that code in another language, such as Python or JavaScript, has in quotes."""

import re
from collections.abc import Iterator
from itertools import islice

from backtrail import os_path
from backtrail.shell.call import Invocation
from backtrail.shell.globs import expand_glob
from backtrail.shell.values import STAR, plain

_MAX_CODE = 64_000
_MAX_LITERALS = 200
_LITERAL = re.compile(r"""(?<=['"`}])[\w.\\/~@+-][^'"`{}\n]{0,255}(?=['"`])""")
"""After a brace comes the end of a template, as in `f"{home}/notes"`."""
_FILE_NAME = re.compile(r"(\w:)?[\w.\\/~@+-]*\w\.\w+")
_WIDE_GLOB = re.compile(r"[./]*[^/*]*\*")
"""A route such as `/*` does not mean all that is in the root, or in the home folder."""
_HOME = re.compile(r"\b(home(_?[dD]ir)?|HOME|USERPROFILE|expanduser)\b")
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
        if is_at_risk and found.is_outside(real):
            found.suspect(path)


def _quoted_paths(call: Invocation, code: str) -> Iterator[str]:
    home = call.found.home
    # `home / ".cache" / "tool"` does not mean all of `.cache`.
    code = _JOINING_CALL.sub(lambda joined: _COMMA_BETWEEN.sub("/", joined[0]), code)
    code = _SLASH_BETWEEN.sub("/", code)
    may_join_home = _HOME.search(code)
    for literal in islice(dict.fromkeys(_LITERAL.findall(code)), _MAX_LITERALS):
        forms = [home + literal[1:] if literal.startswith("~/") else literal]
        if _FILE_NAME.fullmatch(literal):
            yield call.path(forms[0])
        if _WIDE_GLOB.match(literal):
            forms = forms if literal[0] != "/" else []
        elif may_join_home:
            forms.append(f"{home}/{literal}")
        for form in forms:
            matches = expand_glob(form.replace("*", STAR), call.cwd, call.found.budget)
            yield from (path for path in map(call.path, matches) if os_path.lexists(plain(path)))
