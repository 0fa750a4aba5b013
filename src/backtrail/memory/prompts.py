"""Tells what sort of prompt the user sent, which decides how much room it deserves."""

import re
import sys
from typing import Literal, cast

from backtrail.memory.text import both_ends
from backtrail.store.ledger import Record

Sort = Literal["rule", "request", "pasted", "chore", "assent"]

_READ = 4_000
_SHORT = 60
_LONGEST_TYPED = 1_500
_FENCED = re.compile(r"(?ms)^[ \t]*+```.*?(?:^[ \t]*+```|\Z)")
_PRINTED_LINE = re.compile(
    r"\b\d\d:\d\d:\d\d|^\W*+(?:ERROR|WARN(?:ING)?|INFO|DEBUG|FATAL|FAIL(?:ED)?|PASS|Traceback)\b"
    r"|(?:^\W*+|: )\w*(?:[Ee]rror|Exception|[Ww]arning|fatal|panic)(?:\[\w+\]| TS\d+)?:|ERR!"
    r"|^[ \t]++at \S|^[ \t]*+File \"|^\W*+[\w./@-]{1,200}\.\w{1,5}[:(]\d|^[ \t]*+[$>│|+]\s"
    r"|[{};]\s*+$"
    r"|^[ \t]*+</?\w[^>\n]*+>|^(?: {4}|\t)|^[ \t]*+\[[^\]\n]{2,40}\]"
    r"|^[\w./-]{1,80}: .*(?:not found|No such)|^\W++$|^(?:GET|POST|PUT|DELETE) /"
)
_CANCELLING = (
    r"\b(?:shelve|cancel|abandon|scrap|drop|forget|postpone|skip|hold off|never ?mind|park|pause"
    r"|instead|no longer|not now|for now|stop|revert|change of plan)\b"
    r"|算了|搁置|取消|放弃|先不|改用"
)
_RULE = re.compile(
    r"\b(?:no(?! such)|not(?! found)|don'?t|never|always|must|only|wrong|remember|avoid|actually"
    r"|keep|prefer|should(?:n'?t)?|rule|from now on|make sure|use)\b"
    rf"|不要|不能|不许|不准|不对|不是|不用|别|必须|禁止|务必|记住|一律|只能|{_CANCELLING}"
)
_ASSENT = re.compile(
    r"(?:(?:y|yes|yeah|yep|ok|okay|sure|no|nope|please|do it|go|ahead|proceed|apply|agreed?|good"
    r"|sounds|lgtm|approved?|both|all|and|option|the|first|second|last|one|it|that|fix|thanks|[a-e1-9]"
    r"|好的?|可以|是的?|对|行|不|同意)(?:\W++|$)){1,6}"
)
_CHORE = re.compile(
    r"\W*+(?:(?:ok|okay|now|please|then|yes|good|great|let'?s|and)\W++)*+"
    r"(?:(?:commit|push|pull|merge|rebase|deploy|continue|retry|try again|go on|(?:re-?)?run"
    r"|(?:create|open|make) (?:a |the )?(?:pr|pull request|branch))\b|/[\w:-]++$|提交|推送|继续)"
)


def typed_part(text: str, limit: int = sys.maxsize) -> str:
    """Without the lines that a program printed, and no more than `limit` characters."""
    typed = ""
    for line in _FENCED.sub("", both_ends(text, _READ)).split("\n"):
        if line and len(typed) < limit and not _PRINTED_LINE.search(line[:300]):
            typed += f"\n{line}" if typed else line
    return typed[:limit]


def classify(text: str) -> Sort:
    text = text.strip()
    if len(text) <= _SHORT and _ASSENT.fullmatch(text.lower()):
        return "assent"
    typed = typed_part(text)
    if len(text) > _LONGEST_TYPED or 2 * len(typed) < len(text):
        return "pasted"
    if _RULE.search(typed.lower()):
        return "rule"
    return "chore" if len(text) <= _SHORT and _CHORE.match(text.lower()) else "request"


def cancels(text: str) -> bool:
    return bool(re.search(_CANCELLING, text.lower()))


def sort_of(record: Record) -> Sort:
    return cast(Sort, record.tag) or classify(record.text)
