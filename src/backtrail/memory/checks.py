"""Judges a shell command: whether it only looked around, and if it was a check, how that ended.

An exit status counts only where it is the check's own. After a pipe, `;` or `|| true`, the output
has to say that the check passed. Output that reports a failure outranks any status.
"""

import re
from typing import Literal, NamedTuple, cast

from backtrail.memory.text import both_ends, clean
from backtrail.store.ledger import Record

CheckResult = Literal["passed", "failed", "unclear"]
CommandTag = Literal[CheckResult, "look", ""]
VERDICTS = ("passed", "failed", "unclear")

_LINE_CHARACTERS = 4_000
_OUTPUT_CHARACTERS = 200_000
_WRAPPED = re.compile(r"""(?s)\s*+(?:\S*/)?(?:ba|z|da)?sh (?:-\w+ )*-\w*c (['"])(.*)\1\s*+""")
_TEXT = re.compile(
    r"""(?s)<<-?\s*+['"]?(\w++)['"]?([^\n]*+).*?(?:\n\s*+\1\b|\Z)|'[^']*+'"""
    r'|"(?:[^"\\]|\\.)*+"|\\\n|(?<!\S)#[^\n]*+|\d?>&\d'
)
_OPERATOR = re.compile(r"(&&|\|\||\|&?|[;\n]|&(?!>))")
_LAUNCHER = re.compile(
    r"(?:[\s({!]++|\w+=\S*+|(?:if|then|else|do|time|env|sudo|nice|command|exec|xvfb-run|rtk"
    r"|timeout(?: -\S+)* \S++|npx|bunx|pnpx|uvx|(?:uv|poetry|pdm|pipenv|hatch|rye|pixi) run"
    r"|coverage run|bundle exec|(?:python[\d.]*+|py)(?: -\w)*? -m|(?:ba)?sh|-\S++)(?= )"
    r"|\S*/(?=[^\s/]))*+"
)
_TASK = r"(?:test|check|lint|build|verify|compile|clippy|vet\b|e2e|spec\b|tsc\b|ci\b|validate)"
_CHECKER = re.compile(
    r"(?:py\.?test|unittest|nose2|tox|nox|mypy|(?:based)?pyright|pylint|flake8"
    r"|ruff(?! format(?! --c))"
    r"|jest|vitest|mocha|ava|jasmine|(?:vue-)?tsc|eslint|oxlint|biome|stylelint|svelte-check|rspec"
    r"|rubocop|phpunit|phpstan|pest|ctest|ninja|g?make|mvnw?|gradlew?|golangci-lint|gotestsum|bats"
    r"|staticcheck|shellcheck|pre-commit|xcodebuild|lint-imports)(?![\w.-])"
    r"(?! .*--(?:version|help))"
    r"|(?:npm|pnpm|yarn|bun|deno|turbo|nx|just|task|go|cargo|dotnet|swift|mix|rake|rails|zig|bazel"
    r"|sbt|flutter|dart|node|next|vite|playwright|cypress|composer|cmake"
    r"|(?:python3? )?manage\.py)"
    r"(?! (?:add|install|ci|i|remove|get|ls|why|info)\b)(?: \S++){0,5}? (?:[\w-]*[:_-]|type|next)?"
    rf"(?:{_TASK}|jest|vitest|eslint|mocha)|(?:black|prettier|isort) .*--check"
    rf"|(?:run[_-]?)?{_TASK}s?(?:[_-]\w+)?\.(?:sh|py)\b|test(?: [\w/.:]|$)(?<!test -)"
)
_LOOKING = re.compile(
    r"(?:ls|ll|cat|bat|head|tail|less|[ef]?grep|rg|ag|fd|tree|pwd|wc|which|type|file|stat|du|df|echo"
    r"|printf|cd|diff|sort|uniq|cut|tr|nl|jq|awk|date|sleep|true|ps|lsof|whoami|read|basename|dirname"
    r"|find(?!.* -(?:delete|exec))|sed(?!.* -i)|xargs (?:grep|ls|cat|wc)|for|done|fi|set|export"
    r"|git(?: -C \S++| --no-pager)* (?:status|log|diff|show|blame|grep|ls-\w+|rev-\w+|remote|fetch"
    r"|branch(?: -[-\w]+)*+\s*+$|stash list)|gh (?:api|\w+ (?:view|list|diff|checks|status)))(?!\S)"
    r"|[\s)}]*+$"
)
_WRITES = re.compile(r">(?!\s*+/dev/null|&)")
_KEEPS_THE_END = re.compile(r"(?:tail|tee|cat)\b")
_NOT_ZERO = r"(?<![\w.])[1-9]\d*+"
_FAILURE = re.compile(
    rf"{_NOT_ZERO} (?:(?:tests?|specs?|examples?|suites?|checks?|files?) )?"
    r"(?:failed|failing|failures?|fail\b|would be reformatted)"
    rf"|(?:Found |\(|, |= |^ ?){_NOT_ZERO} errors?\b(?! \(\d+ fixed, 0 rem)"
    rf"|\b(?:[Ff]ail(?:ures|ed)|[Ee]rrors)[:=] *+{_NOT_ZERO}|^\W{{0,3}}fail {_NOT_ZERO}"
    r"|^\W{0,5}(?:FAIL(?:ED|URES?)?\b|not ok \d|Failed!|Failed to compile|panic: )"
    r"|\.\.\.+ ?(?:FAIL|Failed)"
    r"|test result: FAILED|BUILD FAIL(?:ED|URE)|TEST FAILED|COMPILATION ERROR"
    r"|[Tt]ests? (?:suite )?failed"
    r"|\berror TS\d|^error(?:\[E\d++\]|: could not compile|: script )"
    r"|:\d++:(?:\d++:)? (?:fatal )?error\b"
    r"|^[ \t]++\d++:\d++\s++error\s|^g?make(?:\[\d++\])?: (?:\*\*\*|.*Error \d)|^npm (?:ERR!|error)"
    r"|ELIFECYCLE|Command failed with exit code|build stopped",
    re.MULTILINE,
)
_TROUBLE = re.compile(
    r"^Traceback \(most|^E {3}|^\W{0,3}(?:ERROR|\w*(?:Error|Exception)\b|error\b)|command not found"
    r"|: not found|No module named|No such file or directory|Segmentation fault|^Killed|timed out"
    r"|^\S{1,200}:\d++:\d++: |^[ \t]*+[✗✕×✖●] |^F[A-Z]?\d{3}\b|^[.sx]*+[FE][.FEsx]*+ ",
    re.MULTILINE,
)
_SUCCESS = re.compile(
    rf"{_NOT_ZERO} (?:tests? )?(?:passed|passing|pass\b)|^OK\b|^ok\s++\S|^PASS$|test result: ok"
    r"|All checks passed|Success: no issues|BUILD SUCCESS|\b0 (?:errors|fail(?:ures)?\b)|\bfail 0"
    r"|No (?:issues|errors|problems)|no offenses|Compiled successfully|built in \d"
    r"|^[ \t]++Finished ",
    re.MULTILINE,
)
_PASSED_TEST = re.compile(
    r"^ *+(?:[✓✔√] (?!built|Compiled|No )|\(pass\)|ok \d|--- PASS|=== RUN).*+", re.MULTILINE
)
_NOTHING_RAN = re.compile(
    r"no tests ran|Ran 0 tests|No tests? (?:files )?found|running in background"
)


