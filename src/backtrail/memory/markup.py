"""Marks what memory says apart from what it quotes, so that no content passes for a mark.

Memory has two kinds of mark: its wrapper tag, and a label in square brackets at the start of a
line or heading. `escape` leaves neither in content.
"""

import re

TAG = "backtrail-memory"
_INVISIBLE = "\u00ad\u034f\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufe00-\ufe0f"
_BLANK = rf"[^\S\n]|[{_INVISIBLE}\u115f\u1160\u2800\u3164\uffa0\U000e0000-\U000e01ef]"
# Hosts put wrappers of their own around ours.
_TAG_NAMES = ("backtrail", "system-reminder", "system_reminder", "hook_context")
_TAG_START = re.compile(
    r"[<＜﹤‹〈⟨](?=[^\w<＜]{0,32}+(?:system\s*+>|"
    + "|".join(f"[{_INVISIBLE}]*+".join(name) for name in _TAG_NAMES)
    + "))",
    re.IGNORECASE,
)
# Every label has several words, so `[section]` and `[ ] a to-do` can stay as they are.
_LABEL_START = re.compile(
    rf"^(?=(?:{_BLANK}|[#＃*_`\\])*+[\[［﹇【〔⟦⁅](?![ xX~]?\])[^\]\n]*?(?:{_BLANK}|,)"
    rf"|(?:{_BLANK})*+[#＃*]++.{{0,80}}?(?:user\W++said|user\W++s\W++(?:own\W++)?words))",
    re.MULTILINE | re.IGNORECASE,
)
_LINE_BREAK = re.compile("[\r\v\f\x1c-\x1e\x85\u2028\u2029]")


def escape_tags(text: str) -> str:
    """Other angle brackets stay as they are, since notes and prompts are full of code."""
    return _TAG_START.sub("&lt;", text)


def escape(content: str) -> str:
    """A line that could be taken for a label becomes a quotation. All else stays verbatim."""
    return _LABEL_START.sub("> ", escape_tags(_LINE_BREAK.sub("\n", content)))


def labelled(label: str, content: str) -> str:
    first, *rest = _LINE_BREAK.sub("\n", content).split("\n", 1)
    return "\n".join([escape_tags(f"[{label}] {first}"), *map(escape, rest)])


def quoted(label: str, content: str) -> str:
    """For a program's output and other content that need not stay verbatim."""
    return escape_tags(f"[{label}] " + "\n> ".join(content.splitlines()))


def heading(title: str) -> str:
    return f"\n## [{escape_tags(title)}]"


def wrap(kind: str, *parts: str) -> str:
    """Escaping can lengthen text, so escape a part before fitting it to a budget."""
    content = escape_tags("\n".join(filter(None, parts)))
    return f'<{TAG} kind="{kind}">\n{content}\n</{TAG}>'
