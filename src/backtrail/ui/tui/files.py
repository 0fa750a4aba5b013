"""A list of changed files, and the pane that shows the chosen one's diff."""

import asyncio
from collections.abc import Sequence

from rich.cells import cell_len
from rich.segment import Segment
from textual.content import Content

from backtrail.api import Workspace
from backtrail.history.patches import is_quick_to_count, weight_of
from backtrail.record.model import FileDiff, Patch
from backtrail.store.nodes import Node
from backtrail.text.catalogue import N_, _
from backtrail.text.display import plain, size
from backtrail.text.entries import mode_change
from backtrail.ui.tui import tasks
from backtrail.ui.tui.diffs import Diff
from backtrail.ui.tui.lines import Layout, Segments, plus_minus, spread, tail_of, wrapped
from backtrail.ui.tui.palette import FAINT, GREEN, RED, YELLOW
from backtrail.ui.tui.widgets import Pager, RowList

_SHOWN_BYTES = 4 << 20
"""Both versions together. The engine, which the agent is waiting for too, does the comparing."""
_HIGHLIGHT_DELAY = 0.04
LETTERS = {
    "added": Segment("A", GREEN),
    "modified": Segment("M", YELLOW),
    "deleted": Segment("D", RED),
}
_WITHHELD = {
    "binary": N_("A binary file."),
    "too large": N_("Too large to compare here; `backtrail diff` and `backtrail show` go further."),
    "uncovered": N_("Not covered."),
    "data": N_("A data file. One of its versions has no copy to compare."),
    "damaged": N_("Its content is missing from the store."),
}


def patch_of(workspace: Workspace, file: FileDiff, hunks: bool) -> Patch:
    if weight_of(file) > _SHOWN_BYTES:
        return Patch(withheld="too large")
    return workspace.history.patches([file], private=True, hunks=hunks)[0]


def count_lines(workspace: Workspace, files: Sequence[FileDiff]) -> tuple[int, int] | None:
    """Added and removed, unless finding out would take long."""
    if not is_quick_to_count(files):
        return None
    patches = workspace.history.patches(files, private=True, hunks=False)
    return sum(patch.added for patch in patches), sum(patch.removed for patch in patches)


class FileList(RowList):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__("files")
        self._workspace = workspace
        self._counts: dict[FileDiff, Patch] = {}
        self.files: Sequence[FileDiff] = ()
        self.marks: dict[str, Segment] = {}
        """What stands before a file's name."""

    @property
    def current(self) -> FileDiff | None:
        return self.files[self.cursor] if self.files else None

    def show(self, files: Sequence[FileDiff], at: str | None = None) -> None:
        self.files, self._counts = files, {}
        self.set_rows(len(files), next((n for n, f in enumerate(files) if f.path == at), 0))

    async def fetch_more(self) -> bool:
        files = [file for n in self.in_view() if (file := self.files[n]) not in self._counts]
        if not files:
            return False
        if is_quick_to_count(files):
            count = self._workspace.history.patches
            patches = await asyncio.to_thread(count, files, private=True, hunks=False)
        else:
            patches = [await asyncio.to_thread(patch_of, self._workspace, files[0], False)]
        self._counts.update(zip(files, patches, strict=False))
        return True

    def draw(self, index: int, width: int) -> Segments:
        file = self.files[index]
        patch = self._counts.get(file, Patch())
        right = [Segment(" "), *plus_minus(patch.added, patch.removed)]
        left = [self.marks.get(file.path, Segment("")), LETTERS[file.change], Segment(" ")]
        room = width - Segment.get_line_length(left)
        if cell_len(file.path.rpartition("/")[2]) + 2 > room - Segment.get_line_length(right):
            right = []
        name = tail_of(file.path, room - Segment.get_line_length(right))
        cut = name.rstrip("/").rfind("/") + 1
        return spread([*left, Segment(name[:cut], FAINT), Segment(name[cut:])], right, width)


class DiffPane(Pager):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__("diff")
        self._workspace = workspace
        self._file: FileDiff | None = None
        self._title = ""

    def show_text(self, title: str, lay_out: Layout) -> None:
        self.workers.cancel_group(self, "diff")
        is_update = self._file is None and self._title == title
        self._file, self._title, self.border_title = None, title, Content(title)
        self.show(lay_out, from_top=not is_update)

    def show_file(self, file: FileDiff, sides: tuple[str, str] | None = None) -> None:
        """With `sides`, their titles, the two versions stand next to each other."""
        if file != self._file:
            self._file = file
            self._load(file, sides)

    @tasks.background("diff")
    async def _load(self, file: FileDiff, sides: tuple[str, str] | None) -> None:
        def read() -> tuple[Patch, Diff]:
            patch = patch_of(self._workspace, file, True)
            return patch, Diff(patch.hunks)

        patch, diff = await asyncio.to_thread(read)
        facts = [plain(file.path), _("private") if file.private else "", mode_change(file)]
        self.border_title = Content(" · ".join(filter(None, facts)))
        if not diff.rows:
            self.show(lambda width: wrapped(without_lines(file, patch, sides), width, FAINT))
            return
        self.show((lambda width: diff.side_by_side(width, sides)) if sides else diff.unified)
        if not self.app.no_color:
            # Not for each row that a held key passes.
            await asyncio.sleep(_HIGHLIGHT_DELAY)
            diff.highlighted = await asyncio.to_thread(_highlight, file.path, diff)
            self.lay_out_again()


def _highlight(path: str, diff: Diff) -> dict[int, Segments]:
    from backtrail.ui.tui.syntax import highlight

    return highlight(path, diff.rows)


def without_lines(file: FileDiff, patch: Patch, sides: tuple[str, str] | None) -> str:
    def state(node: Node | None) -> str:
        if node is None:
            return _("absent")
        return size(node.size) if node.has_content else _("present")

    what = N_("A folder.") if file.path.endswith("/") else N_("No line differs.")
    before, after = sides or (_("Before"), _("After"))
    return (
        f"{_(_WITHHELD.get(patch.withheld or '', what))}\n\n"
        f"{before}: {state(file.before)}\n{after}: {state(file.after)}"
    )
