"""A merge never gives a later edit to the wrong record."""

import json
from contextlib import closing

import pytest
from support import Agent

from backtrail.git.merge import Merger


def users(*names, admin=""):
    fields = ({"admin": n == admin, "on": True, "plan": "free", "name": n} for n in names)
    return json.dumps(list(fields), indent=2).encode() + b"\n"


def functions(*names, edited=""):
    bodies = (
        f"def {n}():\n    x = {int(n == edited)}\n    y = '{n}'\n    return x\n" for n in names
    )
    return "\n\n".join(bodies).encode()


@pytest.fixture
def merge(tmp_path):
    with closing(Merger(tmp_path)) as merger:
        yield merger.merge


@pytest.mark.parametrize("admin", ["ann", "bob", "guest"])
@pytest.mark.parametrize("place", range(3))
def test_an_edit_stays_with_its_record_or_is_a_conflict(merge, admin, place):
    few = ["ann", "guest"]
    many = [*few[:place], "bob", *few[place:]]
    for base, wanted in ((few, many), (many, few)):
        right = users(*wanted, admin=admin)
        if admin in base:
            edited = users(*base, admin=admin)
            is_lost = admin not in wanted
            allowed = [None] if is_lost else [None, right]
            assert merge(users(*base), edited, users(*wanted), False) in allowed
            # The same, when the edit is the agent's and the record the user's.
            assert merge(users(*base), users(*wanted), edited, False) in allowed
            assert merge(users(*base), edited, users(*wanted), True) in (right, users(*wanted))


def test_a_hunk_with_an_edit_at_its_start_slides_too(merge):
    base, edited = (
        users("ann", "bob", "guest", admin=admin).replace(b'"ann"', b'"anne"')
        for admin in ("", "bob")
    )
    assert merge(base, edited, users("ann", "guest"), False) is None


@pytest.mark.parametrize("edited", ["a", "c"])
def test_edits_in_neighbouring_functions_merge(merge, edited):
    for base, wanted in (("abc", "ac"), ("ac", "abc")):
        merged = merge(functions(*base), functions(*base, edited=edited), functions(*wanted), False)
        assert merged == functions(*wanted, edited=edited)


def test_a_change_that_the_user_has_made_already_merges(merge):
    current = users("ann", "guest") + b"more\n"
    assert merge(users("ann", "bob", "guest"), current, users("ann", "guest"), False) == current


def test_a_rollback_does_not_make_the_guest_an_admin(local):
    local.write({"users.json": users("ann", "guest")})
    Agent(local).turn({"users.json": users("ann", "bob", "guest")})
    local.write({"users.json": users("ann", "bob", "guest", admin="bob")})
    assert [file.path for file in local.ws.rollback(dry_run=True).plan.conflicts] == ["users.json"]
