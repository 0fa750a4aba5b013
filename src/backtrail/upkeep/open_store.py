"""The store as a whole, opened for one operation."""

from typing import NamedTuple

from backtrail.settings import Places, Settings
from backtrail.store.database import Database


class OpenStore(NamedTuple):
    database: Database
    places: Places
    settings: Settings
