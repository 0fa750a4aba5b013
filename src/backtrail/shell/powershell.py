"""Follows PowerShell statements in the order that they would run.

Programs, the folder and the environment are left to `Commands`, which every shell shares.
"""

import base64
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import pairwise

from backtrail import os_path
from backtrail.shell import cmdlets
from backtrail.shell.call import Invocation
from backtrail.shell.cmdlets import BoundCall, GivenArgument
from backtrail.shell.commands import CommandResult, Commands, Exit, Return
from backtrail.shell.path_forms import IS_WINDOWS, windows_path
from backtrail.shell.powershell_syntax import (
    Piece,
    Statement,
    keyword_of,
    parse,
    separated_by,
    sign_of,
)
from backtrail.shell.powershell_values import Expressions, truth
from backtrail.shell.values import (
    DOUBT,
    UNKNOWN,
    Output,
    each_of,
    unknown_output,
    without_marks,
)

_MAX_DEPTH = 30
_BLOCKS = frozenset({"while", "for", "do", "until", "switch", "try", "catch", "finally", "trap"})
_BLOCKS |= {"begin", "process", "end"}
_PATH_LIKE = re.compile(r"\A[^\n]*[/\\][^\n]*\Z")
_PROGRAMS_ELSEWHERE = frozenset({"rm", "rmdir", "mv", "cp", "ls", "cat", "mkdir", "tee", "sort"})
"""Aliases on Windows only."""
_VALUED_OPTIONS = ("executionpolicy", "ep", "windowstyle", "inputformat", "outputformat", "version")


def start(commands: Commands, words: list[str], stdin: Output) -> CommandResult:
    """`powershell` or `pwsh`, given these arguments."""
    shell, rest = PowerShell(commands), iter(words)
    for word in rest:
        option = word[1:].lower() if word[:1] in ("-", "/") and word[1:].isalpha() else ""
        if not option or "command".startswith(option) or "file".startswith(option):
            command = [*rest] if option else [word, *rest]
            if option[:1] == "f" and command:
                command = ["&", *("'" + each.replace("'", "''") + "'" for each in command)]
                command[2:] = [re.sub(r"^'(-\w+)'$", r"\1", each) for each in command[2:]]
            return shell.run_source(stdin() if command == ["-"] else " ".join(command))
        if option == "ec" or "encodedcommand".startswith(option):
            with suppress(ValueError):
                source = base64.b64decode(next(rest, "")).decode("utf-16-le")
                return shell.run_source(without_marks(source))
        elif option == "wd" or (len(option) > 1 and "workingdirectory".startswith(option)):
            commands.scope.cwd = windows_path(next(rest, ""), commands.scope.cwd)
        elif any(name.startswith(option) for name in _VALUED_OPTIONS):
            next(rest, "")
    return shell.run_source(stdin())


