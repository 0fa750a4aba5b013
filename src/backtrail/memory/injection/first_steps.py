"""Reads what a session was first asked, and what the agent has done about it so far."""

from backtrail.memory.injection.continuation import FirstSteps
from backtrail.memory.injection.vocabulary import names_among
from backtrail.memory.tables import Tables
from backtrail.memory.terms import identifiers
from backtrail.store.ledger import Record, by_time

LIMIT = 10
"""After this many commands and edits, a card is too late to be worth the risk."""
_COMMAND_CHARACTERS = 500


def taken(tables: Tables, session: str) -> list[Record]:
    """Oldest first, with those that were rolled back."""
    first = tables.ledger.first
    steps = first(session, "command", LIMIT) + first(session, "edit", LIMIT)
    return sorted(steps, key=by_time)[:LIMIT]


def request(tables: Tables, session: str) -> Record | None:
    """The first prompt, or the plan that the session began with. None after the first turn."""
    first = tables.ledger.first
    asked = sorted(first(session, "prompt", 2) + first(session, "plan", 1), key=by_time)
    if not asked or asked[0].undone or any(later.kind == "prompt" for later in asked[1:]):
        return None
    return asked[0]


def described(asked: Record, steps: list[Record], changed: list[str]) -> FirstSteps:
    texts = (f"{s.text[:_COMMAND_CHARACTERS]}\n{s.detail}" for s in steps if not s.undone)
    names = names_among([*changed, *(name for text in texts for name in identifiers(text))])
    return FirstSteps(asked.time, names, changed)
