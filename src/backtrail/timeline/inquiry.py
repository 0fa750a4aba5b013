"""Answers "who wrote this?" and "what was it like then?", for blame, bisect and export."""

from backtrail.timeline.history import History
from backtrail.timeline.observer import Observer


class Inquiry:
    def __init__(self, observer: Observer, history: History) -> None:
        self._observer = observer
        self._history = history
