"""One start of a program, apart from the syntax of the shell that starts it."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from backtrail.shell.collector import Collector
from backtrail.shell.path_forms import absolute
from backtrail.shell.values import Output


@dataclass
class Arguments:
    operands: list[str] = field(default_factory=list)
    options: list[tuple[str, str]] = field(default_factory=list)

    def has(self, *names: str) -> bool:
        return any(name in names for name, _ in self.options)

    def values(self, *names: str) -> list[str]:
        return [value for name, value in self.options if name in names and value]

    def value(self, *names: str) -> str:
        return ["", *self.values(*names)][-1]


@dataclass
class Invocation:
    program: str
    words: list[str]
    cwd: str
    stdin: Output
    found: Collector
    start: Callable[[list[str], str], Output]
    """Evaluates a command that this one starts, in a folder."""

    def path(self, word: str) -> str:
        return absolute(word, self.cwd)

    def parse(self, valued: str = "") -> Arguments:
        return parse_arguments(self.words, valued.split())


def parse_arguments(words: list[str], valued: Collection[str], in_order: bool = False) -> Arguments:
    """As getopt does, for any option. `in_order` ends the options at the first operand."""
    parsed, rest = Arguments(), iter(words)
    for word in rest:
        if word == "--":
            parsed.operands += rest
        elif word[:1] != "-" or word == "-":
            parsed.operands += [word, *rest] if in_order else [word]
        elif word in valued:
            parsed.options.append((word, next(rest, "")))
        elif word.startswith("--") or word.partition("=")[0] in valued:
            name, _, value = word.partition("=")
            parsed.options.append((name, value))
        else:
            for end, letter in enumerate(word[1:64], 2):
                if f"-{letter}" in valued:
                    parsed.options.append((f"-{letter}", word[end:] or next(rest, "")))
                    break
                parsed.options.append((f"-{letter}", ""))
    return parsed