class PowerShell(Expressions):
    def __init__(self, commands: Commands) -> None:
        super().__init__(commands)
        self._functions: dict[str, tuple[Piece, Piece | None]] = {}
        """The body, and the parameters if they stand before it."""
        self._lists: set[str] = set()
        """The variables that are lists even with one item."""
        self._depth = 0

    def run_source(self, source: str) -> CommandResult:
        statements, is_whole = parse(source)
        self._found.effects.complete &= is_whole and UNKNOWN not in source
        return self._statements(statements)

    def _statements(self, statements: tuple[Statement, ...]) -> CommandResult:
        if self._depth >= _MAX_DEPTH:
            self._found.effects.complete = False
            return CommandResult()
        self._depth += 1
        try:
            results = [self._statement(words) for words in statements if words]
        finally:
            self._depth -= 1
        return CommandResult(lambda: "\n".join(result.text(self._found) for result in results))

    def _block(self, block: Piece) -> CommandResult:
        """For one that may run many times."""
        if not self._commands.afford(len(block.text)):
            return CommandResult()
        try:
            return self._statements(block.statements)
        except Return:
            return CommandResult()

    def _statement(self, words: Statement) -> CommandResult:
        keyword = keyword_of(words[0])
        if len(words) > 1 and sign_of(words[1]) in ("=", "+="):
            name, values = words[0][0].text, self._lines(self._statements((words[2:],)))
            if any(word[0].kind == "@(" for word in words[2:3]):
                self._lists.add(name)
            if sign_of(words[1]) == "+=":
                values = self._add(self._get(name), values, name in self._lists)
            self._set(name, values)
            return CommandResult(str)
        if keyword in ("exit", "throw"):
            raise Exit
        if keyword in ("return", "break", "continue"):
            self._statements((words[1:],))
            raise Return
        if keyword in ("if", "foreach", "function", "param") or keyword in _BLOCKS:
            return self._compound(keyword, words)
        if sign_of(words[-1]) == "&":
            self._found.effects.background, words = True, words[:-1]
        chain = separated_by(words, "&&", "||")
        for pipeline in chain[:-1]:
            self._commands.guarded(partial(self._pipeline, pipeline))
        return self._pipeline(chain[-1])

    def _compound(self, keyword: str, words: Statement) -> CommandResult:
        """Another statement may follow its last block on the same line."""
        clauses: list[tuple[str, Piece | None, Piece]] = []
        name, head, end = "", None, 0
        for end, word in enumerate(words, 1):
            name = name or keyword_of(word)
            head = next((piece for piece in word if piece.kind == "("), head)
            if word[0].kind == "{" or (head and keyword == "param"):
                clauses.append((name, head, word[0]))
                name, head = "", None
                follows = keyword_of(words[end]) if end < len(words) else ""
                if follows not in ("else", "elseif", "catch", "finally", "while", "until"):
                    break
        if keyword == "if":
            self._if(clauses)
        for name, head, block in [] if keyword in ("if", "param") else clauses:
            if name == "function":
                self._functions[keyword_of(words[1])] = block, head
            elif name == "foreach" and head and len(loop := head.statements[0]) > 2:
                self._repeat(loop[0][0].text, self._lines(self._statements((loop[2:],))), block)
            elif name in ("catch", "trap"):
                self._commands.branches([partial(self._block, block), CommandResult])
            else:
                self._forget_variables(head.text if head else "")
                self._block(block)
        self._statements((words[end:],))
        return CommandResult()

    def _if(self, clauses: list[tuple[str, Piece | None, Piece]]) -> CommandResult:
        branches: list[Callable[[], CommandResult]] = []
        for _, condition, block in clauses:
            holds = truth(self._piece(condition)) if condition else True
            if holds is not False:
                branches.append(partial(self._statements, block.statements))
            if holds:
                break
        else:
            branches.append(CommandResult)
        return branches[0]() if len(branches) == 1 else self._commands.branches(branches)

    def _repeat(self, name: str, values: list[str], block: Piece) -> CommandResult:
        results = []
        for at, value in enumerate(values):
            # Past the budget, one pass stands for the remaining ones.
            is_last = self._found.budget.source < 4 * len(block.text) + 2_000
            self._set(name, [each_of(values[at:]) if is_last else value])
            results.append(self._block(block))
            if is_last:
                break
        return CommandResult(lambda: "\n".join(result.text(self._found) for result in results))

    def _pipeline(self, words: Statement) -> CommandResult:
        result = CommandResult(str)
        for stage in separated_by(words, "|")[:_MAX_DEPTH]:
            kept, files, rest = [], [], iter(stage)
            for word in rest:
                if ">" not in (sign := sign_of(word)):
                    kept.append(word)
                elif "&" not in sign and (target := next(rest, None)):
                    files += [(path, ">>" in sign) for path in self._word(target)]
            if kept:
                result = self._stage(kept, partial(result.text, self._found))
            for path, appends in files:
                given = {"literalpath": [path], "append": ["True"] if appends else []}
                self._cmdlet("out-file", given, partial(result.text, self._found))
        return result

    def _stage(self, words: Statement, stdin: Output) -> CommandResult:
        first = words[0]
        if (sign_of(first) == "&" or first == [Piece("bare", ".")]) and words[1:]:
            if words[1][0].kind == "{":
                return self._call(words[1][0], None, self._arguments(words[2:]))
            return self._command("".join(self._word(words[1])[:1]), words[2:], stdin)
        if not re.match(r"[^\[\d!@-]|\d+[a-z]", keyword_of(first)):
            values = self._expression(words)
            return CommandResult(lambda: "\n".join(values))
        if short := re.fullmatch(r"cd(\.\.|\\)", keyword_of(first)):
            return self._command("cd", [[Piece("text", short[1])]], stdin)
        if len(first) > 1 and first[1].kind == "(":
            return self._command(first[0].text, [first[1:], *words[1:]], stdin)
        return self._command("".join(self._word(first)), words[1:], stdin)

    def _command(self, typed: str, words: Statement, stdin: Output) -> CommandResult:
        name = typed.lower()
        if name in self._functions:
            return self._call(*self._functions[name], self._arguments(words))
        if IS_WINDOWS or name not in _PROGRAMS_ELSEWHERE:
            name = cmdlets.ALIASES.get(name, name)
        blocks = [word[0] for word in words if word[0].kind == "{"]
        if name == "foreach-object" and blocks:
            return self._repeat("_", self._lines(CommandResult(stdin)), blocks[-1])
        if name in ("where-object", "select-object", "sort-object", "foreach-object"):
            doubt = "" if name == "sort-object" else DOUBT
            return CommandResult(lambda: "\n".join(v + doubt for v in stdin().split("\n") if v))
        arguments = self._arguments(words)
        values = [value for _, given in arguments for value in given or ()]
        if any(re.search("variable$|^[eo]v$", word) for word in (name, *dict(arguments))):
            self._forget_variables(" $".join(["", *values]))
        if name in cmdlets.CMDLETS and (IS_WINDOWS or name not in _PROGRAMS_ELSEWHERE):
            given = cmdlets.bind(cmdlets.CMDLETS[name], arguments)
            if given is not None:
                return self._cmdlet(name, given, stdin)
            run = partial(self._program, typed.lower(), words, arguments, stdin)
            # `curl` and `wget` are aliases only in Windows PowerShell.
            return run() if typed in ("curl", "wget") else self._commands.in_doubt(run)
        if name == "write-output":
            return CommandResult(lambda: "\n".join(values))
        if name == "get-location":
            return CommandResult(partial(str, self._commands.scope.cwd))
        if name == "invoke-expression":
            return self._script(" ".join(values) or stdin())
        if name.endswith(".ps1"):
            return self._script_file(windows_path(typed, self._commands.scope.cwd), arguments)
        if cmdlets.HARMLESS.fullmatch(name):
            return CommandResult(stdin if name == "out-string" else unknown_output)
        self._found.effects.background |= name in ("start-job", "start-threadjob")
        return self._program(typed, words, arguments, stdin)

    def _program(
        self, name: str, words: Statement, arguments: list[GivenArgument], stdin: Output
    ) -> CommandResult:
        spelling = {text.lower(): text for w in words if (text := w[0].text.partition(":")[0])}
        line = [name]
        for parameter, values in arguments:
            option = spelling.get(f"-{parameter}", "") if parameter else ""
            joined = [f"{option}:{value}" if option else value for value in values or ()]
            line += [option] if values is None else joined
        home = self._found.home
        line = [re.sub(r"^~(?=[/\\]|$)", lambda _: home, word) for word in line if word != "--%"]
        return self._commands.run_program(line, stdin, {})

    def _cmdlet(self, name: str, given: dict[str, list[str]], stdin: Output) -> CommandResult:
        commands = self._commands
        bound = BoundCall(
            Invocation(name, [], commands.scope.cwd, stdin, self._found, commands.start), given
        )
        if bound.has("whatif"):
            return CommandResult(str)
        if cmdlets.destroys(name) and any(UNKNOWN in path for path in bound.paths()):
            # Its path was made in a way that is not followed, but from what the line spells out.
            for word, cwd in filter(lambda each: _PATH_LIKE.search(each[0]), self._mentioned):
                self._found.suspect(bound.path(word, cwd))
            self._mentioned.clear()
        if apply := cmdlets.CMDLETS[name].apply:
            return CommandResult(apply(bound) or str)
        if name == "start-process":
            self._found.effects.background |= not bound.has("wait")
            for stream in ("redirectstandardoutput", "redirectstandarderror"):
                self._found.overwrite(bound.path(bound.value(stream)))
            line = " ".join(given.get("argumentlist", ()))
            words = [word.replace('"', "") for word in re.findall(r'(?:"[^"]*"|\S)+', line)]
            folder = bound.path(bound.value("workingdirectory") or ".")
            return CommandResult(commands.start([bound.value("path"), *words], folder))
        builtin = {"set-location": "cd", "push-location": "pushd"}.get(name, "popd")
        return commands.change_folder(builtin, [*bound.paths(default="."), "."])

    def _script(self, source: str) -> CommandResult:
        if UNKNOWN in source or not self._commands.afford(len(source)):
            self._commands.scope.has_unread_source = True
            self._found.run_in(self._commands.scope.cwd)
            return CommandResult()
        return self.run_source(source)

    def _script_file(self, path: str, arguments: list[GivenArgument]) -> CommandResult:
        # Virtual environments' scripts change only variables, and start many lines.
        is_activation = path.lower().endswith("/activate.ps1")
        source = UNKNOWN if is_activation else self._found.read_text(path)().removeprefix("\ufeff")
        if source == UNKNOWN:
            return self._script(source)
        statements, is_whole = parse(source)
        self._found.effects.complete &= is_whole
        outer = self._get("psscriptroot")
        self._set("psscriptroot", [os_path.dirname(self._found.locate(path))])
        with suppress(Exit):
            self._call(Piece("{", source, statements), None, arguments)
        self._set("psscriptroot", outer)
        return CommandResult()

    def _call(
        self, body: Piece, head: Piece | None, arguments: list[GivenArgument]
    ) -> CommandResult:
        """Of a function, a script or a block."""
        pieces = [piece for words in body.statements[:3] for word in words for piece in word]
        head = head or next((b for a, b in pairwise(pieces) if a.text.lower() == "param"), None)
        declared = re.findall(
            r"(\[switch\]\s*)?\$(\w+)\s*(?:=\s*([^,\n]*))?", head.text.lower() if head else ""
        )
        switches = " ".join(name for switch, name, _ in declared if switch)
        valued = " ".join(name for switch, name, _ in declared if not switch)
        given = cmdlets.bind(cmdlets.Cmdlet(None, valued, switches=switches), arguments)
        for _, name, default in declared:
            values = [UNKNOWN] if default or given is None else []
            self._set(name, (given or {}).get(name, values))
        self._set("args", [value for _, values in arguments for value in values or ()])
        return self._block(body)
