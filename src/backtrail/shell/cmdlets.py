"""What PowerShell's own commands do to files, mostly in terms of the programs that they mirror."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from backtrail import os_path
from backtrail.shell import conditions
from backtrail.shell.call import Invocation
from backtrail.shell.globs import expand_windows_glob
from backtrail.shell.path_forms import windows_path
from backtrail.shell.values import DOUBT, EVERY, MAX_MATCHES, UNKNOWN, Output, is_sure, plain

GivenArgument = tuple[str, list[str] | None]
"""A parameter's name, with the values after its colon if it has one; or "", and values."""

_COMMON = (
    "erroraction ea warningaction wa informationaction errorvariable ev outvariable ov encoding"
    " credential progressaction stream"
)
_SWITCHES = "recurse force whatif confirm verbose debug passthru nonewline"
_FILTERS = "filter include exclude"
_SYNONYMS = {"lp": "literalpath", "pspath": "literalpath", "filepath": "path", "fullname": "path"}
_SYNONYMS |= {"type": "itemtype", "target": "value", "args": "argumentlist", "wi": "whatif"}
_PROVIDER = re.compile(r"\w{2,}:(?!:)|registry::", re.IGNORECASE)


@dataclass
class BoundCall:
    """A call, with its arguments under their parameters' full names."""

    call: Invocation
    given: dict[str, list[str]]

    def has(self, name: str) -> bool:
        """`-Recurse:$false` does not count."""
        return any(self.given.get(name, ()))

    def value(self, name: str) -> str:
        return next(iter(self.given.get(name, ())), "")

    def path(self, word: str, cwd: str = "") -> str:
        if word[:1] == "~" and word[1:2] in ("", "/", "\\"):
            word = self.call.found.home + word[1:]
        return UNKNOWN if _PROVIDER.match(word) else windows_path(word, cwd or self.call.cwd)

    def paths(self, default: str = "") -> list[str]:
        """What `-Path` matches, `-LiteralPath` names, or else the pipeline gives."""
        if "path" in self.given:
            budget = self.call.found.budget
            return [
                match
                for word in filter(None, self.given["path"])
                for match in expand_windows_glob(self.path(word), budget, "*?[")
            ]
        words = self.given.get("literalpath") or ([default] if default else self.piped())
        return [self.path(word) for word in words if word]

    def targets(self) -> list[str]:
        """A filter leaves it open which of them are meant."""
        is_filtered = any(name in self.given for name in _FILTERS.split())
        return [path + DOUBT if is_filtered else path for path in self.paths()]

    def piped(self) -> list[str]:
        return [line for line in self.call.stdin().splitlines() if line][:MAX_MATCHES]

    def start(self, *words: str) -> Output:
        return self.call.start(list(words), self.call.cwd)


def _remove(bound: BoundCall) -> None:
    paths, found = bound.targets(), bound.call.found
    if bound.has("recurse"):
        for path in paths:
            found.remove(path)
        return
    bound.start("rm", *paths)
    # It takes an empty folder, and asks about any other.
    bound.start("rmdir", *(path.replace(EVERY, "") for path in paths if found.is_folder(path)))


def _move(bound: BoundCall) -> None:
    keeps = [] if bound.has("force") else ["-n"]
    for path in bound.targets():
        bound.start("mv", *keeps, path, bound.path(bound.value("destination") or "."))


def _copy(bound: BoundCall) -> None:
    for path in bound.targets():
        bound.start("cp", path, bound.path(bound.value("destination") or "."))


def _rename(bound: BoundCall) -> None:
    for path in bound.paths():
        folder = os_path.dirname(plain(path).rstrip("/"))
        bound.start("mv", "-nT", path, windows_path(bound.value("newname"), folder))


def _write(bound: BoundCall) -> Output:
    call = bound.call
    keeps = call.program == "add-content" or bound.has("append") or bound.has("noclobber")
    values = bound.given.get("value", bound.given.get("inputobject"))
    text = call.stdin if values is None else lambda: "\n".join(values)
    for path in bound.targets():
        call.found.overwrite(path, certain=not keeps)
        call.found.write_text(path, text)
    return call.stdin if call.program == "tee-object" else str


def _new(bound: BoundCall) -> Output:
    found, kind = bound.call.found, bound.value("itemtype").lower()
    folders = [bound.path(word) for word in bound.given.get("path", ["."])]
    name = bound.value("name")
    paths = [windows_path(name, folder) if name else folder for folder in folders]
    for path in paths:
        if bound.call.program == "mkdir" or kind.startswith("d"):
            found.make_folder(path)
        elif kind[:1] in ("s", "j", "h"):
            bound.start("ln", "-sfT" if bound.has("force") else "-sT", bound.value("value"), path)
        else:
            # With -Force it empties a file that is there.
            found.overwrite(path, certain=bound.has("force"))
    return lambda: "\n".join(paths)


