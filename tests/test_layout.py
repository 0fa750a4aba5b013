"""SQL stays in the store, and system calls in the platform layer. pyproject.toml orders imports."""

import ast
import re
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "src" / "backtrail"

SQL = re.compile(
    r"\b(SELECT\b.*\b(FROM|WHERE)|(INSERT|REPLACE)( OR \w+)? INTO|UPDATE .*\bSET|DELETE FROM|PRAGMA"
    r"|(CREATE|DROP|ALTER) (TABLE|INDEX)|(ORDER|GROUP) BY|WHERE \w+ (=|IN|IS))(?!\w)|\w = \?",
    re.DOTALL,
)
QUERY_METHODS = {"rows", "row", "value", "column", "stream", "insert", "execute", "execute_many"}

LAUNCHER = ("launcher.py", "service/wire.py")
SYSTEM_MODULES = {
    *("_signal", "_socket", "ctypes", "fcntl", "grp", "inotify_simple", "mmap", "posix", "psutil"),
    *("pty", "pwd", "resource", "select", "selectors", "signal", "socket", "termios", "tty"),
}
PORTABLE_IN_OS = {
    *("PathLike", "curdir", "devnull", "environ", "environb", "fsdecode", "fsencode", "fspath"),
    *("getcwd", "getpid", "linesep", "pardir", "path", "pathsep", "process_cpu_count", "sep"),
    *("DirEntry", "SEEK_END", "cpu_count", "listdir", "makedirs", "scandir", "stat", "urandom"),
    "walk",
}
SYSTEM_ATTRIBUTE = re.compile(r"st_(mode|ino|dev|[ug]id|nlink|ctime\w*)|l?chmod|lstat|descriptor")


def sql_in(tree):
    prose = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        match node:
            case ast.Constant(str(text)) if node not in prose and SQL.search(text):
                yield node
            case ast.Call(ast.Attribute(owner, method)) if method in QUERY_METHODS:
                if ast.unparse(owner).endswith("database"):
                    yield node


def system_calls_in(tree):
    for node in ast.walk(tree):
        match node:
            case ast.Import(names) if SYSTEM_MODULES.intersection(n.name for n in names):
                yield node
            case ast.ImportFrom(module) if module in SYSTEM_MODULES:
                yield node
            case ast.ImportFrom("os", names) if {n.name for n in names} - PORTABLE_IN_OS:
                yield node
            case ast.Attribute(ast.Name("os"), name) if name not in PORTABLE_IN_OS:
                yield node
            case ast.Attribute(_, name) if SYSTEM_ATTRIBUTE.fullmatch(name):
                yield node
            case ast.keyword("dir_fd" | "pass_fds" | "preexec_fn"):
                yield node


def offenders(find, allowed):
    found = {}
    for file in sorted(SOURCE.rglob("*.py")):
        name = file.relative_to(SOURCE).as_posix()
        if not name.startswith(allowed) and (nodes := list(find(ast.parse(file.read_bytes())))):
            found[name] = [f"{node.lineno}: {ast.unparse(node)[:60]}" for node in nodes]
    return found


def test_sql_is_only_in_the_store():
    assert offenders(sql_in, ("store/",)) == {}


def test_system_calls_are_only_in_the_platform_layer_and_the_launcher():
    assert offenders(system_calls_in, ("platform/", "os_path.py", *LAUNCHER)) == {}


@pytest.mark.parametrize(
    ("find", "source"),
    [
        (sql_in, 'rows.entries("1 ORDER BY id DESC LIMIT 1")'),
        (sql_in, 'rows.update(id, "text = ?")'),
        (sql_in, 'query = f"DELETE FROM {table}"'),
        (sql_in, "self._database.rows(query)"),
        (system_calls_in, "import fcntl"),
        (system_calls_in, "from os import kill"),
        (system_calls_in, "os.lstat(name)"),
        (system_calls_in, "path.stat().st_uid"),
    ],
)
def test_the_checks_notice(find, source):
    assert list(find(ast.parse(source)))
