"""What cannot come back is said first, and never reads as a success."""

import pytest
from support import LOST, loses_a_file


@pytest.mark.parametrize("more", ["", "echo new > a"])
def test_a_loss_is_said_first_in_the_preview_and_in_the_result(project, more):
    project.write({"a": "old\n"})
    project.turn(f"{loses_a_file(project)}\n{more}")
    for flag in ("--dry-run", "--yes"):
        shown = project.cli("rollback", flag, code=3).out
        title, first, *rest = shown.splitlines()
        assert title.startswith("Lost") and first.split()[0] == LOST
        assert "left as they are" not in shown and "Nothing to do" not in shown
    [result] = [line for line in rest if line.startswith("Lost")]
    assert LOST in result and ("1 file changed" if more else "No file was changed") in result
    assert "Rolled back" not in shown
    assert project.read("a") == "old\n"


def test_json_has_the_loss_with_its_cause(local):
    local.turn(loses_a_file(local))
    for flag in ("--dry-run", "--yes"):
        [lost] = local.json("rollback", flag, code=3)["lost"]
        assert lost["path"] == LOST and lost["reason"]


def test_a_move_is_shown_as_one(local):
    local.cli("config", "data_budget_mb", "0")
    local.write({".gitignore": "data\n", "data/x": "only copy\n"})
    local.turn("mv data dataset")
    assert local.json("rollback", "--dry-run")["renames"] == [{"path": "dataset", "to": "data"}]
    shown = local.cli("rollback", "--yes").out
    assert "dataset → data" in shown and "1 path moved back" in shown
    assert local.read("data/x") == "only copy\n"
