"""Picks out the terms of a text that can tell one task from another."""

import re
from collections.abc import Iterable

from backtrail.memory.terms import identifiers, is_cjk, split_terms, stem

# Words that any task, or any talk about one, may use.
_COMMON_CJK = re.compile(
    "修复|修改|问题|优化|增加|添加|新增|支持|调整|更新|删除|补充|一下|一些|一个|这个|那个|可以|需要"
    "|没有|不能|无法|时候|情况|继续|帮我|代码|文件|功能|使用|处理|实现|解决|完善|相关|错误|异常|逻辑"
    "|方式|导致|进行|什么|怎么|我们|现在|然后|已经|还是|如果|因为|所以|去掉|改成|避免|报错"
    "|修正|改为|改动|部分|一点|应该|还有|但是|或者|以及|并且|这样|这里|之后|之前|目前|当前|正确|正常"
    "|成功|失败|出现|存在|不要|是否|通过|根据|对应|所有|其他"
    "|[的了吗呢吧和与及并是把也都就]"
    "|[\u3040-\u309f]++"  # Japanese writes its grammar in hiragana.
)
_CJK = re.compile(r"[^\0-\u303f]")
_COMMON_ENGLISH = """
    about above actually after again against ago ahead all allow almost along already also always am
    an and another any anything anyway are around as ask at available away back bad basic be because
    been before below best better between bit both but by can cannot come continue correct could
    current did didn do does doesn don done down during each either else enough even ever every
    everything exist find first follow for found from get give go goal going good got great had has
    have he help her here him his how however if in include instead into is isn it its just keep
    know last later let like ll look lot made make many may maybe me mean might more most much must
    my need never new next nice no not nothing now of off ok okay on once one only or other our out
    over own per please possible probably put rather re really right said same say see seem
    set she should show since so some something start still such sure take tell than thanks that the
    their them then there these they thing think this those though through time to too tried try two
    under until up us use used using ve very via want was way we well went were what when where
    whether which while who whole why will with within without won would wrong yes yet you your

    add bug bugfix change changelog check chore clean cleanup code commit create docs error feat
    feature file fix hotfix implement improve improvement index issue merge minor optimization
    optimize perf pr problem push readme redacted refactor remove review run style support test
    tweak typo update wip work write

    com css http https js json jsx lib localhost md py rs scss src ts tsx txt www
"""
_COMMON = frozenset(map(stem, _COMMON_ENGLISH.split()))
_FILE_NAME = re.compile(r"[\w.-]+\.[a-z]{1,5}")
# What is done to any task's work once it is written.
_ROUTINE_WORDS = """
    action attached branch broken ci comment conflict desc description e2e fail failure git latest
    lint log main master pull rebase recent remote request resolve status title unit 提交 推送 合并
"""
_ROUTINE = frozenset(map(stem, _ROUTINE_WORDS.split()))


def _without_common_cjk(text: str, gap: str) -> str:
    # Looking for one character is much faster than looking for all the words.
    return _COMMON_CJK.sub(gap, text) if _CJK.search(text) else text


def distinctive_terms(text: str) -> dict[str, str]:
    """Each such term, by its stem. An identifier counts whole as well as word by word."""
    ordered, others = split_terms(_without_common_cjk(text, " "))
    terms = dict.fromkeys(ordered + others)
    return {root: t for t in terms if len(t) > 1 and (root := stem(t)) not in _COMMON}


def names_among(spans: Iterable[str]) -> set[str]:
    """The code names and files among `identifiers`, each file without its folders."""
    return {span.rpartition("/")[2].lower() for span in spans if " " not in span} - {""}


def phrases(text: str) -> set[str]:
    """Each two distinctive words in a row, by their stems; and each file name and issue number."""
    terms = [stem(term) for term in split_terms(_without_common_cjk(text, " the "))[0]]
    names = names_among(identifiers(text))
    found = {*filter(_FILE_NAME.fullmatch, names), *re.findall(r"#\d+", text)}
    distinctive = {term for term in terms if len(term) > 1} - _COMMON
    for place, first in enumerate(terms):
        # Terms of CJK are pairs of characters that overlap, so the next word is two on.
        after = place + 1 + is_cjk(first)
        for second in terms[after : after + 1]:
            if first in distinctive and second in distinctive:
                found.add(f"{first} {second}")
    return found


def is_about_any_task(terms: Iterable[str]) -> bool:
    """Whether these distinctive terms name no topic, like those of "fix CI and push"."""
    return all(term in _ROUTINE or (is_cjk(term) and len(term) == 1) for term in terms)
