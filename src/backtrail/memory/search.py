"""Searches the ledger: exact matches first, then the records whose best passage has most terms.

BM25 picks the candidates. It judges a long reply as a whole, though a fact is one sentence of it,
so the first few are ranked again by passage.
"""

import math
import re
import time
from collections.abc import Iterator
from itertools import chain, islice

from backtrail.errors import UsageError
from backtrail.memory import records
from backtrail.memory.model import Excerpt, Match, MemoryItem
from backtrail.memory.passages import Passages
from backtrail.memory.tables import Tables
from backtrail.memory.terms import fold, holds, is_cjk, split_terms
from backtrail.memory.text import ELLIPSIS, clean
from backtrail.store.ledger import USER_KINDS, Record, by_time
from backtrail.text.causes.memory import MemoryCause

_QUERY_LIMIT = 1_000
_RESULT_LIMIT = 1_000
_TERM_LIMIT = 32
_CANDIDATES = 200
"""Records read to confirm exact matches, and to look for text that the index cannot find."""
_RANKED_POSTINGS = 3_000
"""BM25 scores every record that has any of its terms, so it is given the rarest terms only."""
_SHORTEST_PREFIX = 4
_EXCERPT = 600
_BATCH = 100
_RERANKED = 40
_LONG_BYTES = 20_000
_LONG_RERANKED = 5
"""Of the long records that have every term, only this many go ahead of BM25's choice."""
_LONG_PHRASE = 4
_RANK_WEIGHT = 0.15
"""What the first place by BM25 adds to the share of the query that a passage has."""
_AROUND = 4
_SAID = "_said"
"""Marks the records in someone's own words. No text yields this term."""


def check_limit(limit: int) -> None:
    if not 0 < limit <= _RESULT_LIMIT:
        raise UsageError(MemoryCause.BAD_LIMIT(limit=_RESULT_LIMIT))


def recall(tables: Tables, query: str, limit: int) -> list[Match]:
    if len(query) > _QUERY_LIMIT:
        raise UsageError(MemoryCause.QUERY_TOO_LONG(limit=_QUERY_LIMIT))
    check_limit(limit)
    if not (query := clean(query).strip()):
        raise UsageError(MemoryCause.QUERY_EMPTY())
    index_backlog(tables)
    return list(islice(_Search(tables, query, limit).matches(), limit))


def index_backlog(tables: Tables, deadline: float = float("inf")) -> bool:
    """Make new records searchable, until `time.monotonic` passes `deadline`. True once all are."""
    index = tables.index()
    while (ids := index.backlog(_BATCH)) and time.monotonic() <= deadline:
        with tables.transaction():
            for record in tables.ledger.with_ids(ids):
                marks = [] if record.kind in ("command", "edit") else [_SAID]
                index.add(record.id, chain(*split_terms(records.searchable(record)), marks))
    return not ids


def around(tables: Tables, record: Record) -> Excerpt:
    """What was said in the record's turn, and in the one before and the one after."""
    session, ledger, place = record.session, tables.ledger, by_time(record)
    near = {
        other.id: other
        for kind in (*USER_KINDS, "reply", "plan")
        for other in ledger.last(session, kind, _AROUND + 1, record.time)
        + ledger.first(session, kind, _AROUND, record.time)
    }
    ordered = sorted(near.values(), key=by_time)
    earlier = [other for other in reversed(ordered) if by_time(other) < place]
    later = [other for other in ordered if by_time(other) > place]
    before = _up_to(earlier, 1 if record.kind == "prompt" else 2)[::-1]
    return Excerpt(before, records.public(record), _up_to(later, 2))


def _up_to(nearest_first: list[Record], prompts: int) -> list[MemoryItem]:
    """As far as that many prompts. Of the rest, only the nearest few."""
    chosen = []
    for place, record in enumerate(nearest_first):
        if place < _AROUND or record.kind == "prompt":
            chosen.append(records.public(record))
        if record.kind == "prompt" and not (prompts := prompts - 1):
            break
    return chosen


