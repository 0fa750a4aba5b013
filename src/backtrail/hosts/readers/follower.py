"""Gives memory what running sessions say, as their transcripts grow or their plugins report it."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from backtrail import os_path
from backtrail.api import Workspace
from backtrail.engine import Engine
from backtrail.errors import BacktrailError
from backtrail.hosts import events, registry
from backtrail.hosts.readers.fields import Json
from backtrail.hosts.readers.reader import TranscriptReader
from backtrail.memory import conversation as said
from backtrail.store.sessions import SessionState

_DELAY_SECONDS = 0.5
"""Hosts write a little after they run a hook."""
_RECENT_SESSIONS = 5
_SESSIONS_KEPT = 200
_MOST_REREAD_BYTES = 4 << 20
_READ_FIRST = (events.TurnStarted, events.TurnEnded, events.Compacted)


class ReadPosition(SessionState, tag="transcript"):
    host: str = ""
    path: str = ""
    offset: int = 0
    """Where to go on: after the last record that left no tool call without its result."""
    size: int = 0
    """Of the file, when it was last read."""


class Follower:
    """In the service it reads between hooks, so little is left when a hook needs it all read."""

    def __init__(self, engine: Engine, workspace: Workspace) -> None:
        self._engine = engine
        self._workspace = workspace
        self._paths: dict[str, str] = {}
        self._prompted: set[str] = set()
        self._scheduled: set[str] = set()
        self._scheduling = threading.Lock()
        self._readers: dict[str, TranscriptReader] = {}
        """For sessions whose plugin sends the records."""

    def prepare_for(self, session: str, batch: Sequence[events.Event]) -> None:
        """Read what the answer to these events may draw on."""
        if not any(isinstance(event, _READ_FIRST) for event in batch):
            return
        with _harmless():
            self._read(session)
            is_prompt = any(isinstance(event, events.TurnStarted) for event in batch)
            if is_prompt and session not in self._prompted:
                # A card comes from an earlier session, which may have ended without a hook.
                self._prompted.add(session)
                for other in self._workspace.memory.sessions()[:_RECENT_SESSIONS]:
                    self._read(other.name)

    def follow(self, host: str, session: str, path: str, last_reply: str = "") -> None:
        """After a hook. `last_reply` is one that the transcript may not have yet."""
        with _harmless():
            if self._paths.get(session) != path:
                self._note_path(host, session, path)
            if last_reply:
                self._add(session, [said.AgentReply(last_reply.strip())])
            if path and self._engine.is_resident:
                self._schedule(session)

    def take(self, host: str, session: str, record: Json) -> None:
        if len(self._readers) > _SESSIONS_KEPT:
            self._readers.clear()
        if (reader := self._readers.get(session)) is None:
            reader = self._readers[session] = registry.reader(host)(self._workspace.root)
        reader.take(record)
        self._add(session, reader.take_unreported())

    def _note_path(self, host: str, session: str, path: str) -> None:
        recorder = self._workspace.recorder
        known = recorder.session_state(session, ReadPosition)
        if path and known.path != path and recorder.is_recording():
            self._read(session)
            # What a session said before we saw it is for `import`, which asks.
            start = 0 if known.path else _size_of(path)
            recorder.save_session_state(session, ReadPosition(host, path, start, start))
        if recorder.is_recording():
            self._paths[session] = path

    def _schedule(self, session: str) -> None:
        """One timer serves all sessions."""
        with self._scheduling:
            if not self._scheduled:
                timer = threading.Timer(_DELAY_SECONDS, self._read_scheduled)
                timer.daemon = True
                timer.start()
            self._scheduled.add(session)

    def _read_scheduled(self) -> None:
        with self._scheduling:
            due, self._scheduled = self._scheduled, set()
        for session in due:
            with _harmless():
                self._read(session)

    def _read(self, session: str) -> None:
        """It holds the engine only to look up the position and to store."""
        recorder = self._workspace.recorder
        known = recorder.session_state(session, ReadPosition)
        if not known.path or (size := _size_of(known.path)) in (0, known.size):
            return
        reader = registry.reader(known.host)(self._workspace.root)
        end = settled = known.offset if size > known.size else 0
        with open(known.path, "rb") as lines:
            lines.seek(end)
            for line in lines:
                reader.take_line(line)
                end += len(line)
                is_whole = line.endswith(b"\n")
                if is_whole and (reader.is_between_calls or end - settled > _MOST_REREAD_BYTES):
                    settled = end
        with self._engine.batch():
            if recorder.session_state(session, ReadPosition) == known and recorder.is_recording():
                self._add(session, reader.take_unreported())
                recorder.save_session_state(
                    session, ReadPosition(known.host, known.path, settled, end)
                )

    def _add(self, session: str, items: list[said.Item]) -> None:
        if items:
            self._workspace.memory.add(session, items)


def _size_of(path: str) -> int:
    with suppress(OSError, ValueError):
        return os_path.getsize(path)
    return 0


@contextmanager
def _harmless() -> Iterator[None]:
    """The position stays, so the next event tries again. A fault that lasts is reported there."""
    try:
        yield
    except (BacktrailError, OSError):
        return
    except Exception:
        logging.exception("Reading a transcript failed")
