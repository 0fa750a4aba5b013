"""The traces that editors leave: swap, lock and backup files, and their local history."""

import json
import os
import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit

from backtrail import os_path, paths
from backtrail.capture.workspace import OpenWorkspace
from backtrail.platform.folders import FolderCursor
from backtrail.record.activity_log import ActivityLog, ChangeTime

_SAVE_SECONDS = 0.25
_HISTORY_SECONDS = 1.0
_OWN_FILE = re.compile(
    rb"""\.(.+)\.(?:sw[m-px]|swpx|kate-swp) | \.\#(.+) | \#(.+)\# | \.~lock\.(.+)\# | (.+)~
    | (.+)___jb_(?:tmp|old|bak)___ | (.+)\.(?:vsctmp|crswap) | 4913 | \.goutputstream-\w+""",
    re.VERBOSE | re.DOTALL,
)
_WHILE_OPEN = (b".%s.swp", b".#%s", b".%s.kate-swp", b".~lock.%s#")
_WHILE_SAVING = (b"%s~", b"%s___jb_tmp___", b"%s___jb_old___", b"%s.vsctmp", b"%s.crswap")
_HISTORIES = [
    *(
        f"{settings}/{editor}/User/History"
        for settings in (".config", "Library/Application Support", "AppData/Roaming")
        for editor in ("Code", "Code - Insiders", "Code - OSS", "VSCodium", "Cursor", "Windsurf")
    ),
    *(f".{editor}-server/data/User/History" for editor in ("vscode", "cursor")),
]


def edited_file(path: bytes) -> bytes | None:
    """If `path` is an editor's own file, the one that it stands beside, as far as its name says."""
    folder, name = paths.split(path)
    match = _OWN_FILE.fullmatch(name)
    return match and paths.join(folder, match[match.lastindex or 0])


class EditorTraces:
    """Of the time since `since`."""

    def __init__(
        self, workspace: OpenWorkspace, log: ActivityLog, cursor: FolderCursor, since: float
    ) -> None:
        self._workspace = workspace
        self._log = log
        self._cursor = cursor
        self._since = since

    def is_open(self, path: bytes) -> bool:
        """Whether an editor has the file open, or had."""
        folder, name = paths.split(path)
        return any(
            self._cursor.stamp(mark) or any(m.last > self._since for m in self._log.moments(mark))
            for mark in (paths.join(folder, pattern % name) for pattern in _WHILE_OPEN)
        )

    def was_saved(self, path: bytes, moment: ChangeTime) -> bool:
        for mark in (pattern % path for pattern in _WHILE_SAVING):
            # A backup that stays may as well be from `sed -i~`.
            if moment.is_near(self._log.moments(mark), _SAVE_SECONDS):
                return not self._cursor.stamp(mark)
        saves = self._local_history.get(os_path.join(self._workspace.root, path), ())
        return any(-_SAVE_SECONDS < at - moment.last < _HISTORY_SECONDS for at in saves)

    @cached_property
    def _local_history(self) -> dict[bytes, list[float]]:
        home = self._workspace.places.user_home
        return _saves_in_local_history(home, self._since - _HISTORY_SECONDS)


def _saves_in_local_history(home: Path, since: float) -> dict[bytes, list[float]]:
    """When VS Code and its forks saved each file, by its real absolute path."""
    saves: dict[bytes, list[float]] = {}
    for history in _HISTORIES:
        with suppress(OSError), os.scandir(f"{home}/{history}") as folders:
            for folder in folders:
                with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
                    if folder.stat().st_mtime >= since:
                        index = json.loads(Path(folder, "entries.json").read_bytes())
                        given = unquote_to_bytes(urlsplit(index["resource"]).path)
                        path = os_path.realpath(re.sub(rb"^/(?=\w:/)", b"", given))
                        times = [entry["timestamp"] / 1000 for entry in index["entries"]]
                        saves.setdefault(path, []).extend(times)
    return saves
