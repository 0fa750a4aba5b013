"""Selects what must change for the workspace to be as it was at an earlier moment."""

from collections.abc import Iterator

from backtrail import paths
from backtrail.capture import databases
from backtrail.capture.coverage import is_pinnable
from backtrail.capture.named import pins_holding
from backtrail.errors import NotFoundError
from backtrail.record import summary
from backtrail.record.attribution import is_real
from backtrail.record.observer import Observer
from backtrail.record.states import state_of
from backtrail.rewind.model import Restore
from backtrail.rewind.plan import Transition
from backtrail.rewind.selection import Selection
from backtrail.store.nodes import Kind, Node, bare, is_folder, is_uncovered, same, why_uncovered
from backtrail.store.rewinds import UndoneFlag
from backtrail.store.trees import Difference


class RestoreSelector:
    def __init__(self, observer: Observer, request: Restore) -> None:
        self._workspace = workspace = observer.workspace
        self._observer = observer
        self._request = request
        self._entry = workspace.entries.get(request.entry)
        self._target = state_of(workspace, self._entry, request.before, request.step)
        tops = set(map(workspace.locate, request.paths))
        self.selection = Selection(request, "restore", [self._entry], request.session, tops)
        self.selection.model_root = self._target.root
        self._named = tops - {b""}

    def select(self, present: bytes) -> Selection:
        """`present` is the root of a snapshot taken just now."""
        selection = self.selection
        own = self._own_ignored_files()
        hidden = {
            *self._hidden_pins(present),
            *self._named_pins(),
            *(p for p, n in own.items() if not is_folder(n)),
        }
        if hidden:
            present = self._observer.look_again(hidden).root
        found = {d.path: d for d in self._workspace.trees.diff(present, self._target.root)}
        for path, node in own.items():
            found[path] = Difference(path, self._workspace.trees.find(present, path), node)
        found = {
            p: d for p, d in found.items() if selection.includes(p) and not same(d.before, d.after)
        }
        self._check_paths_exist(present, own)
        wanted = {path for path, difference in found.items() if self._is_wanted(difference)}
        for path in found:
            main = databases.main_file(path)
            if main != path and (main in found or self._workspace.trees.find(present, main)):
                is_ignored = any(node and node.ignored for node in found[path][1:])
                if main in wanted and not any(map(is_uncovered, found[path][1:])):
                    wanted.add(path)
                elif is_ignored and path not in self._named:
                    wanted.discard(path)
        for path, difference in found.items():
            if path in wanted:
                selection.moves[path].append(
                    Transition(bare(difference.before), bare(difference.after))
                )
            elif any(map(is_uncovered, difference[1:])):
                if is_real(difference):
                    selection.uncovered[path] = why_uncovered(*difference[1:])
            elif not summary.is_plain_folder(difference):
                selection.kept[path] = "ignored; name it to restore it"
        selection.marks += self._marks(left=found.keys() - wanted)
        return selection

    def _own_ignored_files(self) -> dict[bytes, Node | None]:
        """Snapshots hold a named ignored file only around its step, but the entry's changes do."""
        if self._request.step is not None:
            return {}
        spans = summary.net_covered(self._workspace.changes.of_entries([self._entry.id]))
        return {
            path: before if self._request.before else after
            for path, before, after in spans
            if any(node and node.ignored for node in (before, after))
        }

    def _hidden_pins(self, present: bytes) -> Iterator[bytes]:
        """What was captured then and is ignored now has to be captured before it is compared."""
        for path, now, then in self._workspace.trees.diff(present, self._target.root):
            if now and now.kind is Kind.IGNORED and then:
                yield from filter(
                    self.selection.includes, pins_holding(self._workspace, path, then)
                )

    def _named_pins(self) -> list[bytes]:
        return [path + b"/" for path in self._named]

    def _check_paths_exist(self, present: bytes, own: dict[bytes, Node | None]) -> None:
        trees, entry = self._workspace.trees, self._entry
        for top in self._named:
            if not (trees.find(self._target.root, top) or trees.find(present, top) or own.get(top)):
                deleted_here = not self._request.before and entry.before
                if deleted_here and trees.find(
                    self._workspace.snapshots.root_of(entry.before or 0), top
                ):
                    hint = f"Entry {entry.id} deleted it: add --before to bring it back."
                else:
                    hint = "`backtrail log PATH` lists the entries that changed it."
                name = top.decode(errors="surrogateescape")
                raise NotFoundError(f"{name} exists neither now nor at entry {entry.id}.", hint)

    def _is_wanted(self, difference: Difference) -> bool:
        path, now, then = difference
        if is_uncovered(now) or is_uncovered(then):
            return False
        # What counts is whether it was ignored then or, if it did not exist, whether it is now.
        node = then or now
        return not (node and node.ignored) or now is None or self._is_named(path)

    def _is_named(self, path: bytes) -> bool:
        """`src` does not name a server's database in it, but an ignored `data` names its files."""
        verdict_on = self._workspace.snapshotter.verdict_on
        return path in self._named or any(
            folder in self._named and is_pinnable(verdict_on(folder))
            for folder in paths.ancestors(path)
        )

    def _marks(self, left: set[bytes]) -> list[UndoneFlag]:
        """Everything after the moment goes out of effect; what was in effect then comes back."""
        workspace, request, cut = self._workspace, self._request, self._target.id
        marks = workspace.rewinds.flags_before(e.id for e in workspace.entries.rewinds_since(cut))
        marks += [UndoneFlag(c.entry, c.id, c.path, True) for c in workspace.changes.between(cut)]
        first = request.entry + (0 if request.before and request.step is None else 1)
        # An entry that began later may still have made changes before the moment.
        later = {entry.id for entry in workspace.entries.wholly_after(cut, first)}
        marks += [UndoneFlag(id, None, None, True) for id in sorted(later - {request.asking_turn})]
        return [
            mark
            for mark in marks
            if (
                self.selection.includes(mark.path) and mark.path not in left
                if mark.path
                else not self._named
            )
        ]
