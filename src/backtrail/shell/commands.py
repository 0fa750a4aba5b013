"""Runs one command whose words are known: a builtin, a function, a script or a program."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from tree_sitter import Node

from backtrail import os_path
from backtrail.shell import conditions, programs
from backtrail.shell.call import Invocation, parse_arguments
from backtrail.shell.collector import Collector
from backtrail.shell.expansion import ShellState
from backtrail.shell.path_forms import absolute
from backtrail.shell.tables import (
    INTERPRETERS,
    OTHER_SHELLS,
    SETS_VARIABLES,
    SHELLS,
    WRAPPERS,
    Wrapper,
)
from backtrail.shell.values import (
    DOUBT,
    SPLIT,
    UNKNOWN,
    Output,
    each_of,
    is_sure,
    plain,
    unknown_output,
)

_MAX_NESTING = 12
_MAX_READERS = 50
_MAX_CHOICES = 500
_CALL_COST = 50
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_SHEBANG = re.compile(r"#![^\n]{0,80}\b(ba|z|da|k|a)?sh\b")
_OTHER_SHEBANG = re.compile(rf"#![^\n]{{0,80}}\b({'|'.join(INTERPRETERS.values())})")


class Exit(Exception):
    """The shell process ends here."""


class Return(Exception):
    """The function, the sourced file or the pass of a loop ends here."""


@dataclass
class CommandResult:
    output: Output = unknown_output
    succeeds: bool | None = None

    def text(self, found: Collector) -> str:
        """One output may be made of others, so both their depth and their size are limited."""
        budget = found.budget
        if budget.readers >= _MAX_READERS or budget.characters <= 0:
            return UNKNOWN
        budget.readers += 1
        text = self.output()
        budget.readers -= 1
        budget.characters -= _CALL_COST + len(text)
        return text


class Commands(ABC):
    def __init__(self, found: Collector, scope: ShellState) -> None:
        self.found = found
        self.scope = scope
        self.jobs = 0
        """Background jobs that nothing has waited for."""
        self._nesting = 0
        self._is_guarded = False

    @abstractmethod
    def run(self, node: Node, stdin: Output) -> CommandResult: ...

    @abstractmethod
    def run_source(self, source: str, stdin: Output) -> CommandResult: ...

    @abstractmethod
    def run_other_shell(self, name: str, words: list[str], stdin: Output) -> CommandResult:
        """`name` is one of `OTHER_SHELLS`, or a batch file."""

    def path(self, word: str) -> str:
        return absolute(word, self.scope.cwd)

    def afford(self, size: int) -> bool:
        """Whether that much more source may be evaluated."""
        size += _CALL_COST
        if size > self.found.budget.source:
            self.found.effects.complete = False
            return False
        self.found.budget.source -= size
        return True

    def in_subshell(self, run: Callable[[], CommandResult]) -> CommandResult:
        outer, self.scope = self.scope, self.scope.copy()
        was_guarded, self._is_guarded = self._is_guarded, False
        try:
            return run()
        except (Exit, Return):
            return CommandResult()
        finally:
            self.scope, self._is_guarded = outer, was_guarded

    def guarded(self, run: Callable[[], CommandResult]) -> CommandResult:
        """What comes next depends on its success."""
        was_guarded, self._is_guarded = self._is_guarded, True
        try:
            return run()
        finally:
            self._is_guarded = was_guarded

    def in_doubt(self, run: Callable[[], CommandResult]) -> CommandResult:
        """It probably does not run, so nothing that it does is certain."""
        was_sure, self.found.is_sure = self.found.is_sure, False
        try:
            return run()
        finally:
            self.found.is_sure = was_sure

    def branches(self, branches: list[Callable[[], CommandResult]]) -> CommandResult:
        """One of them runs. A variable that they leave different may have any of the values."""
        before, ends = self.scope, []
        for branch in branches:
            self.scope = before.copy()
            with suppress(Exit, Return):
                branch()
                ends.append(self.scope)
        self.scope = ends[0] if ends else before
        for other in ends[1:]:
            self.scope.functions |= other.functions
            self.scope.has_unread_source |= other.has_unread_source
            if other.cwd != self.scope.cwd:
                self.scope.cwd = plain(self.scope.cwd) + DOUBT
            for name, _ in self.scope.variables.items() ^ other.variables.items():
                values = [self.scope.get(name) or "", other.get(name) or ""]
                fits = sum(map(len, values)) < _MAX_CHOICES and SPLIT not in "".join(values)
                other.variables[name] = each_of(values) + DOUBT if fits else UNKNOWN
                self.scope.variables[name] = other.variables[name]
        return CommandResult()

    def run_command(
        self, words: list[str], stdin: Output, variables: dict[str, str]
    ) -> CommandResult:
        if not words:
            return CommandResult(str)
        if self._nesting >= _MAX_NESTING:
            self.found.effects.complete = False
            return CommandResult()
        self.scope.has_unread_source |= " ".join(words[:2]) in SETS_VARIABLES
        self._nesting += 1
        try:
            if body := self.scope.functions.get(words[0]):
                return self._function_call(body, words[1:], stdin, variables)
            return self._builtin(words, stdin) or self.run_program(words, stdin, variables)
        finally:
            self._nesting -= 1

    def _function_call(
        self, body: Node, arguments: list[str], stdin: Output, variables: dict[str, str]
    ) -> CommandResult:
        if not self.afford(body.end_byte - body.start_byte):
            return CommandResult()
        outer = self.scope.arguments
        self.scope.variables |= variables
        self.scope.arguments = [outer[0] if outer else UNKNOWN, *arguments]
        self.scope.shadowed, shadowed = {}, self.scope.shadowed
        try:
            return self.run(body, stdin)
        except Return:
            return CommandResult()
        finally:
            self.scope.variables |= self.scope.shadowed
            self.scope.arguments, self.scope.shadowed = outer, shadowed

    def _builtin(self, words: list[str], stdin: Output) -> CommandResult | None:
        scope, (name, *arguments) = self.scope, words
        match name:
            case "cd" | "pushd" | "popd":
                return self.change_folder(name, parse_arguments(arguments, ()).operands)
            case "eval":
                return self._script(" ".join(arguments), stdin)
            case "source" | "." if arguments:
                return self._source(arguments, stdin)
            case "exit":
                raise Exit
            case "return" | "break" | "continue":
                raise Return
            case "true" | ":" | "false":
                return CommandResult(str, name != "false")
            case "test":
                return CommandResult(str, conditions.holds(arguments, scope.cwd, self.found))
            case "trap" if arguments:
                self.in_subshell(partial(self._script, arguments[0], stdin, later=True))
            case "wait":
                self.jobs = 0
            case "read" | "mapfile" | "readarray" | "getopts" | "let":
                scope.variables |= dict.fromkeys(filter(str.isidentifier, arguments[:20]), UNKNOWN)
                if name not in ("getopts", "let"):
                    self._read_input(name, arguments, stdin)
            case "printf" if arguments[:1] == ["-v"] and arguments[2:]:
                printed = self.run_program([name, *arguments[2:]], stdin, {})
                scope.variables[arguments[1]] = printed.text(self.found)
            case "shopt" if "dotglob" in arguments:
                scope.globs_hidden = "-u" not in arguments
            case "shift" if scope.arguments:
                count = int(arguments[0]) if arguments[:1] in (["2"], ["3"]) else 1
                scope.arguments = scope.arguments[:1] + scope.arguments[1 + count :]
            case "set":
                parsed = parse_arguments(arguments, ("-o",), in_order=True)
                names = {"allexport": "-a", "errexit": "-e", "nounset": "-u"}
                given = {names.get(value, option) for option, value in parsed.options}
                scope.options = "".join(c for c in "aeu" if c in scope.options or f"-{c}" in given)
                if "--" in arguments:
                    scope.arguments = [scope.get("0") or UNKNOWN, *parsed.operands]
            case _:
                return None
        return CommandResult(str)

    def _read_input(self, builtin: str, arguments: list[str], stdin: Output) -> None:
        """It is in doubt, since an earlier command may have taken some of the input."""
        lines = [line + DOUBT for line in CommandResult(stdin).text(self.found).split("\n") if line]
        names = [word for word in arguments if word not in ("-r", "-t")]
        if len(names) == 1 and lines and not any(UNKNOWN in line for line in lines):
            self.scope.variables[names[0]] = lines[0] if builtin == "read" else SPLIT.join(lines)

    def change_folder(self, name: str, operands: list[str]) -> CommandResult:
        scope, found = self.scope, self.found
        if name == "popd":
            *stack, scope.cwd = scope.folder_stack or (scope.cwd,)
            scope.folder_stack = tuple(stack)
            return CommandResult()
        word = operands[0] if operands else scope.get("HOME") or ""
        target = self.path((scope.get("OLDPWD") or UNKNOWN) if word == "-" else word or ".")
        is_unchecked = not (self._is_guarded or "e" in scope.options or found.has_written)
        if not found.locate(target):
            # Relative paths now lead somewhere unknown.
            target = UNKNOWN
        elif is_unchecked and is_sure(target) and not found.is_folder(target):
            # In `cd gone; rm -rf *` the shell stays where it is.
            return CommandResult(str, False)
        if name == "pushd":
            scope.folder_stack = (*scope.folder_stack[-_MAX_NESTING:], scope.cwd)
        scope.variables["OLDPWD"] = scope.cwd
        scope.cwd = os_path.normpath(plain(target)) + (DOUBT if DOUBT in target else "")
        return CommandResult(str)

    def _script(self, source: str, stdin: Output, later: bool = False) -> CommandResult:
        if source == UNKNOWN or not self.afford(len(source)):
            self.scope.has_unread_source = True
            return CommandResult()
        # A trap runs when variables that are unset now have their values.
        self.scope.has_unread_source |= later or source.startswith(UNKNOWN)
        return self.run_source(source, stdin)

    def _source(self, words: list[str], stdin: Output) -> CommandResult:
        path = self.path(words[0])
        self.scope.variables["BASH_SOURCE"], outer = words[0], self.scope.get("BASH_SOURCE")
        # Virtual environments' scripts change only variables, and start many lines.
        is_activation = path.endswith("/bin/activate")
        try:
            return self._script(UNKNOWN if is_activation else self.found.read_text(path)(), stdin)
        except Return:
            return CommandResult()
        finally:
            self.scope.variables["BASH_SOURCE"] = outer

    def run_program(
        self, words: list[str], stdin: Output, variables: dict[str, str]
    ) -> CommandResult:
        name = programs.program_name(words[0])
        for length in (1, 2):
            if wrapper := WRAPPERS.get(" ".join([name, *words[1:length]])):
                return self._wrapped(wrapper, words[length:], stdin, variables)
        if name in SHELLS:
            return self._shell(words[1:], stdin, variables)
        is_batch = words[0].lower().endswith((".bat", ".cmd")) and not programs.is_known(name)
        if name in OTHER_SHELLS or is_batch:
            self.scope.variables |= variables
            run = partial(self.run_other_shell, name, words, stdin)
            return self.in_subshell(run) if self.afford(sum(map(len, words))) else CommandResult()
        if interpreter := INTERPRETERS.get(os_path.splitext(name)[1]):
            name, words = interpreter, [interpreter, *words]
        if "/" in words[0] and not programs.is_known(name):
            source = self.found.read_text(self.path(words[0]))()
            is_bare = source != UNKNOWN and not source.startswith("#!")
            if is_bare or _SHEBANG.match(source):
                return self._new_shell(source, words, stdin, variables)
            if other := _OTHER_SHEBANG.match(source):
                name, words = other[1], [other[1], *words]
        start = partial(self.start, variables=variables)
        call = Invocation(name, words[1:], self.scope.cwd, stdin, self.found, start)
        return CommandResult(programs.apply(call))

    def start(self, words: list[str], cwd: str, variables: dict[str, str] | None = None) -> Output:
        return self._run_in(cwd, words, unknown_output, variables or {}).output

    def _run_in(
        self, cwd: str, words: list[str], stdin: Output, variables: dict[str, str]
    ) -> CommandResult:
        def run() -> CommandResult:
            self.scope.cwd, self.scope.functions = cwd, {}
            return self.run_command(words, stdin, variables)

        return self.in_subshell(run)

    def _wrapped(
        self, wrapper: Wrapper, words: list[str], stdin: Output, variables: dict[str, str]
    ) -> CommandResult:
        valued = f"{wrapper.valued} {wrapper.folder}".split()
        arguments = parse_arguments(words, valued, in_order=True)
        if arguments.has(*wrapper.inert.split()):
            return CommandResult()
        self.found.effects.background |= wrapper.detaches
        command = arguments.operands[wrapper.skips :]
        start = next((at for at, word in enumerate(command) if not _ASSIGNMENT.match(word)), 0)
        variables = variables | {
            word.partition("=")[0]: word.partition("=")[2] for word in command[:start]
        }
        if command[start : start + 1] == ["cd"]:
            return self.run_command(command[start:], stdin, variables)
        folder = arguments.value(*wrapper.folder.split())
        cwd = self.path(folder) if folder else self.scope.cwd
        return self._run_in(cwd, command[start:], stdin, variables)

    def _shell(self, words: list[str], stdin: Output, variables: dict[str, str]) -> CommandResult:
        arguments = parse_arguments(words, ("-o", "-O", "--rcfile"), in_order=True)
        operands = arguments.operands
        if arguments.has("-n", "--version"):
            return CommandResult()
        if arguments.has("-c") and operands:
            source, operands = operands[0], operands[1:] or ["sh"]
        elif arguments.has("-s") or operands[:1] in ([], ["-"]):
            source, operands, stdin = stdin(), ["sh", *operands], unknown_output
        else:
            source = self.found.read_text(self.path(operands[0]))()
        options = "".join(letter for letter in "eu" if arguments.has(f"-{letter}"))
        return self._new_shell(source, operands, stdin, variables, options)

    def _new_shell(
        self,
        source: str,
        arguments: list[str],
        stdin: Output,
        variables: dict[str, str],
        options: str = "",
    ) -> CommandResult:
        def run() -> CommandResult:
            scope = self.scope
            scope.variables["HOME"] = scope.get("HOME") or self.found.home
            scope.start_program(variables | {"BASH_SOURCE": arguments[0]})
            scope.arguments, scope.options = arguments, options
            return self._script(source, stdin)

        if source == UNKNOWN:
            self.found.run_in(self.scope.cwd)
            self.found.has_written = True
            for word in arguments[1:]:
                self.found.suspect(self.path(word))
        return CommandResult(self.in_subshell(run).output)
