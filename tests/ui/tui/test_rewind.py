import pytest
from support import LOST, Agent, Project, loses_a_file

from backtrail import ToolCall


def turn(project, prompt, files):
    with project.ws.turn(prompt):
        project.write(files)


@pytest.fixture
def two_turns(local):
    local.write({"a": "a0\n", "b": "b0\n", "c": "c0\n"})
    turn(local, "first", {"a": "a1\n", "b": "b1\n"})
    turn(local, "second", {"c": "c1\n"})
    return local


def contents(project):
    return " ".join(project.read(name).strip() for name in "abc")


def test_rollback_then_redo(project, browse):
    project.write({"a": "old\n"})
    turn(project, "first", {"a": "new\n"})
    turn(project, "second", {"b": "added\n"})
    done = project.tree()

    async def scenario(user):
        await user.press("down r", "Roll back turns 1, 2", "- new", "+ old")
        await user.press("m w h y enter", "Why: why")
        assert project.tree() == done
        await user.go_ahead()
        await user.sees("rolled back", "Rolled back turns 1, 2")
        assert project.read("a") == "old\n" and not (project / "b").exists()
        assert project.ws.log()[0].text == "why"
        await user.press("u", "Take back rollback 3")
        await user.go_ahead()

    browse(project, scenario)
    assert project.tree() == done


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("o", "a0 b0 c1"),
        ("tab down space t", "a1 b0 c1"),
        ("s", "a1 b1 c0"),
        ("b", "a0 b0 c0"),
        ("space b", "a0 b1 c1"),
    ],
)
def test_each_way_back(two_turns, browse, keys, expected):
    async def scenario(user):
        await user.press("down", "+ a1")
        await user.press(keys)
        await user.go_ahead()

    browse(two_turns, scenario)
    assert contents(two_turns) == expected


def test_nothing_but_y_goes_ahead(two_turns, browse):
    async def scenario(user):
        await user.press("t", "No file is ticked")
        await user.press("u", "no rollback or restore")
        await user.press("r", "y go ahead")
        await user.press("enter space r escape", "Timeline")

    browse(two_turns, scenario)
    assert contents(two_turns) == "a1 b1 c1"


def test_conflicts_are_decided_file_by_file(two_turns, browse):
    two_turns.write({"a": "my-a\n", "b": "my-b\n"})

    async def scenario(user):
        await user.press("end r", "2 conflicts to decide", "Now (if kept)", "my-a")
        assert "a0" in user.row("my-a")
        await user.press("y", "Decide each conflict")
        assert contents(two_turns) == "my-a my-b c1"
        await user.press("s", "1 conflict to decide", "my-b")
        await user.press("f")
        await user.go_ahead()
        await user.sees("1 pending")

    browse(two_turns, scenario)
    assert contents(two_turns) == "my-a b0 c0"


def test_keeping_the_conflicts_is_offered_first(two_turns, browse):
    two_turns.write({"a": "my-a\n"})

    async def scenario(user):
        await user.press("end r", "1 conflict to decide")
        assert user.screen().splitlines()[-1].startswith(" K keep these and undo the rest")
        await user.press("K", "Timeline")

    browse(two_turns, scenario)
    assert contents(two_turns) == "my-a b0 c0"


def test_an_edit_made_during_the_preview_is_never_overwritten(two_turns, browse):
    async def scenario(user):
        await user.press("r", "y go ahead")
        two_turns.write({"c": "mine\n"})
        await user.press("y", "Look again", "1 conflict to decide")
        await user.press("F", "y go ahead")
        two_turns.write({"c": "mine-again\n"})
        await user.press("y", "Not everything was done")
        await user.press("escape", "Timeline")

    browse(two_turns, scenario)
    assert contents(two_turns) == "a1 b1 mine-again"


def test_restoring_to_a_step(local, browse):
    for text in ("one", "two"):
        local.ws.recorder.begin_step(ToolCall(tool="edit", paths=("f",)))
        local.write({"f": text})
        local.ws.recorder.end_step("")

    async def scenario(user):
        await user.press("enter", "step 2", "running")
        await user.press("down", "+ one")
        await user.press("s", "after step 1 of entry 1")
        await user.go_ahead()

    browse(local, scenario)
    assert local.read("f") == "one"


def test_searching_for_a_deleted_file_and_bringing_it_back(two_turns, browse):
    turn(two_turns, "write it", {"lost.txt": "precious\n"})
    two_turns.turn("rm a lost*")
    turn(two_turns, "later", {"c": "c2\n"})

    async def scenario(user):
        await user.press("slash . T X T enter", "2 entries", "- precious", "space, then b")
        await user.press("space b")
        await user.go_ahead()

    browse(two_turns, scenario)
    assert two_turns.read("lost.txt") == "precious\n"
    assert two_turns.read("c") == "c2\n" and not (two_turns / "a").exists()


def test_a_loss_comes_first_and_has_to_be_acknowledged(local, browse):
    local.write({"a": "old\n"})
    local.turn(f"{loses_a_file(local)}; echo new > a")

    async def scenario(user):
        await user.press("r", "y go ahead")
        assert "Lost" in user.screen().splitlines()[2] and LOST in user.screen().splitlines()[3]
        assert "left as they are" not in user.screen()
        await user.press("y", "Something is lost")
        await user.press("escape", "Timeline", "Lost")
        assert "Rolled back turn" not in user.screen()

    browse(local, scenario)
    assert local.read("a") == "old\n"


def test_a_command_that_still_runs_can_be_stopped_first(local, browse):
    local.turn("sleep 60 >/dev/null 2>&1 & touch made")

    async def scenario(user):
        await user.press("r", "Still running")
        await user.press("y", "Stop 1 command first?")
        await user.press("y", "Rolled back")

    browse(local, scenario)
    assert not local.tree() and not local.ws.rollback(1, dry_run=True).plan.running


def test_a_turn_that_changed_only_git(local, browse):
    Agent(local).run("git init -q; git commit -qm start --allow-empty; git branch f")
    Agent(local).turn("git branch -qD f")

    async def scenario(user):
        await user.press("r", "In git:", "branch f restored")
        await user.go_ahead()

    browse(local, scenario)
    assert " f\n" in local.git("branch")


def test_a_turn_in_two_workspaces(project, browse, tmp_path):
    with Project(tmp_path / "other") as other:
        other.write({"Makefile": "", "b": "there\n"})
        project.write({"a": "here\n"})
        before = project.tree(), other.tree()
        Agent(project).turn("echo changed > a; cd ../other && sh -c 'echo edited > b'")

        async def scenario(user):
            await user.press("tab down", "- there", "+ edited")
            await user.press("r", "Roll back turn 1", "+ here")
            await user.press("down", "+ there")
            await user.go_ahead()
            await user.sees("Rolled back turn 1")
            assert (project.tree(), other.tree()) == before
            await user.press("u", "Take back rollback")
            await user.go_ahead()

        browse(project, scenario)
        assert (project.read("a"), other.read("b")) == ("changed\n", "edited\n")
