"""Follows a line of `cmd.exe`, or a batch file."""

import re
from contextlib import suppress
from functools import partial
from itertools import dropwhile

from backtrail import os_path
from backtrail.shell import conditions
from backtrail.shell.commands import CommandResult, Commands, Exit
from backtrail.shell.globs import expand_windows_glob
from backtrail.shell.path_forms import windows_path
from backtrail.shell.values import DOUBT, MAX_SOURCE, UNKNOWN, plain, unknown_output

_MAX_DEPTH = 12
_TOKEN = re.compile(r'&&|\|\||[&|\n()]|\d?>&\d|\d?>>?|<|(?:"[^"\n]*"?|\^[\s\S]|[^\s&|<>()"^,;])+')
_VARIABLE = re.compile(r"%%|%~?(?:dp)?\d|%\*|%([^%\s]{1,100})%")
_SEPARATORS = ("&&", "||", "&", "|", "\n")
_SWITCHES = re.compile(r"(/-?[a-z?](:[-\w]*)?)+", re.IGNORECASE)
_INERT = frozenset(
    {"echo", "rem", "dir", "cls", "pause", "title", "ver", "chcp", "setlocal", "endlocal", "goto"}
)


def start(commands: Commands, words: list[str]) -> CommandResult:
    """`cmd`, given these arguments. Git Bash turns `//c` into `/c`."""
    words = [re.sub(r"^/(?=/\w$)", "", word) for word in words]
    at = next((at for at, word in enumerate(words) if word.lower() in ("/c", "/k")), len(words))
    line = " ".join(f'"{word}"' if " " in word else word for word in words[at + 1 :])
    is_program = line.count('"') == 2 and re.match(r'"[^"&<>|]+\.(exe|bat|cmd)"', line)
    if line.startswith('"') and not is_program:
        # It drops the first quote and the last, wherever that is.
        line = "".join(line[1:].rsplit('"', 1))
    return Cmd(commands).run_source(line)


def start_batch(commands: Commands, words: list[str]) -> CommandResult:
    found, path = commands.found, windows_path(words[0], commands.scope.cwd)
    source = found.read_text(path)()
    if source == UNKNOWN or not commands.afford(len(source)):
        return CommandResult(commands.start([UNKNOWN, *words[1:]], commands.scope.cwd))
    return Cmd(commands, [found.locate(path), *words[1:]]).run_source(source)


