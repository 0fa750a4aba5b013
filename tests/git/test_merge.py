"""A merge never gives a later edit to the wrong record."""

import json
import random
import subprocess

import pytest
from support import Agent

from backtrail.git.merge import merge_texts


def users(*names, admin=""):
    fields = ({"admin": n == admin, "on": True, "plan": "free", "name": n} for n in names)
    return json.dumps(list(fields), indent=2).encode() + b"\n"


def functions(*names, edited=""):
    bodies = (
        f"def {n}():\n    x = {int(n == edited)}\n    y = '{n}'\n    return x\n" for n in names
    )
    return "\n\n".join(bodies).encode()


@pytest.mark.parametrize("admin", ["ann", "bob", "guest"])
@pytest.mark.parametrize("place", range(3))
def test_an_edit_stays_with_its_record_or_is_a_conflict(admin, place):
    few = ["ann", "guest"]
    many = [*few[:place], "bob", *few[place:]]
    for base, wanted in ((few, many), (many, few)):
        right = users(*wanted, admin=admin)
        if admin in base:
            edited = users(*base, admin=admin)
            is_lost = admin not in wanted
            allowed = [None] if is_lost else [None, right]
            assert merge_texts(users(*base), edited, users(*wanted), False) in allowed
            # The same, when the edit is the agent's and the record the user's.
            assert merge_texts(users(*base), users(*wanted), edited, False) in allowed
            assert merge_texts(users(*base), edited, users(*wanted), True) in (
                right,
                users(*wanted),
            )


def test_a_hunk_with_an_edit_at_its_start_slides_too():
    base, edited = (
        users("ann", "bob", "guest", admin=admin).replace(b'"ann"', b'"anne"')
        for admin in ("", "bob")
    )
    assert merge_texts(base, edited, users("ann", "guest"), False) is None


@pytest.mark.parametrize("edited", ["a", "c"])
def test_edits_in_neighbouring_functions_merge(edited):
    for base, wanted in (("abc", "ac"), ("ac", "abc")):
        merged = merge_texts(
            functions(*base), functions(*base, edited=edited), functions(*wanted), False
        )
        assert merged == functions(*wanted, edited=edited)


def test_a_change_that_the_user_has_made_already_merges():
    current = users("ann", "guest") + b"more\n"
    assert (
        merge_texts(users("ann", "bob", "guest"), current, users("ann", "guest"), False) == current
    )


def test_a_rollback_does_not_make_the_guest_an_admin(local):
    local.write({"users.json": users("ann", "guest")})
    Agent(local).turn({"users.json": users("ann", "bob", "guest")})
    local.write({"users.json": users("ann", "bob", "guest", admin="bob")})
    assert [file.path for file in local.ws.rollback(dry_run=True).plan.conflicts] == ["users.json"]


@pytest.mark.parametrize("force", [False, True])
def test_merges_agree_with_git_where_no_line_repeats(tmp_path, force):
    rng, conflicts = random.Random(0), 0

    def edited(lines, mark):
        lines = list(lines)
        for n in range(rng.randint(0, 3)):
            at = rng.randint(0, len(lines))
            new = [b"%s%d.%d\n" % (mark, n, k) for k in range(rng.randint(0, 2))]
            lines[at : at + rng.randint(0, 2)] = new
        return lines

    for _ in range(150):
        base = [b"%d\r\n" % n for n in range(rng.randint(0, 14))]
        current = edited(base, b"c")
        wanted = edited(rng.choice([base, base, current]), b"w")
        texts = {"current": current, "base": base, "wanted": wanted}
        texts = {
            name: b"".join(lines)[: rng.choice([None] * 9 + [-1])] for name, lines in texts.items()
        }
        for name, text in texts.items():
            (tmp_path / name).write_bytes(text)
        command = ["git", "merge-file", "-p", *(["--theirs"] if force else []), *texts]
        git = subprocess.run(command, cwd=tmp_path, capture_output=True)
        conflicts += git.returncode > 0
        assert merge_texts(**texts, force=force) == (None if git.returncode else git.stdout)
    assert force or conflicts > 20
