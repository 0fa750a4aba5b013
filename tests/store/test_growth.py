import random
import shutil

from store_support import keeper
from support import Project


def store_bytes(project):
    return project.ws.status().store_bytes


def test_twenty_edits_to_a_large_file_cost_little(local):
    chance = random.Random(1)
    content = bytearray(chance.randbytes(50_000_000))
    local.write({"large": content})
    local.ws.save()
    first = store_bytes(local)
    for edit in range(20):
        at = chance.randrange(len(content))
        content[at : at + 10 * (edit % 2)] = chance.randbytes(10)
        local.write({"large": content})
        save = local.ws.save()
    print("grew by", store_bytes(local) - first)
    assert store_bytes(local) - first < 400_000
    assert local.ws.show(save, "large") == content


def test_a_second_worktree_costs_under_a_tenth(local, tmp_path):
    chance = random.Random(1)
    local.write({f"pkg{n % 40}/module{n}.py": chance.randbytes(2000).hex() for n in range(1000)})
    shutil.copytree(local.root, tmp_path / "worktree")
    sizes = [keeper().collect().store_bytes]
    for root in (local.root, tmp_path / "worktree"):
        with Project(root) as project:
            project.ws.save()
        sizes.append(keeper().collect().store_bytes)
    print("sizes", sizes)
    assert sizes[2] - sizes[1] < (sizes[1] - sizes[0]) / 10