def _download(bound: BoundCall) -> None:
    if file := bound.value("outfile"):
        bound.call.found.overwrite(bound.path(file))


def _archive(bound: BoundCall) -> None:
    path = bound.path(bound.value("destinationpath") or ".")
    bound.call.found.suspect(path)


def _list(bound: BoundCall) -> Output:
    found = bound.call.found
    names = [*bound.given.get("filter", ()), *bound.given.get("include", ())]
    tests = [word for name in names if name not in ("*", "*.*") for word in ("-o", "-iname", name)]
    tests = tests[1:] + ([] if bound.has("recurse") else ["-mindepth", "1", "-maxdepth", "1"])
    tests += [w for kind in ("file", "directory") if bound.has(kind) for w in ("-type", kind[0])]
    is_filtered = any(name in bound.given for name in ("exclude", "attributes", "depth", "hidden"))
    # Any test that `find` does not follow puts its matches in doubt.
    tests += ["-true"] if is_filtered else []

    def listing() -> str:
        lines = []
        for path in bound.paths(default="."):
            is_listed = found.is_folder(path) and (EVERY not in path or bound.has("recurse"))
            if is_listed:
                lines += bound.start("find", path, *tests)().split("\n")
            else:
                lines.append(path + DOUBT if names or is_filtered else path)
        if bound.has("recurse") and (word := bound.value("path")) and set(word) & set("*?"):
            # The last name is looked for at every depth.
            folder, name = os_path.split(bound.path(word))
            lines += bound.start("find", folder, "-iname", name)().split("\n")
        # An earlier command may have made what is missing now.
        return "\n".join(lines) or (UNKNOWN if found.has_written else "")

    return listing


def _item(bound: BoundCall) -> Output:
    return lambda: "\n".join(bound.paths())


def _read(bound: BoundCall) -> Output:
    return bound.start("cat", *bound.paths())


def _search(bound: BoundCall) -> None:
    if "path" in bound.given or "literalpath" in bound.given:
        _read(bound)
    else:
        for path in bound.piped():
            bound.call.found.read(path)


def _exists(bound: BoundCall) -> Output:
    test = {"leaf": "-f", "container": "-d"}.get(bound.value("pathtype").lower(), "-e")
    paths = bound.paths() or [""]
    holds = conditions.holds([test, paths[0]], bound.call.cwd, bound.call.found)
    return lambda: UNKNOWN if holds is None else "True" if holds else ""


def _join(bound: BoundCall) -> Output:
    children = [*bound.given.get("childpath", ()), *bound.given.get("additionalchildpath", ())]
    # It refuses an empty start, so that does not mean the root.
    starts = bound.given.get("path") or bound.piped() or [""]
    return lambda: "\n".join("/".join([start or UNKNOWN, *children]) for start in starts)


def _split(bound: BoundCall) -> Output:
    part = "name" if bound.has("leaf") else "parent"
    return lambda: "\n".join(member(v, part) for v in bound.given.get("path") or bound.piped())


def member(value: str, name: str) -> str:
    """A property of the file, or of the text, that `value` stands for."""
    if name in ("fullname", "path", "providerpath", "pspath", "tostring", "trim"):
        return value
    folder, leaf = os_path.split(plain(value).replace("\\", "/").rstrip("/"))
    stem, extension = os_path.splitext(leaf)
    parts = {"name": leaf, "basename": stem, "extension": extension}
    parts |= dict.fromkeys(("parent", "directory", "directoryname"), folder)
    return parts.get(name, UNKNOWN) + ("" if is_sure(value) else DOUBT)


class Cmdlet(NamedTuple):
    apply: Callable[[BoundCall], Output | None] | None
    """None for those that the evaluator carries out."""
    positional: str = "path"
    valued: str = ""
    switches: str = ""
    """Besides the common ones."""


