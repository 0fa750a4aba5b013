"""Windows gives a program one line, not a list of words."""

import re
import subprocess

_MEANS_SOMETHING_TO_CMD = re.compile(r'[\s"&|<>^()]|^$')


def command_line(program: str, arguments: list[str]) -> str:
    """A batch file, such as npm's, is run by `cmd`, to which the ">" in "a@>=1" would redirect."""
    if not program.lower().endswith((".cmd", ".bat")):
        return subprocess.list2cmdline([program, *arguments])
    return " ".join(map(_for_cmd, [program, *arguments]))


def _for_cmd(word: str) -> str:
    if not _MEANS_SOMETHING_TO_CMD.search(word):
        return word
    # The program behind the batch file halves the backslashes before a quote.
    escaped = re.sub(r'\\+(?="|\Z)', r"\g<0>\g<0>", word).replace('"', '""')
    return f'"{escaped}"'
