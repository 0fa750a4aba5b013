"""Judges whether a prompt takes up the task of an earlier note.

A wrong card costs tokens and can mislead, while a missed one still leaves a pointer, so the gate
leans towards no.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from backtrail.memory.terms import fold, is_cjk, split_terms

THRESHOLD = 0.32
"""Chosen on one half of the trials that bench/memory/relevance.py runs."""
_KEYWORD_WEIGHT = 3
_WORD_WEIGHT = 1.5
"""Against a pair of CJK characters, which is often only part of a word."""
_PROMPT_CHARACTERS = 4_000
_PURPOSE_CHARACTERS = 300

# Words that any task may use, and that therefore tell none apart.
_COMMON_CHINESE = re.compile(
    "修复|修改|问题|优化|增加|添加|新增|支持|调整|更新|删除|补充|一下|一些|一个|这个|那个|可以|需要"
    "|没有|不能|无法|时候|情况|继续|帮我|代码|文件|功能|使用|处理|实现|解决|完善|相关|错误|异常|逻辑"
    "|方式|导致|进行|什么|怎么|我们|现在|然后|已经|还是|如果|因为|所以|去掉|改成|避免|报错"
    "|[的了和与及在是把吗呢吧请也都就时中]"
)
_COMMON_ENGLISH = """
    about add after again all also an and any are as at be because been before bug but by can change
    check chore code continue could did do docs does done error feat feature file fix for from get
    go goal had has have help here how if implement improve in index into is issue it its just let
    like look make me more my need new no not now of ok on one only or other our out please problem
    remove run see should so some still style support sure test than thanks that the their them then
    there these they this to try up update us use want was we were what when where which while who
    why will with work would write yes you your
    src lib md ts tsx js jsx css scss py rs json txt
"""
_ENDING = re.compile(r"(?<=[a-z]{3})(?:ing|ed|es|e|(?<!s)s)$")
_RESUMING = re.compile(
    r"(?:please |let'?s |ok,? )?(?:continue|resume|carry on|keep going|pick up)"
    r"(?: (?:from )?where (?:we|you|i) left off"
    r"| (?:the|our|your) (?:last |previous )?(?:work|task))?"
    r"|请?(?:继续|接着)(?:上次|之前|刚才)?的?(?:工作|任务|做)?吧?"
)


def _stem(term: str) -> str:
    return _ENDING.sub("", term)


_COMMON = frozenset(map(_stem, _COMMON_ENGLISH.split()))


def _telling(text: str) -> dict[str, str]:
    """Each term that may tell tasks apart, by its stem."""
    terms = dict.fromkeys(split_terms(_COMMON_CHINESE.sub(" ", text))[0])
    return {stem: t for t in terms if len(t) > 1 and (stem := _stem(t)) not in _COMMON}


def _phrase(text: str) -> str:
    return f" {' '.join(map(_stem, split_terms(text)[0]))} "


def describe(topic: str, keywords: Sequence[str], purpose: str, files: Iterable[str]) -> str:
    """What a note is about, in the form that is stored with it.

    The first line has its terms, and each further line a keyword.
    """
    names = (path.rpartition("/")[2] for path in files)
    terms = _telling(" ".join([topic, *keywords, purpose[:_PURPOSE_CHARACTERS], *names]))
    return "\n".join([" ".join(sorted(terms)), *filter(str.strip, map(_phrase, keywords))])


class Verdict(NamedTuple):
    score: float
    shared: list[str]

    @property
    def related(self) -> bool:
        return self.score > THRESHOLD


def judge(prompt: str, descriptions: Sequence[str]) -> list[Verdict]:
    """How well `prompt` goes with each note. A term that many of them have counts for less."""
    prompt = prompt[:_PROMPT_CHARACTERS]
    asked, spoken = _telling(prompt), _phrase(prompt)
    notes = [description.split("\n") for description in descriptions]
    overlaps = [asked.keys() & terms.split() for terms, *_ in notes]
    distinct = dict(zip(descriptions, overlaps, strict=True)).values()
    spread = Counter(term for shared in distinct for term in shared)
    sizes = {term: 1 if is_cjk(term) else _WORD_WEIGHT for term in asked}
    weights = {term: sizes[term] / notes_with_it**0.5 for term, notes_with_it in spread.items()}
    prompt_size = sum(sizes.values()) or 1
    verdicts = []
    for (terms, *keywords), shared in zip(notes, overlaps, strict=True):
        named = [keyword.strip() for keyword in keywords if keyword in spoken]
        overlap = sum(weights[t] * (_KEYWORD_WEIGHT if t in named else 1) for t in shared)
        # Notes are longer than prompts by nature, so their length counts against them less.
        score = overlap / (prompt_size**0.5 * (terms.count(" ") + 2) ** 0.25)
        # A keyword of several words is no coincidence, however long the prompt.
        phrases = [keyword for keyword in named if " " in keyword]
        verdicts.append(
            Verdict(score + len(phrases), sorted(map(asked.__getitem__, shared)) or phrases)
        )
    return verdicts


def only_resumes(prompt: str) -> bool:
    """Whether the prompt says to go on, and not with what."""
    return bool(_RESUMING.fullmatch(fold(prompt[:200]).rstrip(".!。")))
