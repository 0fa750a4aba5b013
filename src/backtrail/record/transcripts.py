"""Learns from a host's transcript how a step ended when the host never said."""

import os
import re
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from backtrail.store.steps import Transcript

_MAX_BYTES = 8 << 20


class Ending(NamedTuple):
    time: float | None
    denied: bool = False
    started: float | None = None


def length_of(transcript: Transcript | None) -> int:
    with suppress(OSError, ValueError):
        return os.stat(transcript.path).st_size if transcript else 0
    return 0


def find_ending(transcript: Transcript, offset: int) -> Ending | None:
    if length_of(transcript) <= offset:
        return None
    try:
        with open(transcript.path, "rb") as file:
            file.seek(offset)
            lines = file.read(_MAX_BYTES).split(b"\n")
    except OSError:
        return None
    started = None
    for line in lines:
        if transcript.denied and re.search(transcript.denied, line):
            return Ending(None, denied=True)
        if re.search(transcript.interrupted, line) and (ended := _time_in(line, transcript)):
            return Ending(ended, started=started)
        if transcript.started and not started and re.search(transcript.started, line):
            started = _time_in(line, transcript)
    return None


def _time_in(line: bytes, transcript: Transcript) -> float | None:
    try:
        return datetime.fromisoformat(re.findall(transcript.time, line)[-1].decode()).timestamp()
    except (ValueError, IndexError):
        return None