_WEB = Cmdlet(
    _download,
    "uri",
    "outfile method headers body contenttype timeoutsec useragent",
    "usebasicparsing",
)
CMDLETS = {
    "remove-item": Cmdlet(_remove),
    "move-item": Cmdlet(_move, "path destination"),
    "copy-item": Cmdlet(_copy, "path destination", switches="container"),
    "rename-item": Cmdlet(_rename, "path newname"),
    "set-content": Cmdlet(_write, "path value", switches="asbytestream"),
    "add-content": Cmdlet(_write, "path value", switches="asbytestream"),
    "clear-content": Cmdlet(_write),
    "out-file": Cmdlet(_write, "path encoding", "inputobject width filepath", "append noclobber"),
    "tee-object": Cmdlet(_write, valued="inputobject filepath", switches="append"),
    "export-csv": Cmdlet(_write, "path delimiter", "", "append noclobber notypeinformation"),
    "export-clixml": Cmdlet(_write, valued="inputobject depth", switches="noclobber"),
    "new-item": Cmdlet(_new, valued="name itemtype type value target"),
    "mkdir": Cmdlet(_new, valued="name"),
    "invoke-webrequest": _WEB,
    "invoke-restmethod": _WEB,
    "expand-archive": Cmdlet(_archive, "path destinationpath"),
    "compress-archive": Cmdlet(_archive, "path destinationpath", "compressionlevel", "update"),
    "get-childitem": Cmdlet(_list, "path filter", "depth attributes", "file directory hidden name"),
    "get-item": Cmdlet(_item),
    "resolve-path": Cmdlet(_item, switches="relative"),
    "convert-path": Cmdlet(_item),
    "get-content": Cmdlet(_read, valued="totalcount tail head first last", switches="raw wait"),
    "select-string": Cmdlet(
        _search, "pattern path", "context", "simplematch casesensitive quiet list allmatches"
    ),
    "test-path": Cmdlet(_exists, valued="pathtype"),
    "join-path": Cmdlet(_join, "path childpath" + " additionalchildpath" * 8, switches="resolve"),
    "split-path": Cmdlet(_split, switches="parent leaf"),
    "set-location": Cmdlet(None),
    "push-location": Cmdlet(None),
    "pop-location": Cmdlet(None),
    "start-process": Cmdlet(
        None,
        "path argumentlist",
        "filepath args workingdirectory windowstyle verb redirectstandardoutput"
        " redirectstandarderror",
        "wait nonewwindow",
    ),
}
ALIASES = {
    alias: name
    for name, aliases in {
        "remove-item": "rm ri del erase rd rmdir",
        "move-item": "mv mi move",
        "copy-item": "cp cpi copy",
        "rename-item": "ren rni",
        "set-content": "sc",
        "add-content": "ac",
        "clear-content": "clc",
        "tee-object": "tee",
        "export-csv": "epcsv",
        "new-item": "ni",
        "mkdir": "md",
        "invoke-webrequest": "iwr curl wget",
        "invoke-restmethod": "irm",
        "get-childitem": "gci ls dir",
        "get-item": "gi",
        "resolve-path": "rvpa",
        "get-content": "gc cat type",
        "select-string": "sls",
        "set-location": "cd sl chdir",
        "push-location": "pushd",
        "pop-location": "popd",
        "get-location": "pwd gl",
        "start-process": "start saps",
        "invoke-expression": "iex",
        "foreach-object": "% foreach",
        "where-object": "? where",
        "select-object": "select",
        "sort-object": "sort",
        "write-output": "echo write",
    }.items()
    for alias in aliases.split()
}
HARMLESS = re.compile(
    r"(get|write|format|out|measure|test|convertto|convertfrom|compare|group|stop|wait)-\w+"
    r"|start-sleep|set-strictmode|set-executionpolicy|new-object|add-type|ft|fl|measure|sleep"
)
"""Other cmdlets, that change no file."""
METHODS = {
    "delete": ["rm", "-r"],
    "deletedirectory": ["rm", "-r"],
    "deletefile": ["rm"],
    "move": ["mv", "-T"],
    "moveto": ["mv", "-T"],
    "copy": ["cp"],
    "copyto": ["cp"],
    "createdirectory": ["mkdir"],
    **{f"writeall{what}": ["tee"] for what in ("text", "lines", "bytes")},
    **{f"appendall{what}": ["tee", "-a"] for what in ("text", "lines")},
    **{f"readall{what}": ["cat"] for what in ("text", "lines", "bytes")},
}
"""Of .NET's files and folders, each with the program that does the same."""


def destroys(name: str) -> bool:
    return CMDLETS[name].apply in (_remove, _move, _rename, _write)


def bind(cmdlet: Cmdlet, arguments: list[GivenArgument]) -> dict[str, list[str]] | None:
    """None if PowerShell would refuse them, or they have a parameter that the table lacks."""
    switches = f"{cmdlet.switches} {_SWITCHES} wi".split()
    own = f"{cmdlet.positional} literalpath lp pspath {cmdlet.valued} {_FILTERS}".split()
    given: dict[str, list[str]] = {}
    unnamed, rest = [], iter(arguments)
    for typed, values in rest:
        if not typed:
            unnamed.append(values or [])
            continue
        # Any start of a name will do. Where it fits several, PowerShell refuses the call.
        names = [*switches, *own, *_COMMON.split()]
        name = typed if typed in names else next((n for n in names if n.startswith(typed)), "")
        if not name:
            return None
        if values is None:
            values = ["True"] if name in switches else next(rest, ("", None))[1]
        given[_SYNONYMS.get(name, name)] = values or []
    taken = {"path" if name == "literalpath" else name for name in given}
    free = [name for name in cmdlet.positional.split() if name not in taken]
    for name, values in zip(free, unnamed, strict=False):
        given[name] = given.get(name, []) + values
    return given if len(unnamed) <= len(free) else None