class _Part(NamedTuple):
    words: str
    """From the program's name on."""
    operator: str
    """What follows it."""


def _parts(command: str) -> list[_Part]:
    command = command[:_LINE_CHARACTERS].strip()
    if wrapped := _WRAPPED.fullmatch(command):
        command = wrapped[2].strip()
    pieces = _OPERATOR.split(_TEXT.sub(lambda text: text[2] or " ", command))
    parts = []
    for words, operator in zip(pieces[::2], [*pieces[1::2], ""], strict=True):
        if words := " ".join(words.split()):
            launcher = _LAUNCHER.match(words)
            parts.append(_Part(words[launcher.end() if launcher else 0 :], operator))
    return parts


def check_name(command: str) -> str:
    """The same for two runs of a check, however their output was filtered."""
    named = (p.words for p in _parts(command) if _CHECKER.match(p.words) or p.words[:3] == "cd ")
    words = (word for part in named for word in part.partition(">")[0].split())
    kept = " ".join(word for word in words if not re.fullmatch(r"-[qvsx]+|--tb\S*|[2&]", word))
    return kept or command


def judge(command: str, status: int | None, output: str) -> CommandTag:
    parts = _parts(command)
    checks = [place for place, part in enumerate(parts) if _CHECKER.match(part.words)]
    if not checks and all(_LOOKING.match(p.words) and not _WRITES.search(p.words) for p in parts):
        return "look"
    output = _readable(output)
    if not checks:
        # A commit message or a pull request may well mention failures.
        quotes = any(part.words.startswith(("git ", "gh ")) for part in parts)
        return "failed" if not quotes and _FAILURE.search(output) else ""
    if _FAILURE.search(output):
        return "failed"
    hidden = [place for place in checks if status is None or _hides_status(command, parts, place)]
    has_trouble = bool(_TROUBLE.search(output))
    if status:
        is_own = checks[-1] == len(parts) - 1 or not (hidden or _SUCCESS.search(output))
        return "failed" if is_own or has_trouble else "unclear"
    if _NOTHING_RAN.search(output):
        return "unclear"
    if not hidden:
        return "passed"
    if (
        len(hidden) == 1
        and _shows_the_end(parts, hidden[0])
        and (summary := _last(_SUCCESS, output))
    ):
        return "unclear" if _TROUBLE.search(output, summary.end()) else "passed"
    return "failed" if has_trouble and not _SUCCESS.search(output) else "unclear"