class _Search:
    def __init__(self, tables: Tables, query: str, limit: int) -> None:
        self._ledger, self._index = tables.ledger, tables.index()
        self._limit = limit
        # People quote what they want verbatim, which is what comes first anyway.
        quoted = re.fullmatch(r"""(["'`])(.*\w.*)\1""", query)
        self._needle = fold(quoted[2] if quoted else query)
        self._ordered, others = split_terms(query)
        self._terms = list(dict.fromkeys(self._ordered))[:_TERM_LIMIT]
        self._unsplit = [term for term in others if not is_cjk(term)][:_TERM_LIMIT]
        self._passages = Passages(dict.fromkeys(self._terms, 1.0))
        self._exact_ids: set[int] = set()

    def matches(self) -> Iterator[Match]:
        seen: set[tuple[str, str]] = set()
        for record in chain(self._global_pins(), self._exact(), self._near()):
            # A command that ran a hundred times is one answer, and so is a list of to-dos.
            key = record.session, "" if record.kind == "todos" else records.searchable(record)
            if key not in seen:
                seen.add(key)
                yield self._match(record)

    def _match(self, record: Record) -> Match:
        item = records.public(record)
        text = self._excerpt(item.text)
        # Folding a long record takes milliseconds, and an exact match would be in the excerpt.
        exact = record.id in self._exact_ids or (self._needle in fold(text) and self._holds(record))
        found = item.entry, item.session, text, item.kind, item.time
        return Match(*found, exact, item.undone, item.id, item.origin)

    def _holds(self, record: Record) -> bool:
        text = records.searchable(record)
        return self._needle in text or holds(text, self._needle)

    def _global_pins(self) -> Iterator[Record]:
        """They belong to no project, and so to no index."""
        for pin in self._ledger.pins():
            has_terms = self._terms and set(self._terms) <= set(split_terms(pin.text)[0])
            if pin.workspace is None and (has_terms or self._needle in fold(pin.text)):
                yield pin

    def _records(self, ids: list[int]) -> Iterator[Record]:
        for start in range(0, len(ids), self._limit):
            yield from self._ledger.with_ids(ids[start : start + self._limit])

    def _holding_needle(self, ids: list[int]) -> Iterator[Record]:
        for record in filter(self._holds, self._records(ids)):
            self._exact_ids.add(record.id)
            yield record

    def _exact(self) -> Iterator[Record]:
        terms = self._ordered[:_TERM_LIMIT]
        # In a record, a CJK character at the query's edge may be half of a pair.
        while len(terms) > 1 and _is_lone(terms[0]):
            terms = terms[1:]
        while len(terms) > 1 and _is_lone(terms[-1]):
            terms = terms[:-1]
        if terms and self._may_have(terms):
            spellings = [terms, [self._needle]] if self._needle in self._unsplit else [terms]
            everywhere = self._index.newest([spellings], _CANDIDATES)
            if len(everywhere) < _CANDIDATES:
                found = self._holding_needle(everywhere)
                yield from sorted(found, key=lambda record: record.kind in ("command", "edit"))
            else:
                said = self._index.newest([spellings, [[_SAID]]], _CANDIDATES)
                yield from self._holding_needle(said)
                yield from self._holding_needle(everywhere)
            if everywhere:
                return
            if len((stem := spellings[-1])[-1]) >= _SHORTEST_PREFIX:
                yield from self._holding_needle(self._index.newest_with_prefix(stem, _CANDIDATES))
        yield from self._holding_needle(self._ledger.ids(limit=_CANDIDATES))

    def _may_have(self, phrase: list[str]) -> bool:
        """A question is seldom in a record. One search shows that, however its last word ends."""
        if len(phrase) < _LONG_PHRASE or self._needle in self._unsplit:
            return True
        return bool(self._index.count(phrase[:-1], 1))

    def _with_all(self, terms: list[str]) -> list[int]:
        return self._index.newest(([[term]] for term in terms), _CANDIDATES)

    def _near(self) -> Iterator[Record]:
        if not self._terms:
            return
        complete = self._with_all(self._terms)
        # A part of a name, such as the "py" of "db.py", is no match for it.
        if len(self._terms) > 1 and self._needle.isascii() and " " not in self._needle:
            yield from self._records(complete)
            return
        terms = self._terms + self._unsplit
        counts = {term: self._index.count([term], _RANKED_POSTINGS + 1) for term in terms}
        present = sorted(filter(counts.__getitem__, counts), key=counts.__getitem__)
        postings = 0
        rare = [
            term for term in present if (postings := postings + counts[term]) <= _RANKED_POSTINGS
        ]
        ranked = self._index.best(rare, max(_CANDIDATES, self._limit)) if rare else []
        place = {id: position for position, id in enumerate(ranked)}
        complete.sort(key=lambda id: place.get(id, len(place)))
        # A pasted log has any few common words by chance, and takes long to read.
        long = self._ledger.longer_than(_LONG_BYTES, complete)
        put_off = set([id for id in complete if id in long][_LONG_RERANKED:])
        ids = list(dict.fromkeys([id for id in complete if id not in put_off] + ranked + complete))
        total = self._index.count([_SAID], _RANKED_POSTINGS) * 2 + max(counts.values())
        weights = {term: math.log(1 + total / counts[term]) for term in present}
        self._passages = Passages({term: weights[term] for term in self._terms if term in weights})
        yield from self._reranked(ids[:_RERANKED])
        yield from self._records(ids[_RERANKED:])
        if common := present[len(rare) :]:
            some = self._index.newest([([term] for term in common)], _CANDIDATES)
            yield from self._records(self._with_all(common) + some)

    def _reranked(self, ids: list[int]) -> list[Record]:
        def score(placed: tuple[int, Record]) -> float:
            place, record = placed
            share = self._passages.best(records.searchable(record)).share
            return share + _RANK_WEIGHT / math.sqrt(1 + place)

        placed = sorted(enumerate(self._ledger.with_ids(ids)), key=score, reverse=True)
        return [record for _, record in placed]

    def _excerpt(self, text: str) -> str:
        if len(text) <= _EXCERPT:
            return text
        exact = re.search(r"\s+".join(map(re.escape, self._needle.split())), text, re.IGNORECASE)
        start, end = exact.span() if exact else self._passages.best(text)[1:]
        opening = _EXCERPT // 4
        if end <= _EXCERPT - opening:
            return text[:_EXCERPT] + ELLIPSIS
        start, end = max(opening, start - opening), max(end + opening, start + 2 * opening)
        gap = f" {ELLIPSIS} " if start > opening else ""
        return text[:opening] + gap + text[start:end] + (ELLIPSIS if end < len(text) else "")


def _is_lone(term: str) -> bool:
    return len(term) == 1 and is_cjk(term)
