"""Decides what becomes of a call that Backtrail could not undo: a question, refusal or warning."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from backtrail import os_path
from backtrail.errors import BacktrailError
from backtrail.record.call_effects import folder_of, shell_effects
from backtrail.record.hazards import measured_wipes
from backtrail.record.model import Hazard, ToolCall
from backtrail.record.wipes import wipes_in
from backtrail.settings import Places, Settings, SettingsFile
from backtrail.text import catalogue
from backtrail.text.catalogue import _
from backtrail.text.display import and_more, file_count, listed, plain, size
from backtrail.text.message import translated

GuardAction = Literal["ask", "refuse", "warn"]
Means = Callable[[], GuardAction]
"""The most that a host can do about a call just now. It is called only if that matters."""
_LISTED = 5
_FOR_MODEL = {
    "ask": "The user declined this call, so it did not run. Do not destroy these another way."
    " Backtrail could not have brought them back:",
    "refuse": "Backtrail refused this call, so it did not run. Do not work around that: check"
    " the path, or leave it to the user. It would have destroyed for good:",
    "warn": "Backtrail cannot bring back what this call destroys. Tell the user:",
}


class Ruling(Struct, frozen=True):
    action: GuardAction
    heading: str
    lines: list[str]
    for_model: str
    """After a question, it is for when the user says no."""

    @property
    def text(self) -> str:
        return "\n  ".join([self.heading, *self.lines])


def on_hazards(hazards: Sequence[Hazard], places: Places, means: Means) -> Ruling | None:
    """For a step that has begun, and that `on_wipes` had nothing to say about."""
    return _rule(hazards, places, lambda: "ask" if means() == "ask" else "warn")


def _rule(hazards: Sequence[Hazard], places: Places, means: Means) -> Ruling | None:
    if not hazards or (setting := _setting(places)) == "off":
        return None
    action = means() if setting == "ask" else "warn"
    headings = {
        "ask": _("Backtrail could not undo this. It would destroy for good:"),
        "refuse": _("Backtrail refused this, as nobody can be asked. It would destroy for good:"),
        "warn": _("Backtrail cannot undo this. It destroys for good:"),
    }
    with catalogue.using(catalogue.ENGLISH):
        for_model = "\n  ".join([_FOR_MODEL[action], *_lines(hazards)])
    return Ruling(action, headings[action], _lines(hazards), for_model)


def on_wipes(call: ToolCall, places: Places, root: Path | None, means: Means) -> Ruling | None:
    """It needs no snapshot, store or workspace. A fault of its own lets the call go on."""
    try:
        top = os_path.to_bytes(root) if root else None
        effects = shell_effects(call, folder_of(call, top or b"/"), places.user_home)
        return _rule(measured_wipes(wipes_in(effects, places.user_home, top)), places, means)
    except Exception:
        logging.exception("The guard failed")
        return None


def _setting(places: Places) -> str:
    try:
        return SettingsFile(places.settings).current().guard
    except BacktrailError:
        return Settings().guard


def _lines(hazards: Sequence[Hazard]) -> list[str]:
    largest = sorted(hazards, key=lambda hazard: -(hazard.size or 0))[:_LISTED]
    rest = len(hazards) - len(largest)
    return [*map(_line, largest), *([and_more(rest)] if rest else [])]


def _line(hazard: Hazard) -> str:
    if not hazard.size:
        wording = _("{path}: {cause}")
    elif hazard.is_partial:
        wording = _("{path} (at least {amount}): {cause}")
    else:
        wording = _("{path} ({amount}): {cause}")
    amount = listed([file_count(hazard.files) if hazard.files else "", size(hazard.size or 0)])
    return wording.format(path=plain(hazard.path), amount=amount, cause=translated(hazard.cause))
