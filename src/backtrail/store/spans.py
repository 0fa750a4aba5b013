"""Ties together the entries that one turn, or one rewind, has in several workspaces."""

from collections.abc import Iterable
from typing import NamedTuple

from backtrail import os_path, paths
from backtrail.store.database import WorkspaceQueries
from backtrail.store.parameters import AMONG, among
from backtrail.store.roots import is_plain


class EntryKey(NamedTuple):
    workspace: int
    entry: int


_LED_FROM_HERE = "s.lead_workspace = ?1 AND s.workspace != ?1"


class Spans(WorkspaceQueries):
    """As seen from one workspace."""

    def _keys(self, query: str, *values: object) -> list[EntryKey]:
        return list(map(EntryKey._make, self._database.rows(query, self._workspace, *values)))

    def add(self, member: EntryKey, lead: EntryKey) -> None:
        query = (
            "INSERT OR IGNORE INTO spans SELECT workspace, id, ?, ? FROM entries"
            " WHERE workspace = ? AND id = ?"
        )
        self._database.execute_many(query, [(*lead, *member), (*lead, *lead)])

    def lead_of(self, entry: int) -> EntryKey | None:
        """None if there is none, or it has been dropped."""
        query = (
            "SELECT e.workspace, e.id FROM spans s JOIN entries e"
            " ON e.workspace = lead_workspace AND e.id = lead_entry"
            " WHERE s.workspace = ? AND entry = ?"
        )
        return next(iter(self._keys(query, entry)), None)

    def part_of(self, lead: EntryKey) -> int | None:
        """This workspace's latest entry for a turn."""
        query = (
            "SELECT max(entry) FROM spans"
            " WHERE +workspace = ? AND lead_workspace = ? AND lead_entry = ?"
        )
        entry: int | None = self._database.value(query, self._workspace, *lead)
        return entry

    def others(self, entries: Iterable[int]) -> list[tuple[int, EntryKey]]:
        """Each of `entries` with each entry that belongs with it in another workspace."""
        query = (
            "SELECT a.entry, b.workspace, b.entry FROM spans a"
            " JOIN spans b USING (lead_workspace, lead_entry)"
            f" WHERE a.workspace = ?1 AND b.workspace != ?1 AND a.entry {AMONG} ORDER BY 1, 2, 3"
        )
        rows = self._database.rows(query, self._workspace, among(entries))
        return [(own, EntryKey(workspace, entry)) for own, workspace, entry in rows]

    def all_others(self) -> list[EntryKey]:
        """`others` of all entries, and the rewinds that were asked for here."""
        return self._keys(
            "SELECT b.workspace, b.entry FROM spans a JOIN spans b"
            " USING (lead_workspace, lead_entry) WHERE a.workspace = ?1 AND b.workspace != ?1"
            f" UNION SELECT workspace, entry FROM spans s WHERE {_LED_FROM_HERE}"
        )

    def running_elsewhere(self) -> list[bytes]:
        """The roots of the other workspaces where a step of one of its turns runs."""
        query = (
            "SELECT DISTINCT path FROM steps t INDEXED BY open_steps"
            " CROSS JOIN spans s USING (workspace, entry)"
            f" CROSS JOIN workspaces w ON w.id = s.workspace WHERE open AND {_LED_FROM_HERE}"
        )
        return self._database.column(query, self._workspace)

    def left_open(self) -> list[tuple[bytes, str, int]]:
        """The root, session and entry of each open part of a turn that has ended here."""
        query = (
            "SELECT path, e.session, e.id FROM entries e INDEXED BY open_entries"
            " CROSS JOIN spans s ON s.workspace = e.workspace AND s.entry = e.id"
            " CROSS JOIN entries lead ON lead.workspace = ?1 AND lead.id = lead_entry"
            " CROSS JOIN workspaces w ON w.id = s.workspace"
            f" WHERE e.open AND NOT lead.open AND {_LED_FROM_HERE}"
        )
        return self._database.rows(query, self._workspace)

    def end_session(self, session: str) -> None:
        query = (
            "UPDATE sessions SET ended = 1 WHERE name = ?2"
            f" AND workspace IN (SELECT workspace FROM spans s WHERE {_LED_FROM_HERE})"
        )
        self._database.execute(query, self._workspace, session)

    def reaching_into(self, root: bytes) -> list[EntryKey]:
        """Other workspaces' turns and rewinds that changed something in the folder `root`.

        They name it by its absolute path, or lie above it, or are plain folders inside it.
        A plain folder is part of the workspace above it, so all of that one's entries count.
        """
        query = (
            "SELECT DISTINCT c.workspace, entry FROM changes c INDEXED BY changes_by_path"
            " CROSS JOIN entries e ON e.workspace = c.workspace AND e.id = entry"
            " WHERE c.workspace = ? AND path > ? AND path < ? AND kind != 'outside'"
        )
        in_git = "SELECT DISTINCT workspace, entry FROM git_changes WHERE workspace = ? AND top = ?"
        found = []
        others = "SELECT id, path FROM workspaces WHERE id != ? AND last_entry"
        for id, path in self._database.rows(others, self._workspace):
            tops = [root]
            if root.startswith(path + b"/"):
                tops.append(b"" if is_plain(root) else root[len(path) + 1 :])
                found += self._database.rows(in_git, id, tops[-1])
            elif path.startswith(root + b"/") and not os_path.lexists(path + b"/.git"):
                tops += [b""] if os_path.isdir(path) else []
            for top in tops:
                found += self._database.rows(query, id, *paths.bounds_below(top))
        return list(map(EntryKey._make, found))
