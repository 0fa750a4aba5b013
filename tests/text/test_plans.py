"""The view of a plan, for a real plan to which each kind of note is added."""

import pytest
from msgspec.structs import replace

from backtrail.record.model import PathReason
from backtrail.rewind.model import Rename, Result, Rollback
from backtrail.text.plans import outcome, plan_sections, result_line


@pytest.fixture
def plan(local):
    local.write({"a": "old\n"})
    with local.ws.turn("work"):
        local.write({"a": "new\n"})
    return local.ws.rewinder.plan(Rollback())


def notes(*paths):
    return [PathReason(path, "the cause") for path in paths]


def test_only_what_exists_and_is_not_lost_is_left_as_it_is(local, plan):
    local.write({"here": "", "overwritten": ""})
    plan = replace(plan, uncovered=notes("gone", "here", "overwritten"), lost=notes("overwritten"))
    lost, *_, left = plan_sections(plan, local.root)
    assert lost.title.startswith("Lost") and [row.name for row in lost.rows] == ["overwritten"]
    assert "left as they are" in left.title and [row.name for row in left.rows] == ["here"]
    assert result_line(Result(plan, 2, changed=plan.files), local.root) == (
        "Lost, and cannot be brought back: overwritten (the cause). "
        "Only the rest went back: 1 file changed. Not covered, so left as they are: here."
    )


@pytest.mark.parametrize("fields", [{}, {"entry": 2}, {"aborted": True}, {"failed": notes("a")}])
def test_every_outcome_begins_with_the_loss(plan, fields):
    said = outcome(Result(replace(plan, lost=notes("data")), **fields))
    assert said.startswith("Lost, and cannot be brought back: data (the cause).")
    assert "Rolled back" not in said and "Nothing to do" not in said


def test_a_move_that_failed_is_not_counted_as_done(plan):
    plan = replace(plan, renames=[Rename("b", "c"), Rename("d", "e")])
    assert "1 path moved back" in outcome(Result(plan, 2, failed=notes("d")))


def test_names_and_causes_hold_nothing_that_a_terminal_obeys(local, plan):
    evil = [PathReason("\x1b[2J{x}\n", "\x1b[2J{0}")]
    plan = replace(plan, lost=evil, kept=evil, missing=evil, renames=[Rename("\x1b", "\n")])
    rows = [row for section in plan_sections(plan, local.root) for row in section.rows]
    assert all((row.name + row.remark).isprintable() for row in rows)
    assert result_line(Result(plan, 2, skipped=evil), local.root).isprintable()
