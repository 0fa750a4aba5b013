"""Judges whether a session takes up the task of an earlier note, by its words, files or branch.

A wrong card costs tokens and can mislead, while a missed one still leaves a pointer, so the gate
leans towards no. Its numbers were fitted to trials; docs/performance.md says which.
"""

import os
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from backtrail.capture.workspace import OpenWorkspace
from backtrail.memory import sections
from backtrail.memory.brief import Brief
from backtrail.memory.injection.vocabulary import distinctive_terms, names_among, phrases
from backtrail.memory.prompts import typed_part
from backtrail.memory.tables import Tables
from backtrail.memory.terms import fold, identifiers, split_terms, stem
from backtrail.memory.text import both_ends, clean
from backtrail.store.ledger import Lineage
from backtrail.text.display import plain

_FILES = 8
_STEPS = 50
_PATHS = 500
_REPLIES = 3
_NAMING_REPLIES = 10
_NAMES = 300
_REQUESTS = 6
_REPLY_CHARACTERS = 1_000
_WORDS_BAR = 0.17
_FILES_BAR = 0.5
_HIGHEST_FILES_BAR = 0.75
_BAR_GROWTH = 0.2
"""The bars rise by this power of the notes that could get the card: each may match by chance."""
_KEYWORD_WEIGHT = 3
_REPEAT_BONUS = 0.25
"""For each further part of a description that has the term."""
_PROMPT_CHARACTERS = 4_000
_PURPOSE_CHARACTERS = 300
_BODY_CHARACTERS = 2_000
_LASTING_BRANCH = re.compile(
    r"main|master|trunk|dev(?:el(?:op(?:ment)?)?)?|next|staging|stable|prod(?:uction)?"
    r"|release.*|v?\d+(?:\..*)?",
    re.I,
)
_WRAPPED = re.compile(r"(?s)\A(?:\s*+<([\w-]++)>.*?</\1>)++")
_FORM = re.compile(
    r"(?m)\A\s*+(?:/[\w:-]++(?!\S)|Implement the following plan:)|^#++ *+(?:Plan ?:|Context$)"
)
_POLITE = "(?:please|let s|lets|ok|okay|now|yes|thanks|请|好的?|吧|谢谢|我们| )*+"
_RESUMING = re.compile(
    rf"{_POLITE}(?:(?:continue|resume|carry on|go on|keep (?:going|working)|pick up)(?: working)?"
    r"(?: (?:from )?(?:where (?:we|you|i) left off|last time|yesterday)"
    r"| (?:on |with |from )?(?:the|our|your) (?:last |previous )?(?:work|task|session)"
    r"| (?:on |with |from )?(?:what|where) \w+(?: code)? (?:(?:was|were) doing|left off))?"
    r"|where (?:were we|did we (?:leave off|stop))|what were we (?:doing|working on)"
    rf"|(?:继续|接着)(?:上次|之前|刚才|昨天)?的?(?:工作|任务|做|干)?){_POLITE}"
)


class Similarity(NamedTuple):
    score: float
    """Over 1 if the two are related."""
    shared: list[str]


def _phrase(text: str) -> str:
    return f" {' '.join(map(stem, split_terms(text)[0]))} "


def opening(prompt: str) -> str:
    """Where a prompt names its task: after any tagged preamble that a front end puts first.

    A slash command's name and a plan's headings are the same for every task.
    """
    return _FORM.sub("", typed_part(_WRAPPED.sub("", prompt) or prompt, _PURPOSE_CHARACTERS))


def body(prompt: str, characters: int = _BODY_CHARACTERS) -> str:
    """More of it than its opening, with what was pasted: an error names the code at fault."""
    return _FORM.sub("", (_WRAPPED.sub("", prompt) or prompt)[:characters])


def last_changed(tables: Tables, lineage: Lineage) -> list[str]:
    """The files that describe a session. Not ignored ones: every task rewrites the same logs."""
    changes = tables.ledger.changed_files(lineage, _STEPS)
    paths = list(dict.fromkeys(path for _, files in changes for path in files.split("\n")))[:_PATHS]
    found: list[str] = []
    # This runs after each tool call, and the first few paths are nearly always enough.
    for batch in (paths[:_FILES], paths[_FILES:]):
        if len(found) < _FILES:
            ignored = tables.privacy.among(map(os.fsencode, batch))
            found += [path for path in batch if os.fsencode(path) not in ignored]
    return found[:_FILES]


def task_branch(workspace: OpenWorkspace) -> str:
    """The git branch that is checked out, or "" if none is, or its name says that it lasts."""
    head = workspace.repository().head()
    return branch_name(head.branch or b"") if head else ""


def branch_name(branch: bytes) -> str:
    name = plain(os.fsdecode(branch))
    return "" if _LASTING_BRANCH.fullmatch(name) else name


