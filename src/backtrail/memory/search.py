"""Searches the ledger: exact matches first, then records with every term, then the rest by BM25."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import chain, islice

from backtrail.errors import UsageError
from backtrail.memory.ledger import SAID, Ledger, Record
from backtrail.memory.model import Match
from backtrail.memory.terms import fold, is_cjk, split_terms
from backtrail.memory.text import ELLIPSIS, clean

_QUERY_LIMIT = 1_000
_RESULT_LIMIT = 1_000
_TERM_LIMIT = 32
_CANDIDATES = 200
"""Records read to confirm exact matches, and to look for text that the index cannot find."""
_RANKED_POSTINGS = 3_000
"""BM25 scores every record that has any of its terms, so it is given the rarest terms only."""
_SHORTEST_PREFIX = 4
_EXCERPT = 600
_MATCHING = "SELECT rowid FROM ledger_index WHERE ledger_index MATCH ?"


def recall(ledger: Ledger, query: str, limit: int) -> list[Match]:
    if len(query) > _QUERY_LIMIT:
        raise UsageError(f"A query may have at most {_QUERY_LIMIT:,} characters.")
    if not 0 < limit <= _RESULT_LIMIT:
        raise UsageError(f"The limit must be between 1 and {_RESULT_LIMIT:,}.")
    if not (query := clean(query).strip()):
        raise UsageError("The query is empty.")
    ledger.index()
    search = _Search(ledger, query, limit)
    return list(islice(search.matches(), limit))


class _Search:
    def __init__(self, ledger: Ledger, query: str, limit: int) -> None:
        self._ledger = ledger
        self._limit = limit
        # People quote what they want verbatim, which is what comes first anyway.
        quoted = re.fullmatch(r"""(["'`])(.*\w.*)\1""", query)
        self._needle = fold(quoted[2] if quoted else query)
        self._ordered, others = split_terms(query)
        self._terms = list(dict.fromkeys(self._ordered))[:_TERM_LIMIT]
        self._unsplit = [term for term in others if not is_cjk(term)][:_TERM_LIMIT]

    def matches(self) -> Iterator[Match]:
        seen: set[tuple[str, str]] = set()
        for record in chain(self._exact(), self._near()):
            # A command that ran a hundred times with one result is one answer.
            if (key := (record.session, record.searchable)) not in seen:
                seen.add(key)
                when = datetime.fromtimestamp(record.time, UTC)
                text = self._excerpt(describe(record))
                exact = self._needle in fold(record.searchable)
                yield Match(
                    record.entry,
                    record.session,
                    text,
                    record.kind,
                    when,
                    exact,
                    bool(record.undone),
                )

    def _quoted(self, *terms: str) -> str:
        """Terms hold only letters and digits, so nothing typed is ever query syntax."""
        return f'"{" ".join(map(self._ledger.term, terms))}"'

    def _newest(self, expression: str, limit: int = _CANDIDATES) -> list[int]:
        query = f"{_MATCHING} ORDER BY rowid DESC LIMIT ?"
        return self._ledger.database.column(query, expression, limit)

    def _records(self, ids: list[int]) -> Iterator[Record]:
        for start in range(0, len(ids), self._limit):
            yield from self._ledger.by_id(ids[start : start + self._limit])

    def _holding_needle(self, ids: list[int]) -> Iterator[Record]:
        return (r for r in self._records(ids) if self._needle in fold(r.searchable))

    def _exact(self) -> Iterator[Record]:
        terms = self._ordered[:_TERM_LIMIT]
        # In a record, a CJK character at the query's edge may be half of a pair.
        while len(terms) > 1 and _is_lone(terms[0]):
            terms = terms[1:]
        while len(terms) > 1 and _is_lone(terms[-1]):
            terms = terms[:-1]
        if terms:
            spellings = [self._quoted(*terms)]
            if self._needle in self._unsplit:
                spellings.append(self._quoted(self._needle))
            phrase = f"({' OR '.join(spellings)})"
            everywhere = self._newest(phrase)
            if len(everywhere) < _CANDIDATES:
                found = self._holding_needle(everywhere)
                yield from sorted(found, key=lambda record: record.kind in ("command", "edit"))
            else:
                yield from self._holding_needle(self._newest(f"{phrase} AND {self._quoted(SAID)}"))
                yield from self._holding_needle(everywhere)
            if everywhere:
                return
            stem = [self._needle] if self._needle in self._unsplit else terms
            if len(stem[-1]) >= _SHORTEST_PREFIX:
                yield from self._holding_needle(self._newest(self._quoted(*stem) + " *"))
        query = "SELECT id FROM ledger WHERE +workspace = ? ORDER BY id DESC LIMIT ?"
        recent = self._ledger.database.column(query, self._ledger.workspace, _CANDIDATES)
        yield from self._holding_needle(recent)

    def _near(self) -> Iterator[Record]:
        if not self._terms:
            return
        complete = self._newest(" AND ".join(map(self._quoted, self._terms)))
        # A part of a name, such as the "py" of "db.py", is no match for it.
        if len(self._terms) > 1 and self._needle.isascii() and " " not in self._needle:
            yield from self._records(complete)
            return
        database = self._ledger.database
        counting = f"SELECT count(*) FROM ({_MATCHING} LIMIT ?)"
        counts = {
            term: database.value(counting, term, _RANKED_POSTINGS + 1)
            for term in map(self._quoted, self._terms + self._unsplit)
        }
        present = sorted(filter(counts.__getitem__, counts), key=counts.__getitem__)
        postings = 0
        rare = [
            term for term in present if (postings := postings + counts[term]) <= _RANKED_POSTINGS
        ]
        ranked: list[int] = []
        if rare:
            query = f"{_MATCHING} ORDER BY bm25(ledger_index), rowid DESC LIMIT ?"
            ranked = database.column(query, " OR ".join(rare), max(_CANDIDATES, self._limit))
        place = {id: position for position, id in enumerate(ranked)}
        complete.sort(key=lambda id: place.get(id, len(place)))
        yield from self._records(complete + ranked)
        if common := present[len(rare) :]:
            ids = self._newest(" AND ".join(common)) + self._newest(" OR ".join(common))
            yield from self._records(ids)

    def _excerpt(self, text: str) -> str:
        if len(text) <= _EXCERPT:
            return text
        wanted = [self._needle, *sorted(self._terms, key=len, reverse=True)]
        patterns = (r"\s+".join(map(re.escape, words.split())) for words in wanted)
        found = next(filter(None, (re.search(pattern, text, re.I) for pattern in patterns)), None)
        start, end = found.span() if found else (0, 0)
        opening = _EXCERPT // 4
        if end <= _EXCERPT - opening:
            return text[:_EXCERPT] + ELLIPSIS
        start, end = max(opening, start - opening), end + 2 * opening
        gap = f" {ELLIPSIS} " * (start > opening)
        return text[:opening] + gap + text[start:end] + ELLIPSIS * (end < len(text))


def _is_lone(term: str) -> bool:
    return len(term) == 1 and is_cjk(term)


def command_line(record: Record) -> str:
    return f"$ {record.text}" + ("" if record.status is None else f"  [exit {record.status}]")


def describe(record: Record) -> str:
    files = record.files and "Changed: " + record.files.replace("\n", ", ")
    lines = {
        "command": [command_line(record), record.detail, files],
        "edit": [files],
        "attempt": [
            f"Tried and rolled back: {record.text}",
            record.detail and f"Why: {record.detail}",
            files,
        ],
    }.get(record.kind, [record.text])
    return "\n".join(filter(None, lines))
