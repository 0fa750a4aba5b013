"""The outcome of `test` and `[ ]`, where it can be known."""

from tree_sitter import Node

from backtrail import os_path
from backtrail.shell.collector import Collector
from backtrail.shell.path_forms import absolute
from backtrail.shell.values import is_sure, plain

_FILE_TESTS = {"-e": os_path.exists, "-f": os_path.isfile, "-d": os_path.isdir}


def words_of(test: Node) -> list[Node]:
    words, pending = [], test.children[-2:0:-1]
    while pending:
        node = pending.pop()
        if node.type.endswith("_expression"):
            pending += reversed(node.children)
        else:
            words.append(node)
    return words


def holds(words: list[str], cwd: str, found: Collector) -> bool | None:
    if not all(map(is_sure, words)):
        return None
    match [plain(word) for word in words]:
        case ["!", *rest] if len(rest) < 4:
            inner = holds(rest, cwd, found)
            return None if inner is None else not inner
        case ["-z" | "-n" as operator, value]:
            return bool(value) == (operator == "-n")
        case [operator, path] if operator in _FILE_TESTS and not found.has_written:
            real = found.locate(absolute(path, cwd), follow=True)
            return _FILE_TESTS[operator](real) if (real and is_sure(cwd)) or not path else None
        case [left, "=" | "==" | "!=" as operator, right] if not set(right) & set("*?["):
            return (left == right) == (operator != "!=")
        case [left, "-eq" | "-ne" | "-lt" | "-gt" as operator, right] if _are_numbers(left, right):
            a, b = int(left), int(right)
            return {"-eq": a == b, "-ne": a != b, "-lt": a < b, "-gt": a > b}[operator]
    return None


def _are_numbers(*words: str) -> bool:
    return all(word.isdecimal() and len(word) < 10 for word in words)
