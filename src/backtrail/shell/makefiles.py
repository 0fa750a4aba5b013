"""Follows `make` into the recipes of its goals, for what they may do outside the line's folder.

Both sides of a conditional are read, and no target counts as up to date, so nothing is certain.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

from backtrail import os_path
from backtrail.shell.call import Arguments, Invocation
from backtrail.shell.values import MAX_PATH, UNKNOWN, plain

RUNNERS = frozenset({"make", "gmake"})
_NAMES = ("GNUmakefile", "makefile", "Makefile")
_BUILT_IN = {"MAKE": "make", "RM": "rm -f", "CC": "cc", "CXX": "g++"}
_MAX_FILES = 8
_MAX_REFERENCES = 5_000
_MAX_TARGETS = 5_000
_MAX_DEPTH = 12
_CONTINUATION = re.compile(r"\\\r?\n\t?")
_COMMENT = re.compile(r"(?<!\\)#.*")
_INCLUDE = re.compile(r"[-s]?include\s(.*)")
_DEFINE = re.compile(r"(?:override |export )*define\s+([\w.-]+)")
_ASSIGNMENT = re.compile(r"(?:override |export )*([\w.-]+)\s*(:{0,3}|[?+!])=\s*(.*)")
_RULE = re.compile(r"([^:]+)::?([^;=]*)(?:;(.*))?")
_BRACKET = re.compile(r"[(){}]")
_KEEP_THEIR_PATHS = ("wildcard", "abspath", "realpath", "strip", "sort")


def follow(call: Invocation, arguments: Arguments) -> None:
    found = call.found
    given = dict(word.partition("=")[::2] for word in arguments.operands if "=" in word)
    # The number after `-j` is optional, so it is among the operands.
    goals = [w for w in arguments.operands if not ("=" in w or w.isdecimal() or UNKNOWN in w)]
    makefile = _Makefile(call, given)
    usual = [name for name in _NAMES if os_path.exists(plain(call.path(name)))]
    with found.outside_only():
        for name in arguments.values("-f", "--file", "--makefile") or usual[:1] or _NAMES[-1:]:
            makefile.read(name)
        for line in makefile.recipes_for(goals):
            if found.budget.source < len(line):
                return
            call.start(["sh", "-c", line], call.cwd)


class _Rule(NamedTuple):
    prerequisites: list[str]
    recipe: list[str]


class _Makefile:
    def __init__(self, call: Invocation, given: Mapping[str, str]) -> None:
        self._call = call
        self._given = given
        self._variables = {**_BUILT_IN, "CURDIR": call.cwd}
        self._rules: dict[str, list[_Rule]] = defaultdict(list)
        self._files_left = _MAX_FILES
        self._references_left = _MAX_REFERENCES

    def read(self, name: str) -> None:
        self._files_left -= 1
        if self._files_left < 0:
            return
        text = self._call.found.read_text(self._call.path(name))().removeprefix("\ufeff")
        lines = iter(_CONTINUATION.sub(" ", text).splitlines())
        recipe: list[str] | None = None
        for whole in lines:
            line = _COMMENT.sub("", whole).strip()
            if whole.startswith("\t") and recipe is not None:
                recipe.append(whole)
            elif define := _DEFINE.match(line):
                body = iter(lambda: next(lines, "endef").strip(), "endef")
                self._variables[define[1]] = "\n".join(body)
            elif assignment := _ASSIGNMENT.match(line):
                self._assign(*assignment.groups())
                recipe = None
            elif include := _INCLUDE.match(line):
                for included in self._expand(include[1]).split():
                    self.read(included)
            elif ":" in line and (rule := _RULE.fullmatch(line)):
                recipe = [rule[3]] if rule[3] else []
                needed = self._expand(rule[2]).replace("|", " ").split()
                for target in self._expand(rule[1]).split():
                    self._rules[target].append(_Rule(needed, recipe))

    def _assign(self, name: str, operator: str, value: str) -> None:
        variables = self._variables
        if operator == "?":
            variables.setdefault(name, f"$${{{name}:-{value}}}" if name.isidentifier() else value)
        elif operator == "+":
            variables[name] = f"{variables.get(name, '')} {value}"
        elif operator == "!":
            variables[name] = f"$(shell {value})"
        else:
            variables[name] = self._expand(value).replace("$", "$$") if operator else value

    def recipes_for(self, goals: list[str]) -> Iterator[str]:
        """A goal's own lines come before its prerequisites', in case the limit is reached."""
        first = [name for name in self._rules if name[0] != "." and "%" not in name][:1]
        pending = goals or self._expand(self._variables.get(".DEFAULT_GOAL", "")).split() or first
        for target in pending:
            for needed, recipe in self._rules.pop(target, ()):
                if len(pending) > _MAX_TARGETS:
                    return
                pending += needed
                self._variables |= {"@": target, "<": "".join(needed[:1]), "^": " ".join(needed)}
                for line in recipe:
                    yield from (part.lstrip("@+- \t") for part in self._expand(line).split("\n"))

    def _expand(self, text: str, depth: int = 0) -> str:
        """What only the shell can know is left to it, as `${NAME}` or `$(command)`."""
        parts, at = list[str](), 0
        while (start := text.find("$", at)) >= 0:
            self._references_left -= 1
            if self._references_left < 0 or depth > _MAX_DEPTH:
                return UNKNOWN
            end = _end_of_reference(text, start + 1)
            reference = text[start + 1 : end]
            value = self._value(reference[1:-1] or reference, depth + 1)
            parts += text[at:start], value if len(value) <= MAX_PATH else UNKNOWN
            at = end
        return "".join(parts) + text[at:]

    def _value(self, reference: str, depth: int) -> str:
        expand = partial(self._expand, depth=depth)
        if reference == "$":
            return "$"
        function, _, argument = (name := expand(reference)).partition(" ")
        if function == "shell":
            return f"$({argument})"
        if function in _KEEP_THEIR_PATHS:
            return argument
        if (value := self._given.get(name, self._variables.get(name))) is not None:
            return expand(value)
        return f"${{{name}}}" if name.isidentifier() else UNKNOWN


def _end_of_reference(text: str, start: int) -> int:
    if text[start : start + 1] not in ("(", "{"):
        return start + 1
    depth = 0
    for bracket in _BRACKET.finditer(text, start):
        depth += 1 if bracket[0] in "({" else -1
        if not depth:
            return bracket.end()
    return len(text)
