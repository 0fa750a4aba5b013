"""Starts a collection by itself, at most every five minutes."""

from backtrail.settings import Places


class Schedule:
    def __init__(self, places: Places) -> None:
        self._places = places

    def collect_if_due(self) -> None:
        pass
