"""How a host starts the relay. None of the forms can fail: hosts block on some exit codes."""

import re
import shlex
from contextlib import suppress
from typing import Any, Literal

from backtrail.hosts.install.installer import Target
from backtrail.hosts.transcript import dig

Form = Literal["bash", "powershell", "direct"]
"""`direct` is a program with `args`, which spares the start of a shell."""

_LONGEST_COMMAND = 20_000
"""`shlex` takes more than linear time."""
_IN_POWERSHELL = re.compile(r"try \{ & '(.*?)' -I -S '(.*?)' '\w+' '(.*?)' \$PID")
_POWERSHELL_QUOTES = "['\u2018-\u201b]"
# Python exits with 2 if its script is missing.
_RUN_IF_THERE = (
    "import sys; _, otherwise, __file__, *sys.argv[1:] = sys.argv\n"
    "try: code = open(__file__, 'rb').read()\n"
    "except OSError: code = 'print(otherwise)'\n"
    "exec(code)"
)


def handler(
    form: Form, python: str, words: list[str], folder_variable: str, otherwise: str
) -> dict[str, Any]:
    """`words` are the relay, the host and the home. `otherwise` is printed if it cannot start."""
    if form == "direct":
        folder = [f"${{{folder_variable}}}"] if folder_variable else []
        options = ["-I", "-S", "-c", _RUN_IF_THERE, otherwise]
        return {"command": python, "args": [*options, *words, "", *folder]}
    if form == "powershell":
        line = f"& {_quoted(python)} -I -S {' '.join(map(_quoted, words))} $PID"
        line += f" $env:{folder_variable}" if folder_variable else ""
        line += "; if ($LASTEXITCODE) { throw }"
        rescue = _quoted(otherwise) if otherwise else ""
        return {"command": f"try {{ {line} }} catch {{ {rescue} }}; exit 0"}
    line = shlex.join([python, "-I", "-S", *words]) + ' "$PPID"'
    line += f' "${folder_variable}"' if folder_variable else ""
    rescue = f"echo {shlex.quote(otherwise)}" if otherwise else "true"
    return {"command": f"{line} 2>/dev/null || {rescue}"}


def is_ours(handler: Any) -> bool:
    return "/backtrail/relay.py" in f"{dig(handler, 'command')} {dig(handler, 'args', kind=list)}"


def target_of(handler: dict[str, Any]) -> Target | None:
    command = (dig(handler, "command") or "")[:_LONGEST_COMMAND]
    if found := _IN_POWERSHELL.match(command):
        python, script, home = (
            re.sub(f"({_POWERSHELL_QUOTES})\\1", r"\1", w) for w in found.groups()
        )
        return Target([python, script], home)
    with suppress(ValueError):
        match (
            [command, *args] if (args := dig(handler, "args", kind=list)) else shlex.split(command)
        ):
            case [python, "-I", "-S", "-c", _, _, str(script), _, str(home), *_]:
                return Target([python, script], home)
            case [python, "-I", "-S", str(script), _, str(home), *_]:
                return Target([python, script], home)
    return None


def _quoted(word: str) -> str:
    return "'" + re.sub(_POWERSHELL_QUOTES, r"\g<0>\g<0>", word) + "'"
