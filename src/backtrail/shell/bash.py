"""Walks a shell's syntax tree in the order that it would run, keeping variables and the folder.

Where a condition is known, only its branch is followed. Otherwise all are.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import partial

from tree_sitter import Node

from backtrail import os_path
from backtrail.shell import cmd, conditions, powershell
from backtrail.shell.collector import Collector
from backtrail.shell.commands import CommandResult, Commands, Exit, Return
from backtrail.shell.expansion import Expander, ShellState
from backtrail.shell.model import Effects, Language
from backtrail.shell.path_forms import IS_WINDOWS
from backtrail.shell.syntax import HEREDOCS, Heredoc, parse, text_of
from backtrail.shell.values import (
    DOUBT,
    SPLIT,
    UNKNOWN,
    Output,
    each_of,
    is_sure,
    plain,
    unknown_output,
    without_marks,
)

_MAX_DEPTH = 40
_DECLARED = ("variable_assignment", "variable_name", "word")
_MAX_VARIABLES = 500
_TRUNCATING = (">", ">|", "&>", ">&")
_APPENDING = (">>", "&>>")
_REDIRECTS = ("file_redirect", "herestring_redirect", "heredoc_redirect")


def evaluate(
    line: str, cwd: str, home: str, environment: Mapping[str, str] | None, language: Language
) -> Effects:
    cwd, home = without_marks(cwd), os_path.to_text(without_marks(home))
    variables: dict[str, str | None] = {"HOME": home}
    if IS_WINDOWS and environment is None:
        variables["USERPROFILE"] = home
    elif IS_WINDOWS and environment:
        environment = {name.upper(): value for name, value in environment.items()} | {**environment}
    if IS_WINDOWS and language != "bash" and environment is not None:
        # Only Git Bash sets it.
        variables["HOME"] = environment.get("HOME")
    shell = Shell(Collector(home, cwd), ShellState(os_path.normpath(cwd), variables, environment))
    with suppress(Exit, Return):
        if language == "bash":
            shell.run_source(without_marks(line), unknown_output)
        elif language == "cmd":
            cmd.Cmd(shell).run_source(without_marks(line))
        else:
            powershell.PowerShell(shell).run_source(without_marks(line))
    shell.found.effects.background |= shell.jobs > 0
    return shell.found.finish()


class Shell(Commands):
    def __init__(self, found: Collector, scope: ShellState) -> None:
        super().__init__(found, scope)
        self._heredocs: list[Heredoc] = []
        self._depth = 0

    def run_source(self, source: str, stdin: Output) -> CommandResult:
        root, is_whole = parse(source, self._heredocs)
        self.found.effects.complete &= is_whole
        return self.run(root, stdin)

    def run_other_shell(self, name: str, words: list[str], stdin: Output) -> CommandResult:
        if name in ("powershell", "pwsh"):
            return powershell.start(self, words[1:], stdin)
        return cmd.start(self, words[1:]) if name == "cmd" else cmd.start_batch(self, words)

    def run(self, node: Node, stdin: Output) -> CommandResult:
        if self._depth >= _MAX_DEPTH:
            self.found.effects.complete = False
            return CommandResult()
        self._depth += 1
        try:
            return _STATEMENTS.get(node.type, Shell._block)(self, node, stdin)
        except RecursionError:
            # Each kind of nesting has its limit, but together they can still fill the stack.
            self.found.effects.complete = False
            return CommandResult()
        finally:
            self._depth -= 1

    @property
    def _expander(self) -> Expander:
        return Expander(self.scope, self.found, self._substitute)

    def _substitute(self, node: Node) -> str:
        return self.in_subshell(partial(self.run, node, unknown_output)).text(self.found)

    def _block(self, node: Node, stdin: Output) -> CommandResult:
        return self._sequence(node.children, stdin)

    def _sequence(self, nodes: Iterable[Node], stdin: Output) -> CommandResult:
        results = []
        for node in nodes:
            if node.type == "&":
                self.jobs += 1
            elif node.is_named and node.child_count:
                results.append(self.run(node, stdin))
        if len(results) == 1:
            return results[0]
        return CommandResult(
            lambda: "".join(result.text(self.found) for result in results),
            results[-1].succeeds if results else None,
        )

    def _subshell(self, node: Node, stdin: Output) -> CommandResult:
        return self.in_subshell(partial(self._block, node, stdin))

    def _list(self, node: Node, stdin: Output, redirects: Sequence[Node] = ()) -> CommandResult:
        """`a && b || c`. The tree leans left, and may be deeper than the stack."""
        rest = []
        while node.type == "list":
            left, *between, right = node.children
            rest.append((any(child.type == "&&" for child in between), right))
            node = left
        result = self.guarded(partial(self.run, node, stdin))
        while rest:
            on_success, node = rest.pop()
            run = partial(self._redirected, node, stdin, () if rest else redirects)
            run = partial(self.guarded, run) if rest else run
            if result.succeeds is on_success:
                result = run()
            elif result.succeeds is None:
                # Commands mostly succeed, so what follows `&&` goes on in the same state.
                last = (
                    self._unless_it_stops(run)
                    if on_success
                    else self.branches([run, CommandResult])
                )
                result = CommandResult(
                    last.output, last.succeeds if last.succeeds != on_success else None
                )
        return result

    def _unless_it_stops(self, run: Callable[[], CommandResult]) -> CommandResult:
        with suppress(Exit, Return):
            return run()
        return CommandResult()

    def _pipeline(self, node: Node, stdin: Output, redirects: Sequence[Node] = ()) -> CommandResult:
        stages = [child for child in node.named_children if child.type != "comment"]
        result = CommandResult(stdin)
        for at, stage in enumerate(stages):
            last = redirects if at == len(stages) - 1 else ()
            # Output is worked out through every stage before it.
            piped = partial(result.text, self.found) if at < _MAX_DEPTH else unknown_output
            run = partial(self._redirected, stage, piped, last)
            result = run() if _starts_with_list(stage) else self.in_subshell(run)
        return CommandResult(result.output)

    def _redirected_statement(self, node: Node, stdin: Output) -> CommandResult:
        redirects = [child for child in node.children if child.type in _REDIRECTS]
        return self._redirected(node.child_by_field_name("body"), stdin, redirects)

    def _redirected(
        self, node: Node | None, stdin: Output, redirects: Sequence[Node]
    ) -> CommandResult:
        if node and not redirects:
            return self.run(node, stdin)
        # The grammar hangs the last command's redirections on the whole list or pipeline.
        if node and node.type == "list":
            return self._list(node, stdin, redirects)
        if node and node.type == "pipeline":
            return self._pipeline(node, stdin, redirects)
        if node and node.type == "command":
            return self._command(node, stdin, redirects)
        return self._with_redirects(
            redirects, stdin, lambda source: self.run(node, source) if node else CommandResult(str)
        )

    def _with_redirects(
        self, redirects: Sequence[Node], stdin: Output, run: Callable[[Output], CommandResult]
    ) -> CommandResult:
        files: list[tuple[str, Output]] = []
        for redirect in redirects:
            operator = next((c.type for c in redirect.children if not c.is_named), "")
            targets = [c for c in redirect.named_children if c.type != "file_descriptor"][:1]
            if not targets or redirect.type == "heredoc_redirect":
                continue
            # After another redirection, the grammar takes the `<<` of `<<<` for an error.
            before_it = redirect.prev_sibling if operator == "<" else None
            if operator == "<<<" or (before_it and text_of(before_it) == "<<"):
                stdin = partial(str, self._expander.text(targets[0]))
            elif targets[0].type == "process_substitution":
                printed = self.in_subshell(partial(self.run, targets[0], unknown_output))
                stdin = partial(printed.text, self.found) if operator == "<" else stdin
            elif operator == "<":
                stdin = self._input("".join(self._expander.words(targets)[:1]))
            elif operator in _TRUNCATING or operator in _APPENDING:
                if operator == ">&" and targets[0].type == "number":
                    continue
                is_output = text_of(redirect).lstrip("1&").startswith(">")
                for path in map(self.path, self._expander.words(targets)):
                    before = self.found.read_text(path) if operator in _APPENDING else str
                    self.found.overwrite(path, certain=operator in _TRUNCATING)
                    files += [(path, before)] if is_output else []
        result = run(stdin)
        for path, before in files:
            self.found.write_text(path, partial(self._appended, before, result))
        return CommandResult(str, result.succeeds) if files else result

    def _appended(self, before: Output, result: CommandResult) -> str:
        return CommandResult(before).text(self.found).removeprefix(UNKNOWN) + result.text(
            self.found
        )

    def _input(self, word: str) -> Output:
        number = word.removeprefix(HEREDOCS)
        if number == word or not number.isdecimal() or len(number) > 9:
            self.found.read(self.path(word))
            return self.found.read_text(self.path(word))
        if int(number) >= len(self._heredocs):
            return unknown_output
        body, expands = self._heredocs[int(number)]
        if expands and any(sign in body for sign in "$`\\") and self.afford(len(body)):
            # It expands as a quoted string does, and its substitutions run.
            root, _ = parse(': "' + body.replace('"', '\\"') + '"', self._heredocs)
            strings = root.children[0].children_by_field_name("argument") if root.children else []
            body = self._expander.text(strings[0]) if strings else UNKNOWN
        return lambda: body

    def _command(self, node: Node, stdin: Output, redirects: Sequence[Node] = ()) -> CommandResult:
        assignments, words, own = [], [], []
        for child in node.named_children:
            if child.type == "variable_assignment":
                assignments.append(child)
            elif child.type in _REDIRECTS:
                own.append(child)
            elif child.type == "subshell":
                return self.run(child, stdin)
            else:
                words.append(child)
        redirects = [*own, *redirects]
        # The grammar takes the words after a redirection for more of its targets.
        words += [word for r in redirects for word in r.children_by_field_name("destination")[1:]]
        expander = self._expander
        values = expander.words(words)
        variables = dict(map(self._assigned, assignments))
        return self._with_redirects(
            redirects, stdin, lambda source: self.run_command(values, source, variables)
        )

    def _assigned(self, node: Node) -> tuple[str, str]:
        name, value = text_of(node.children[0]), node.child_by_field_name("value")
        is_array = value is not None and value.type == "array"
        if value and is_array:
            text = SPLIT.join(
                self._expander.words([c for c in value.named_children if c.type != "comment"])
            )
        else:
            text = self._expander.text(value)
        if "[" in name:
            return name.partition("[")[0], UNKNOWN
        if node.children[1].type == "+=" and (before := self.scope.get(name)):
            self.found.budget.characters -= len(before)
            text = (SPLIT if is_array else "").join([before, text])
            text = text if self.found.budget.characters > 0 else UNKNOWN
        return name, text

    def _assignment(self, node: Node, stdin: Output) -> CommandResult:
        self._set(*self._assigned(node))
        return CommandResult(str)

    def _set(self, name: str, value: str) -> None:
        if len(self.scope.variables) < _MAX_VARIABLES or name in self.scope.variables:
            self.scope.variables[name] = value
        else:
            self.scope.has_unread_source = True

    def _declaration(self, node: Node, stdin: Output) -> CommandResult:
        children = node.named_children
        names = [text_of(child).partition("=")[0] for child in children[:_MAX_DEPTH]]
        # As in `export $(cat .env)`, names can be among what is expanded.
        computed = [child for child in children if child.type not in _DECLARED]
        words = [word.partition("=") for word in self._expander.words(computed)[:_MAX_VARIABLES]]
        values = {
            name: value + DOUBT for name, sign, value in words if sign and name.isidentifier()
        }
        names += values
        self.scope.has_unread_source |= bool(computed)
        if len(self.scope.shadowed) + len(self.scope.exported) > _MAX_VARIABLES:
            self.scope.has_unread_source = True
        elif node.children[0].type == "local":
            self.scope.shadowed = {n: self.scope.get(n) for n in names} | self.scope.shadowed
        elif node.children[0].type == "export" or "-x" in names:
            self.scope.exported |= frozenset(names)
        for name, value in values.items():
            self._set(name, value)
        return self._sequence((child for child in children if child.type in _DECLARED), stdin)

    def _unset(self, node: Node, stdin: Output) -> CommandResult:
        if len(self.scope.variables) < _MAX_VARIABLES:
            self.scope.variables |= dict.fromkeys(map(text_of, node.named_children[:_MAX_DEPTH]))
        return CommandResult(str)

    def _function(self, node: Node, stdin: Output) -> CommandResult:
        name, body = node.child_by_field_name("name"), node.child_by_field_name("body")
        if name and body and len(self.scope.functions) < _MAX_VARIABLES:
            self.scope.functions[text_of(name)] = body
        return CommandResult(str)

    def _negated(self, node: Node, stdin: Output) -> CommandResult:
        succeeds = self._block(node, stdin).succeeds
        return CommandResult(succeeds=None if succeeds is None else not succeeds)

    def _test(self, node: Node, stdin: Output) -> CommandResult:
        words: list[str] = []
        end = 0
        for word in conditions.words_of(node):
            is_sign = word.type == "test_operator" or not (word.is_named or word.type == "~")
            value = text_of(word) if is_sign else self._expander.text(word)
            # The grammar takes the `~` of a path for an operator.
            words.append(words.pop() + value if word.start_byte == end and words else value)
            end = word.end_byte
        return CommandResult(str, conditions.holds(words, self.scope.cwd, self.found))

    def _if(self, node: Node, stdin: Output) -> CommandResult:
        clauses = [child for child in node.children if child.type in ("elif_clause", "else_clause")]
        branches: list[Callable[[], CommandResult]] = []
        for clause in [node, *clauses]:
            parts = [c for c in clause.children if c.type not in ("elif_clause", "else_clause")]
            then = next((at for at, part in enumerate(parts) if part.type == "then"), 0)
            holds = (
                self.guarded(partial(self._sequence, parts[:then], stdin)).succeeds
                if then
                else True
            )
            if holds is not False:
                branches.append(partial(self._sequence, parts[then:], stdin))
            if holds:
                break
        else:
            branches.append(CommandResult)
        return branches[0]() if len(branches) == 1 else self.branches(branches)

    def _case(self, node: Node, stdin: Output) -> CommandResult:
        value = self._expander.text(node.child_by_field_name("value"))
        branches: list[Callable[[], CommandResult]] = []
        for item in (child for child in node.children if child.type == "case_item"):
            patterns = item.children_by_field_name("value")
            body = partial(self._sequence, item.named_children[len(patterns) :], stdin)
            if not is_sure(value):
                branches.append(partial(self.in_doubt, body))
            elif any(fnmatchcase(plain(value), self._expander.pattern(p)) for p in patterns):
                return body()
        return self.branches([*branches, CommandResult])

    def _for(self, node: Node, stdin: Output) -> CommandResult:
        variable, listed = (
            node.child_by_field_name("variable"),
            node.children_by_field_name("value"),
        )
        values = (
            self._expander.words(listed) if listed else (self.scope.get("@") or "").split(SPLIT)
        )
        return self._repeat(node, text_of(variable) if variable else "", values, stdin)

    def _while(self, node: Node, stdin: Output) -> CommandResult:
        for condition in node.children_by_field_name("condition"):
            name = condition.child_by_field_name("name")
            if name and text_of(name) == "read":
                names = [w for w in map(text_of, condition.named_children) if w.isidentifier()]
                if len(names) == 2:
                    lines = [line for line in stdin().split("\n") if line]
                    return self._repeat(node, names[1], lines, unknown_output)
        return self.branches([partial(self._block, node, stdin), CommandResult])

    def _repeat(self, loop: Node, name: str, values: list[str], stdin: Output) -> CommandResult:
        body = loop.child_by_field_name("body") or loop.children[-1]
        for at, value in enumerate(values):
            # Past the budget, one pass stands for the remaining ones.
            is_last = at < len(values) - 1 and not self.afford(body.end_byte - body.start_byte)
            self.scope.variables[name] = each_of(values[at:]) if is_last else value
            self._unless_it_stops(partial(self.run, body, stdin))
            if is_last:
                break
        return CommandResult()


def _starts_with_list(stage: Node) -> bool:
    """The grammar reads `cd a && b >c | d` as if `cd a` were in the pipeline's first stage."""
    while stage.type in ("pipeline", "redirected_statement"):
        stage = stage.children[0]
    return stage.type == "list"


_STATEMENTS: dict[str, Callable[[Shell, Node, Output], CommandResult]] = {
    "command": Shell._command,
    "list": Shell._list,
    "pipeline": Shell._pipeline,
    "redirected_statement": Shell._redirected_statement,
    "subshell": Shell._subshell,
    "variable_assignment": Shell._assignment,
    "declaration_command": Shell._declaration,
    "unset_command": Shell._unset,
    "function_definition": Shell._function,
    "negated_command": Shell._negated,
    "test_command": Shell._test,
    "if_statement": Shell._if,
    "case_statement": Shell._case,
    "for_statement": Shell._for,
    "while_statement": Shell._while,
}