class Cmd:
    def __init__(self, commands: Commands, arguments: list[str] | None = None) -> None:
        """`arguments` are a batch file's, from its own path on."""
        self._commands = commands
        self._found = commands.found
        self._arguments = arguments

    def run_source(self, source: str) -> CommandResult:
        self._found.effects.complete &= len(source) <= MAX_SOURCE
        lines = source[:MAX_SOURCE].splitlines()[: None if len(source) <= MAX_SOURCE else -1]
        tokens: list[str] = []
        for line in lines:
            # Variables are put in before any of a line runs, so `set x=a & rd %x%` misses `a`.
            if not re.match(r"\s*@?(:|rem\b)", line, re.IGNORECASE):
                tokens += [*_TOKEN.findall(_VARIABLE.sub(self._variable, line)), "\n"]
            if line.count("(") <= line.count(")") and tokens.count("(") <= tokens.count(")"):
                self._run(tokens, 0)
                tokens = []
        self._run(tokens, 0)
        return CommandResult()

    def _variable(self, found: re.Match[str]) -> str:
        scope, typed = self._commands.scope, found[0]
        if name := found[1]:
            value = scope.cwd if name.upper() == "CD" else scope.get(name.upper())
            value = UNKNOWN if ":" in name else value
            self._found.budget.characters -= len(value or "")
            value = value if self._found.budget.characters > 0 else UNKNOWN
            # Only in a batch file is a variable that is not set empty.
            return typed if not value and self._arguments is None else value or ""
        if self._arguments is None:
            return typed
        if typed in ("%%", "%*"):
            return "%" if typed == "%%" else " ".join(self._arguments[1:])
        value = "".join(self._arguments[int(typed[-1]) :][:1])
        return os_path.dirname(value) + "/" if "dp" in typed else value

    def _run(self, tokens: list[str], depth: int) -> None:
        if depth > _MAX_DEPTH:
            self._found.effects.complete = False
            return
        at = 0
        while at < len(tokens):
            keyword = tokens[at].lstrip("@").lower()
            # These two take the rest of their line.
            end = _end_of(tokens, at, ("\n",) if keyword in ("if", "for") else _SEPARATORS)
            command, at = tokens[at:end], end + 1
            if keyword == "(":
                close = _end_of(command, 1, (")",))
                self._run(command[1:close], depth + 1)
                self._command(["rem", *command[close + 1 :]])
            elif keyword == "if":
                self._if(command[1:], depth + 1)
            elif keyword == "for":
                self._for(command[1:], depth + 1)
            elif tokens[end : end + 1] in (["&&"], ["||"]):
                self._commands.guarded(partial(self._command, command))
            else:
                self._command(command)

    def _if(self, tokens: list[str], depth: int) -> None:
        head = re.match(
            r"(/i )?(not )?(?:(exist|defined|errorlevel) \S+|\S+ (?:==|[a-z]{3}) \S+|\S+==\S+) ",
            " ".join(token.replace(" ", "_") for token in tokens[:6]).lower(),
        )
        if not head:
            return
        test, body = tokens[: head[0].count(" ")], tokens[head[0].count(" ") :]
        words = "".join(test[len(f"{head[1] or ''}{head[2] or ''}".split()) :]).partition("==")
        if head[3] == "exist":
            check = ["-e", self._paths(_unquoted(test[-1]))[0]]
        elif head[3] == "defined":
            check = ["-n", self._commands.scope.get(test[-1].upper()) or ""]
        else:
            check = [words[0], "=", words[2]] if words[1] and not head[1] else [UNKNOWN]
        holds = conditions.holds(["!", *check] if head[2] else check, ".", self._found)
        end = _end_of(body, 0, ("else", "ELSE"))
        for branch, is_taken in ((body[:end], holds is not False), (body[end + 1 :], not holds)):
            if is_taken and holds is None:
                with suppress(Exit):
                    self._run(branch, depth)
            elif is_taken:
                self._run(branch, depth)

    def _for(self, tokens: list[str], depth: int) -> None:
        if "(" not in tokens[1:]:
            return
        opening = tokens.index("(")
        close = _end_of(tokens, opening + 1, (")",))
        options, body = [token.lower() for token in tokens[:opening]], tokens[close + 2 :]
        items = [_unquoted(token) for token in tokens[opening + 1 : close]]
        if "/f" in options or "/l" in options:
            values = [UNKNOWN]
        elif "/r" in options:
            root = tokens[options.index("/r") + 1]
            root = "." if root[0] in "/%" else _unquoted(root)
            values = [path for item in items for path in self._below(f"{root}/{item}")]
        else:
            matches = [path for item in items for path in self._paths(item)]
            is_pattern = any(set(item) & set("*?") for item in items)
            is_wanted = partial(self._is_kind, "/d" in options)
            values = list(filter(is_wanted, matches)) if is_pattern else items
        use = re.compile(rf"%(~[a-z]*)?{re.escape(tokens[max(0, opening - 2)][-1])}")
        for value in values:
            if self._commands.afford(sum(map(len, body))):
                put = partial(_loop_value, value)
                self._run([use.sub(put, token) for token in body], depth)
            else:
                self._found.change(windows_path(value, self._commands.scope.cwd))

    def _is_kind(self, is_folder: bool, path: str) -> bool:
        return self._found.is_folder(path) == is_folder

    def _command(self, tokens: list[str]) -> CommandResult:
        words, rest = [], iter(tokens)
        for token in rest:
            if not re.fullmatch(r"\d?>(>|&\d)?|<", token):
                words.append(_unquoted(token))
            elif "&" not in token and (file := _unquoted(next(rest, ""))).lower() != "nul":
                path = windows_path(file, self._commands.scope.cwd)
                if token == "<":
                    self._found.read(path)
                else:
                    self._found.overwrite(path, certain=">>" not in token)
        if not words:
            return CommandResult()
        # A builtin needs no space after it, as in `cd..` and `rd/s`.
        glued = re.fullmatch(r"@?(cd|rd|rmdir|del|echo)([./\\].*)", words[0], re.IGNORECASE)
        words[:1] = glued.groups() if glued else [words[0].lstrip("@")]
        done = self._builtin(words[0].lower(), words[1:])
        return done or self._commands.run_program(words, unknown_output, {})

    def _builtin(self, name: str, words: list[str]) -> CommandResult | None:
        commands, found = self._commands, self._found
        switches = "".join(filter(_SWITCHES.fullmatch, words)).lower()
        operands = [word for word in words if word and not _SWITCHES.fullmatch(word)]
        paths = [windows_path(word, commands.scope.cwd) for word in operands]
        run = partial(commands.start, cwd=commands.scope.cwd)
        match name:
            case _ if name in _INERT or "/?" in switches:
                pass
            case "exit":
                raise Exit
            case "cd" | "chdir" | "pushd" | "popd":
                folder = windows_path(" ".join(operands) or ".", commands.scope.cwd)
                commands.change_folder("cd" if name == "chdir" else name, [folder])
            case "set":
                variable, _, value = " ".join(operands).partition("=")
                commands.scope.variables[variable.upper()] = UNKNOWN if switches else value
                commands.scope.exported |= {variable.upper()}
            case "rd" | "rmdir" if "/s" in switches:
                for path in paths:
                    found.remove(path)
            case "rd" | "rmdir":
                run(["rmdir", *paths])
            case "del" | "erase":
                doubt = DOUBT if "/a" in switches or "/p" in switches else ""
                for path in paths:
                    pattern = path + "/*" if found.is_folder(path) else path
                    files = self._below(pattern) if "/s" in switches else self._paths(pattern)
                    run(["rm", *(file + doubt for file in files)])
            case "move" | "copy" if paths:
                target = paths[-1] if paths[1:] else commands.scope.cwd
                for source in (m for path in paths[:-1] or paths for m in self._paths(path)):
                    run(["mv" if name == "move" else "cp", source, target])
            case "ren" | "rename" if len(paths) == 2:
                for source in self._paths(paths[0]):
                    new = os_path.dirname(plain(source)) + "/" + operands[1].replace("*", UNKNOWN)
                    run(["mv", "-nT", source, new])
            case "md" | "mkdir":
                run(["mkdir", *paths])
            case "mklink" if len(paths) == 2:
                run(["ln", "-sT", paths[1], paths[0]])
            case "type":
                run(["cat", *paths])
            case "call" | "start":
                found.effects.background |= name == "start" and "/wait" not in words
                command = list(dropwhile(lambda word: word[:1] in ("", "/"), words))
                commands.run_command(["cmd", "/c", *command], unknown_output, {})
            case _:
                return None
        return CommandResult()

    def _paths(self, word: str) -> list[str]:
        path = windows_path(word, self._commands.scope.cwd)
        return expand_windows_glob(path, self._found.budget, "*?")

    def _below(self, word: str) -> list[str]:
        """What has the last name of `word`, at any depth."""
        folder, name = os_path.split(windows_path(word, self._commands.scope.cwd))
        tests = [] if plain(name) in ("*", "*.*") else ["-iname", name]
        return self._commands.start(["find", folder or UNKNOWN, *tests], folder)().splitlines()


def _end_of(tokens: list[str], start: int, ends: tuple[str, ...]) -> int:
    """Where one of `ends` next stands outside parentheses."""
    depth = 0
    for at in range(start, len(tokens)):
        if depth <= 0 and tokens[at] in ends:
            return at
        depth += (tokens[at] == "(") - (tokens[at] == ")")
    return len(tokens)


def _unquoted(token: str) -> str:
    return re.sub(r'"([^"]*)"?|\^(.)', r"\1\2", token)


def _loop_value(value: str, use: re.Match[str]) -> str:
    """`%~nxi` and its like give a part of the path."""
    return value if use[1] in (None, "~", "~f") else UNKNOWN
