"""Saves what no remote has, from packs that are too large to copy whole."""

import os
import tempfile
from contextlib import closing, suppress
from hashlib import sha256
from pathlib import Path

from backtrail import os_path
from backtrail.git.copies import UNPUSHED, GitCopies
from backtrail.git.program import GitError, as_input
from backtrail.git.repository import Repository
from backtrail.git.state import GitState, object_ids
from backtrail.store import contents
from backtrail.store.git_files import GitFile
from backtrail.store.nodes import Kind, Node
from backtrail.store.objects import Objects
from backtrail.store.writer import Writer


def save_unpushed(
    repository: Repository,
    state: GitState,
    packs: list[GitFile],
    objects: Objects,
    copies: GitCopies,
    moment: int,
    budget: int,
) -> None:
    """Adds a pack of it to the copy, once for each set of `packs`. Later work is loose at first."""
    folder = state.folders[-1] + b"/objects/pack"
    stamp = UNPUSHED + sha256(as_input(pack.path for pack in packs)).digest()
    known = copies.files.stamps(folder)
    mark = folder + b"/.backtrail-tmp-unpushed"
    if known.get(mark) == stamp or not state.remote_refs():
        return
    # The mark is added even if git fails, so that a slow attempt is not repeated.
    files = [GitFile(0, mark, stamp, 0, Node(Kind.SPECIAL))]
    names = as_input(object_ids(state)) + as_input(state.remote_refs().values(), b"^")
    with (
        tempfile.TemporaryDirectory(dir=repository.places.scratch) as scratch,
        closing(Writer(objects)) as writer,
        suppress(GitError),
    ):
        repository.git.run("pack-objects", "-q", "--revs", f"{scratch}/pack", input=names)
        made = sorted(Path(scratch).iterdir())
        for file in made if sum(map(os_path.getsize, made)) <= budget else ():
            size = os_path.getsize(file)
            if size > contents.WHOLE_BYTES:
                with open(file, "rb", buffering=0) as stream:
                    digest, _ = contents.put_chunks(stream, writer.put)
            else:
                digest = writer.put(file.read_bytes())
            path = folder + b"/" + os.fsencode(file.name)
            files.append(GitFile(0, path, stamp, size, Node(Kind.FILE, 0o444, size, digest)))
        writer.flush()
    with objects.database.transaction():
        earlier = {path for path, old in known.items() if old.startswith(UNPUSHED)}
        copies.files.end(earlier, moment)
        copies.files.add((f for f in files if f.path in earlier or f.path not in known), moment)
