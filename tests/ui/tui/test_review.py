"""The review screen, and the comparison with the present."""

from support import Agent, numbered


def two_prompts(project):
    project.write({"a.py": numbered(40), "b.py": "old\n"})
    agent = Agent(project)
    for prompt, files in (
        ("add the parser", {"a.py": numbered(40, l2="parser", l4="lexer"), "logo": b"\0"}),
        ("log more", {"a.py": numbered(40, l2="parser", l4="lexer", l30="log"), "b.py": "new\n"}),
    ):
        agent.prompt(prompt)
        agent.edit(files)
        agent.stop()
    project.write({"a.py": project.read("a.py") + "mine\n"})


def test_hunks_and_files_are_kept_or_undone(local, browse):
    two_prompts(local)

    async def scenario(user):
        await user.press("v", "3 files", "keep  turn 1: add the parser", "keep  turn 2: log more")
        assert "mine" not in user.screen()
        await user.press("enter", "Nothing is marked")
        await user.press("s n y", "undo 1 of 3", "hunk 3 of 3")
        await user.press("up", "▌UNDO  turn 1", "+ lexer")
        await user.press("down n a", "A binary file.", "2 hunks to undo")
        await user.press("escape", "Leave the review?")
        await user.press("escape enter", "Roll back part of turns 1, 2", "y go ahead")
        await user.press("y", " review ", "2 files")
        await user.press("escape", "partly rolled back")

    browse(local, scenario)
    assert local.read("a.py") == numbered(40, l2="parser", l30="log") + "mine\n"
    assert local.read("b.py") == "old\n" and (local / "logo").exists()


def test_a_tall_hunk_is_scrolled_before_the_next(local, browse):
    Agent(local).turn({"a": numbered(30, l30="the end"), "b": "second\n"})

    async def scenario(user):
        await user.press("v", "2 files")
        await user.press("down down down", "the end")
        await user.press("down", "second")

    browse(local, scenario)


def test_with_nothing_to_review(local, browse):
    Agent(local).turn({"a": "a\n"})
    local.ws.rollback()

    async def scenario(user):
        await user.press("v", "is still in effect")
        await user.press("y n a s down escape", "Timeline")

    browse(local, scenario)


def test_ignored_data_is_compared_with_now_by_its_copies(local, browse):
    local.write({".gitignore": "data/\n", "data/rows": "one\n", "data/same": "same\n"})
    Agent(local).turn("echo two > data/rows; rm data/same")
    local.write({"data/rows": "three\n", "data/same": "same\n"})
    local.ws.save()

    async def scenario(user):
        await user.press("end 2", "- one", "+ three", "1 file")

    browse(local, scenario)