def describe(
    text: str,
    topic: str,
    keywords: Sequence[str],
    branch: str,
    changed: Sequence[str],
) -> str:
    """What a note is about, in the form that is stored with it.

    The first line has its terms, once for each part that has them. Then come a line for each
    keyword, after a space; the branch, after an @; and each changed file, after a slash.
    """
    names = dict.fromkeys(path.rpartition("/")[2] for path in [*changed, *identifiers(text)])
    purpose = sections.purpose(text)[:_PURPOSE_CHARACTERS]
    parts = (" ".join([topic, *keywords]), purpose, " ".join([*names][:_FILES]))
    terms = " ".join(sorted(term for part in parts for term in distinctive_terms(part)))
    return _description([terms, *filter(str.strip, map(_phrase, keywords))], branch, changed)


def _description(lines: list[str], branch: str, changed: Sequence[str]) -> str:
    return "\n".join([*lines, f"@{branch}", *(f"/{path}" for path in changed)])


def describe_brief(tables: Tables, brief: Brief, branch: str) -> str:
    """As `describe`, for a session with no note. It is "" if nothing was asked or done there.

    In place of keywords it has one line of details: phrases and names, each after a bar.
    """
    goal, changed = brief.goal(), last_changed(tables, brief.lineage)
    requests = [record for record in (goal, *brief.requests(_REQUESTS)) if record]
    replies = brief.last_replies(_NAMING_REPLIES)
    parts = [opening(request.text) for request in requests]
    parts += [*(reply.text[:_REPLY_CHARACTERS] for reply in replies[:_REPLIES]), *changed]
    if not parts:
        return ""
    # A common word keeps a phrase from running on into the next part.
    text = " the ".join(parts)
    naming = [record for record in (*requests, brief.plan(), *replies) if record]
    spans = dict.fromkeys([*changed, *(name for r in naming for name in r.detail.split("\n"))])
    details = phrases(text) | names_among([*spans][:_NAMES])
    lines = [" ".join(distinctive_terms(text)), "".join(f"|{d}" for d in sorted(details))]
    return _description(lines, branch, changed)


def terms_of(description: str) -> list[str]:
    return description.partition("\n")[0].split()


def details_of(description: str) -> list[str]:
    return description.partition("\n|")[2].partition("\n")[0].split("|")


def branch_of(description: str) -> str:
    return description.partition("\n@")[2].partition("\n")[0]


def files_of(description: str) -> list[str]:
    return description.split("\n/")[1:]


def judge_prompt(prompt: str, descriptions: Sequence[str], rivals: int) -> list[Similarity]:
    """How well `prompt` goes with each note, when `rivals` of them could get the card.

    A term that many notes have counts for less.
    """
    prompt = clean(both_ends(prompt, _PROMPT_CHARACTERS))
    asked, spoken = distinctive_terms(prompt), _phrase(prompt)
    # A keyword counts even if it is a common word.
    named = {
        key: {line.strip() for line in key.split("\n")[1:] if line[:1] == " " and line in spoken}
        for key in descriptions
        if "\n " in key
    }
    overlaps = {key: asked.keys() & terms_of(key) for key in descriptions}
    for key, keywords in named.items():
        overlaps[key] |= keywords
    spread = Counter(term for shared in overlaps.values() for term in shared)
    # Every word counts here, since a chatty prompt shares more terms by chance.
    bar = _WORDS_BAR * (len(spoken.split()) or 1) ** 0.5 * (rivals or 1) ** _BAR_GROWTH

    def judge(key: str) -> Similarity:
        if not overlaps[key]:
            return Similarity(0, [])
        # A keyword of several words is no coincidence, however long the prompt.
        keywords = named.get(key, ())
        long_keywords = {keyword for keyword in keywords if " " in keyword}
        shared, terms = overlaps[key] - long_keywords, terms_of(key)
        overlap = 0.0
        for term in shared:
            repeats = _REPEAT_BONUS * (terms.count(term) - 1)
            weight = _KEYWORD_WEIGHT if term in keywords else 1 + repeats
            overlap += weight / spread[term] ** 0.5
        # Notes are longer than prompts by nature, so their length counts against them less.
        score = overlap / bar / (len(set(terms)) + 8) ** 0.25 + 2 * len(long_keywords)
        words = sorted(asked.get(t, t) for t in shared or long_keywords) if score > 1 else []
        return Similarity(score, words)

    return list(map(judge, descriptions))


def judge_files(changed: Sequence[str], descriptions: Sequence[str]) -> list[Similarity]:
    """How nearly the `changed` files are those of each note.

    The measure is a cosine, in which the tasks that have a file share its weight. Notes with the
    very same files are taken for one task.
    """
    notes = {description: files_of(description) for description in descriptions}
    spread = Counter(path for paths in set(map(frozenset, notes.values())) for path in paths)
    bar = min(_HIGHEST_FILES_BAR, _FILES_BAR * len(notes) ** _BAR_GROWTH)

    def judge(paths: list[str]) -> Similarity:
        shared = [path for path in paths if path in changed]
        overlap = sum(1 / spread[path] for path in shared)
        return Similarity(overlap / bar / (len(changed) * len(paths) or 1) ** 0.5, shared)

    return [judge(notes[key]) for key in descriptions]


def only_resumes(prompt: str) -> bool:
    """Whether the prompt says to go on, and not with what."""
    return bool(_RESUMING.fullmatch(re.sub(r"\W+", " ", fold(prompt[:200]))))
