"""Follows `npm run`, and pnpm's and Yarn's like, into the shell lines of package.json."""

import json
import re
import shlex
from contextlib import suppress

from backtrail import os_path
from backtrail.shell.call import Arguments, Invocation
from backtrail.shell.values import plain, without_marks

RUNNERS = frozenset({"npm", "pnpm", "yarn"})
_RUN = ("run", "run-script")
_NEED_NO_RUN = ("test", "start", "stop", "restart")
_OTHER_PACKAGES = ("-w", "--workspace", "--workspaces", "-F", "--filter", "-r", "--recursive")
_RUNNERS_VARIABLE = re.compile(r"(\$\{?)npm_")


def follow(call: Invocation, arguments: Arguments) -> None:
    words = arguments.operands
    is_run = bool(words) and words[0] in _RUN
    if len(words) <= is_run or arguments.has(*_OTHER_PACKAGES):
        return
    name, *passed = words[is_run:]
    if call.program == "npm" and not is_run and name not in _NEED_NO_RUN:
        return
    folder = plain(call.cwd)
    while not os_path.exists(manifest := os_path.join(folder, "package.json")):
        if folder == (folder := os_path.dirname(folder)):
            return
    scripts = _scripts_in(call.found.read_text(manifest)())
    for part in (f"pre{name}", name, f"post{name}") if name in scripts else ():
        if line := scripts.get(part):
            # In lower case, a variable that the line does not set would be taken for empty.
            line = _RUNNERS_VARIABLE.sub(r"\1NPM_", line)
            call.start(["sh", "-c", f"{line} {shlex.join(passed if part == name else ())}"], folder)


def _scripts_in(text: str) -> dict[str, str]:
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        scripts = json.loads(text.removeprefix("\ufeff"))["scripts"]
        return {name: without_marks(line) for name, line in scripts.items()}
    return {}