def _hides_status(command: str, parts: list[_Part], place: int) -> bool:
    passing_on = ("&&", "|") if "pipefail" in command else ("&&",)
    for part in parts[place:-1]:
        if part.operator not in passing_on:
            # What follows `&&` runs only if the check passed, whatever its own pipes hide.
            return part.operator != "|" or parts[place].operator != "&&"
    return parts[-1].operator == "&"


def _shows_the_end(parts: list[_Part], place: int) -> bool:
    while parts[place].operator.startswith("|") and parts[place].operator != "||":
        place += 1
        if place == len(parts) or not _KEEPS_THE_END.match(parts[place].words):
            return False
    return True


def _readable(output: str) -> str:
    """The name of a test that passed may well speak of failures."""
    return _PASSED_TEST.sub("", clean(both_ends(output, _OUTPUT_CHARACTERS)))


def _last(pattern: re.Pattern[str], output: str) -> re.Match[str] | None:
    return max(pattern.finditer(output), key=re.Match.start, default=None)


def evidence(tag: str, output: str) -> str:
    """The line of a check's output that best shows how it ended, or ""."""
    output = _readable(output)
    patterns = {"failed": (_FAILURE, _TROUBLE), "passed": (_SUCCESS,)}.get(tag, ())
    found = next(filter(None, (_last(pattern, output) for pattern in patterns)), None)
    if found is None:
        return ""
    start = output.rfind("\n", 0, found.end()) + 1
    return output[start:].partition("\n")[0].strip("= \t")


def tag_of(record: Record) -> CommandTag:
    if record.tag is None:
        return judge(record.text, record.status, record.detail)
    return cast(CommandTag, record.tag)


def command_line(record: Record, command: str) -> str:
    """A status of 0 is shown only where it can be believed."""
    tag = tag_of(record)
    if tag in ("failed", "unclear") and not record.status:
        return f"$ {command}  [{'failed' if tag == 'failed' else 'result unclear'}]"
    return f"$ {command}" if record.status is None else f"$ {command}  [exit {record.status}]"
