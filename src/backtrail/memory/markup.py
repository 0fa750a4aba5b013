"""Labels injected text, in a wrapper that its content cannot close."""

import re

TAG = "backtrail-memory"
# Hosts put wrappers of their own around ours.
_TAG_START = re.compile(
    r"[<＜](?=[^\w<＜]{0,32}+(?:backtrail|system[-_]reminder|hook_context|system\s*+>))", re.I
)


def escape(text: str) -> str:
    """Other angle brackets stay as they are, since notes and prompts are full of code."""
    return _TAG_START.sub("&lt;", text)


def wrap(kind: str, *parts: str) -> str:
    """Escaping can lengthen text, so escape a part before fitting it to a budget."""
    content = escape("\n".join(filter(None, parts)))
    return f'<{TAG} kind="{kind}">\n{content}\n</{TAG}>'
