import random
from contextlib import closing

import pytest

from backtrail.store.database import Database
from backtrail.store.nodes import Kind, Node
from backtrail.store.objects import Objects
from backtrail.store.trees import EMPTY, Trees
from backtrail.store.writer import Writer


@pytest.mark.parametrize("seed", range(3))
def test_a_trees_shape_depends_on_its_content_alone(tmp_path, seed):
    rng = random.Random(seed)
    with closing(Database(tmp_path / "state")) as database:
        objects = Objects(database)
        trees = Trees(objects)

        def edit(root, names):
            writer = Writer(objects)
            root = trees.edit(root, {b"": {b"d": Node(Kind.FOLDER)}, b"d": names}, writer.put)
            writer.flush()
            trees.drop_cache()
            return root

        model, root = {}, edit(EMPTY, {})
        # Sizes on both sides of where a folder splits, once and twice.
        for size in [95, 96, 97, 96, 1700, 1500, 97, 0, *rng.choices(range(300), k=12)]:
            names = {b"%d" % n for n in rng.sample(range(max(2 * size, 1)), size)}
            new = {name: Node(Kind.FILE, size=rng.randrange(2)) for name in names}
            changes = {n: new.get(n) for n in {*model, *new} if model.get(n) != new.get(n)}
            edited = edit(root, changes | {b"never there": None})
            assert edited == edit(EMPTY, new)
            assert {d.path[2:]: d.after for d in trees.diff(root, edited)} == changes
            assert all(trees.find(edited, b"d/" + name) == new.get(name) for name in changes)
            model, root = new, edited
