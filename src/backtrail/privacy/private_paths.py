"""Which paths are private: their content stays out of models, exports and the ledger."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from backtrail import os_path, paths
from backtrail.privacy.index import MAX_SOURCES, ValueIndex
from backtrail.privacy.masker import Masker
from backtrail.privacy.names import Secrecy, has_secret_name, is_named_for_secrets
from backtrail.privacy.private_tags import without_private
from backtrail.privacy.redaction import redact, secret_spans
from backtrail.store import privacy as queries
from backtrail.store.database import Database
from backtrail.store.nodes import Node

TELLTALE_BYTES = 8
"""Shorter content is too common to show that one file is a copy of another."""


class CapturedFile(NamedTuple):
    path: bytes
    """From the workspace's root, or absolute for a file outside it."""
    node: Node
    ignored: bool = False
    """Git ignores it and does not track it."""
    in_ignored_folder: bool = False


class Privacy:
    """A path that was private once stays private, in all of its versions."""

    def __init__(self, database: Database, workspace: int) -> None:
        self._database = database
        self._workspace = workspace
        self._index = ValueIndex(database, workspace)

    def __contains__(self, path: bytes) -> bool:
        return queries.is_private(self._database, self._workspace, path)

    def among(self, candidates: Iterable[bytes]) -> set[bytes]:
        return queries.private_among(self._database, self._workspace, list(candidates))

    def note_captured(
        self,
        files: Sequence[CapturedFile],
        is_tracked: Callable[[bytes], bool],
        earlier: Callable[[bytes], Node | None] | None = None,
    ) -> None:
        """Call once the files' content is stored, and before a snapshot of them is on record.

        `earlier` finds a path in the snapshot before. Without it, no file counts as a new copy.
        """
        known = self.among(file.path for file in files if earlier or file.ignored)
        private, others, versions = [], [], {}
        for file in files:
            is_named = has_secret_name(paths.split(file.path)[1])
            if file.ignored or file.path in known or os_path.isabs(file.path):
                # Ignored folders are full of copies of ordinary sources.
                is_output = file.in_ignored_folder and not is_named
                private.append((file.path, b"" if is_output else file.node.digest))
                versions[file.path] = file.node
            elif is_named and not is_tracked(file.path):
                private.append((file.path, file.node.digest))
                versions[file.path] = file.node
            elif earlier and file.node.size >= TELLTALE_BYTES:
                others.append(file)
        if private:
            # The values go first: after an interruption, a known path's history is not read again.
            self._index.add(versions, known)
            queries.add_private(self._database, self._workspace, private)
        # Only now, as a secret may have been written and copied since the last snapshot.
        digests = [file.node.digest for file in others]
        copied = queries.private_digests_among(self._database, self._workspace, digests)
        # The template that a private file was made from is no copy of it.
        if copies := [
            (path, node.digest)
            for path, node, *_ in others
            if earlier and node.digest in copied and not is_tracked(path)
            if (before := earlier(path)) is None or before.digest != node.digest
        ]:
            queries.add_private(self._database, self._workspace, copies)

    def note_moved(self, moved: Mapping[bytes, bytes], is_ignored: Callable[[bytes], bool]) -> None:
        """`moved` has each file's earlier path. A private file stays so under its new name."""
        inside = {new: old for new, old in moved.items() if not os_path.isabs(old)}
        known = self.among(inside.values())
        found = [(new, b"") for new, old in inside.items() if old in known or is_ignored(old)]
        queries.add_private(self._database, self._workspace, found)

    def note_read(self, outside: Iterable[bytes]) -> None:
        """Takes the absolute paths that a command reads. Their content is not stored for this."""
        named = [
            queries.SecretSource(path, b"", Secrecy.ALL)
            for path in outside
            if is_named_for_secrets(paths.split(path)[1]) and os_path.isfile(path)
        ]
        if named:
            queries.add_sources(self._database, self._workspace, named, MAX_SOURCES)

    def note_ignored(self, is_ignored: Callable[[bytes], bool]) -> None:
        """Call when the ignore rules have changed: they now cover deleted files' history too."""
        changed = queries.changed_paths(self._database, self._workspace)
        changed = [path for path in changed if not os_path.isabs(path)]
        if found := list(filter(is_ignored, set(changed) - self.among(changed))):
            self._index.add(dict.fromkeys(found), known=())
            queries.add_private(self._database, self._workspace, ((path, b"") for path in found))

    def masker(self) -> Masker:
        """For files' content, where only private files' values go, so that code stays whole."""
        return self._index.masker()

    def mask(self, text: str) -> str:
        """`text` without private files' values, or anything else that looks like a secret."""
        return self.text_masker()(text) if text else text

    def text_masker(self) -> Callable[[str], str]:
        """`mask` for many texts at once: it looks for changed private files only now."""
        masker = self.masker()
        return lambda text: redact(masker.text(without_private(text)))

    def without_secrets(self, command: str, named: Iterable[str]) -> list[str]:
        """Any word of a command may be a path, but paths are stored, and a password must not be."""
        secrets = {command[start:end] for start, end in secret_spans(command)}
        masker = self.masker()

        def is_harmless(path: str) -> bool:
            return masker.text(path) == path and not any(secret in path for secret in secrets)

        return [path for path in named if is_harmless(path) or os_path.lexists(path)]
