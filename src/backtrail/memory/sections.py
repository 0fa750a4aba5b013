"""Reads a note's Markdown by what each part is for, so that the parts that matter survive a cut."""

import re
from collections import defaultdict
from collections.abc import Mapping

from backtrail.memory.text import Budget, one_line

GOAL, REJECTED, TODO, DECISIONS, EVIDENCE, OTHER = (
    "Goal",
    "Rejected",
    "To do",
    "Decisions",
    "Evidence",
    "Other",
)
_NAMES = {
    REJECTED: r"reject(?:ed|ions?)\b|ruled out|dead.end|discarded|abandoned|(?:did not|didn't) work"
    r"|failed (?:app|att)|否决|放弃|排除|弃用|拒绝|不采用",
    GOAL: r"goal|objective|\baim\b|^task$|目标|目的",
    TODO: r"to.?do|next|remaining|open (?:q|i|t)|pending|待办|下一步|未完成|剩余",
    DECISIONS: r"decision|decided|conclusion|constraint|决定|决策|结论|已定|约束",
    EVIDENCE: r"evidence|verif|results?\b|证据|验证",
}
_KINDS = {kind: re.compile(pattern, re.I) for kind, pattern in _NAMES.items()}
_MARKER = re.compile(
    r"^(?:[ ]{0,3}(?P<fence>```|~~~).*+"
    r"|(?P<level>\#{1,6})[ \t]*+(?P<heading>.++)"
    r"|(?P<underlined>[^\W\d][\w' -]{1,24}+)\n(?:={3,}+|-{3,}+)$"
    r"|(?P<bullet>[-*][ ])?\**+(?P<label>[^\W\d][\w' -]{1,24}+)(?:\**+[:：]\**+|\*\*$))",
    re.M,
)
_ITEM = re.compile(r".*+(?:\n[ \t].*+)*+")
_PARAGRAPH = re.compile(r"\s*+(?:(?!#|\*\*).++\n?)*+")
_LABEL_LEVEL = 7
_WEIGHTS = {GOAL: 3, REJECTED: 3, TODO: 2, DECISIONS: 2, EVIDENCE: 1, OTHER: 1}
"""Shares of a budget, the most important first."""


def _kind_of(title: str) -> str | None:
    return next((kind for kind, name in _KINDS.items() if name.search(title[:60])), None)


def _end_of_labelled(text: str, marker: re.Match[str]) -> int:
    """A label inside another part covers its own item, or the paragraph that it stands above."""
    stands_above = not marker["bullet"] and text.startswith("\n", marker.end())
    passage = (_PARAGRAPH if stands_above else _ITEM).match(text, marker.end())
    assert passage
    return passage.end()


def parse(text: str, *, titles: bool = True) -> dict[str, str]:
    """Every line of `text` under its kind, the most important kind first.

    A part starts at a heading or at a label such as "Rejected:". Whatever stands below a heading
    belongs to it, except rejected options. Without `titles`, those that only name the kind are
    left out.
    """
    parts: dict[str, list[str]] = defaultdict(list)
    # The part that is open, after the one that it stands in, if any.
    open_parts, start, fenced = [(OTHER, _LABEL_LEVEL)], 0, False
    for marker in _MARKER.finditer(text):
        fenced ^= bool(marker["fence"])
        if fenced or marker["fence"] or marker.start() < start:
            continue
        title = marker["heading"] or marker["underlined"] or marker["label"]
        named = _kind_of(title)
        if not (named or marker["heading"]):
            continue
        depth = len(marker["level"] or "") or (2 if marker["underlined"] else _LABEL_LEVEL)
        parts[open_parts[-1][0]].append(text[start : marker.start()])
        start = marker.start()
        # A note's title is no section.
        open_parts = [
            (kind, level)
            for kind, level in open_parts
            if kind != OTHER and depth > level and (level > 1 or not named)
        ]
        is_inside = bool(open_parts)
        if is_inside and (named != REJECTED or open_parts[-1][0] == REJECTED):
            continue
        if named and not titles:
            name, *rest = re.split("[:：]", title, maxsplit=1)
            start = marker.end() - sum(map(len, rest)) if len(name) <= 25 else start
        if is_inside and marker["label"]:
            end = _end_of_labelled(text, marker)
            parts[REJECTED].append(text[start:end] + "\n")
            start = end
        else:
            open_parts.append((named or OTHER, depth))
    parts[open_parts[-1][0]].append(text[start:])
    joined = {kind: "".join(parts[kind]).strip() for kind in _WEIGHTS}
    return {kind: part for kind, part in joined.items() if part}


def share_out(
    parts: Mapping[str, str], budget: Budget, weights: Mapping[str, int] = _WEIGHTS
) -> list[str]:
    """Each part gets its share of `budget`; what short ones leave goes to the long."""
    fitted = {}
    weight = sum(weights[kind] for kind in parts)
    for kind in sorted(parts, key=lambda kind: len(parts[kind]) / weights[kind]):
        fitted[kind] = budget.part(weights[kind] / weight).after(" ").cut(parts[kind])
        budget, weight = budget.after(fitted[kind]), weight - weights[kind]
    return [fitted[kind] for kind in parts if fitted[kind]]


def outline(text: str) -> dict[str, str]:
    """Each kind's content on one line."""
    parts = parse(text, titles=False)
    return {kind: one_line(re.sub(r"(?m)^#+ ", "", part)) for kind, part in parts.items()}


def purpose(text: str) -> str:
    """The goal, or else the note's first words."""
    parts = outline(text)
    return parts.get(GOAL) or parts.get(OTHER) or next(iter(parts.values()), "")
