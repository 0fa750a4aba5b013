"""Everything that people read is in the template, and is translated when it is shown."""

import ast
import re
from string import Formatter

import pytest
from languages import EXTRACTOR, english_in, extracted

from backtrail.ui.cli.main import run_here

SOURCE, KEYWORDS = EXTRACTOR["SOURCE"], EXTRACTOR["KEYWORDS"]
TRANSLATING = {"_", "ngettext", "counted"}
# Hosts and models read what these two print.
NOT_FOR_PEOPLE = {"ui/mcp.py", "ui/cli/hook.py"}
PROSE = re.compile(r"[A-Za-z]{2}[,:.]? [A-Za-z]{2}|^ *[A-Z][a-z]+([ :?…]|\.$)")
NOT_PROSE = re.compile(r"backtrail [a-z]+ $| --[a-z]|at stake$")


@pytest.fixture(scope="module")
def modules():
    return {
        path.relative_to(SOURCE).as_posix(): ast.parse(path.read_text("utf-8"))
        for path in SOURCE.rglob("*.py")
    }


def calls(tree, names):
    return [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) in names
    ]


def test_every_marked_message_is_extracted_whole(modules):
    faults = []
    for name, tree in modules.items():
        for call in calls(tree, KEYWORDS):
            for text in call.args[: 2 if KEYWORDS[call.func.id] else 1]:
                is_glued = isinstance(text, ast.JoinedStr | ast.BinOp)
                if is_glued or (isinstance(text, ast.Constant) and text.value not in extracted()):
                    faults.append(f"{name}:{call.lineno}")
    assert not faults, "Mark whole literals, outside any f-string."


def test_fields_have_names(modules):
    """A translation may need them in another order."""
    texts = [
        text.value
        for tree in modules.values()
        for call in calls(tree, KEYWORDS)
        for text in call.args
        if isinstance(text, ast.Constant) and isinstance(text.value, str)
    ]
    assert len(texts) > 300
    assert not [text for text in texts for _, field, *_ in Formatter().parse(text) if field == ""]


def test_nothing_is_translated_at_import(modules):
    faults = []
    for name, tree in modules.items():
        functions = [
            n for n in ast.walk(tree) if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef)
        ]
        bodies = [statement for function in functions for statement in function.body]
        bodies += [node.body for node in ast.walk(tree) if isinstance(node, ast.Lambda)]
        later = {call for body in bodies for call in calls(body, TRANSLATING)}
        faults += [f"{name}:{c.lineno}" for c in calls(tree, TRANSLATING) if c not in later]
    assert not faults, "Mark it with N_, and call _ where it is shown."


def test_no_sentence_of_an_interface_bypasses_the_catalogue(modules):
    faults = []
    for name, tree in modules.items():
        if not name.startswith(("ui/", "text/")) or name in NOT_FOR_PEOPLE:
            continue
        faults += [
            f"{name}:{call.lineno}: English plural"
            for call in calls(tree, {"count"})
            if len(call.args) > 1
        ]
        not_shown = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        for node in ast.walk(tree):
            text = node.value if isinstance(node, ast.Constant) and node not in not_shown else None
            is_prose = isinstance(text, str) and PROSE.search(text) and not NOT_PROSE.match(text)
            if is_prose and text not in extracted():
                faults.append(f"{name}:{node.lineno}: {text!r}")
    assert not faults, "\n".join(faults)


@pytest.fixture
def speak(local, made_up_language, capsys):
    """Runs a command line in the made-up language, and returns what it printed."""

    def run(line):
        printed = []
        environment = {b"LANG": b"C", b"LC_ALL": made_up_language.encode()}
        facts = {"cwd": bytes(local.root), "pid": 1, "environment": environment, "columns": 100}
        facts["terminals"] = False, False, False
        run_here(line.split(), facts, lambda kind, data: printed.append(data))
        return b"".join(printed).decode() + capsys.readouterr().out

    local.write({"甲": "1\n", "乙": "1\n", "丁": "1\n"})
    with local.ws.turn("改"):
        local.write({"甲": "2\n", "乙": "2\n"})
    local.write({"甲": "3\n"})
    return run


@pytest.mark.parametrize(
    "line",
    [
        "log --steps",
        "status",
        "diff --stat",
        "blame 丁",
        "rollback --dry-run",
        "rollback --yes",
        "rollback",
        "rollback --yes --on-conflict skip",
        "rollback 99 --yes",
        "rollback 丙",
        "restore 1 --before --yes",
        "save",
        "recall 改",
        "memory read",
        "redo --yes",
        "workspace list",
        "workspace pause",
        "workspace remove --yes",
        "gc",
        "verify",
        "purge 甲 --dry-run",
        "clear --yes",
        "rollback --help",
        "show",
    ],
)
def test_commands_print_no_english_in_another_language(speak, line):
    printed = speak(line)
    assert english_in(printed) <= {"default", "api", "abort", "skip", "force"}, printed


@pytest.mark.parametrize("line", ["rollback --dry-run", "blame 丁", "log", "status", "gc"])
def test_json_is_the_same_in_every_language(local, speak, line):
    printed = speak(f"{line} --json")
    assert printed.startswith(("[", "{")) and r"\uff" not in printed
