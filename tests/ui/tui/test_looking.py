import os
import re
import subprocess
import tempfile
import time

import pytest
from rich.cells import cell_len
from support import BACKTRAIL
from textual.events import Key


def test_it_follows_the_timeline_and_the_cursor_stays_put(served, browse):
    async def scenario(user):
        await user.sees("Nothing is recorded yet")
        await user.press("r s space enter 2 4 1 z z")
        served.turn("echo one > a")
        await user.sees("+ one", "1 file +1")
        served.write({"mine": "x\n"})
        served.turn("echo two >> a")
        await user.sees("echo two", "outside", "since: 2 files +2")
        assert "▌" in user.row("echo one")

    browse(served, scenario)


def test_the_four_views(local, browse):
    local.write({"a": "zero\n"})
    for word in ("one", "two"):
        with local.ws.turn(f"say {word}"):
            local.write({"a": f"{word}\n"})
            local.ws.memory.write(f"Goal: note {word}")
    local.write({"a": "mine\n"})

    async def scenario(user):
        await user.press("end", "- zero", "+ one")
        await user.press("2", "- zero", "+ mine")
        await user.press("3", "- one", "+ mine")
        await user.press("4", "Goal: note one")
        await user.press("up", "Goal: note two")

    browse(local, scenario)


def test_filtering_by_session_and_prompt(local, browse):
    for session, prompt in (("s1", "apples"), ("s1", "pears"), ("s2", "plums")):
        with local.ws.turn(prompt, session=session):
            pass

    async def scenario(user):
        await user.press("f", "All sessions")
        assert "s1" not in user.screen()
        assert any(re.search("apples +api +just now", row) for row in user.screen().splitlines())
        await user.press("end enter", "“apples” · 2 entries")
        await user.press("slash p e a", "1 entry")
        await user.press("q", "Nothing matches")
        await user.press("escape", "2 entries")
        await user.press("escape", "3 entries", "plums")

    browse(local, scenario)


def test_users_text_stays_text_and_keeps_the_columns(local, browse):
    name = os.fsdecode(b"[b]\xff\x1b[2J.py")
    with local.ws.turn("[red]修复[/]登录 \x1b[31m" + "很长的提示" * 30):
        local.write({name: "x = '[/b]中文\x1b[2J'\n", "~/.env": "SECRET=1\n", "~bin": b"\0"})

    async def scenario(user):
        await user.sees("[red]修复[/]登录 \\x1b[31m", "─ [b]\\xff\\x1b[2J.py", "[/b]中文\\x1b[2J")
        assert {cell_len(line) for line in user.screen().splitlines()} == {80}
        await user.press("tab down", "SECRET=1", "private")
        await user.press("down", "A binary file")
        await user.press("r", "y go ahead", "[red]修复")
        assert "\x1b" not in user.screen()

    browse(local, scenario)


def test_a_wide_turn_and_a_huge_file_are_listed_without_comparing_them_all(local, browse):
    with local.ws.turn("wide"):
        local.write({f"f/{n:04}": f"line {n}\n" for n in range(1500)} | {"big": "x\n" * 3_000_000})

    async def scenario(user):
        await user.sees("1,501 files", "Too large", "6.0 MB")
        await user.press("tab end", "+ line 1499")

    browse(local, scenario)


def test_keys_typed_ahead_of_the_screen_do_no_harm(local, browse):
    local.ws.save("only a save")

    async def scenario(user):
        for key in ("slash", "slash", "escape", "o", "escape", "u", "escape"):
            user.app.post_message(Key(key, None))
        await user.pilot.pause(0.5)
        await user.press("escape", "only a save")

    browse(local, scenario)
    assert len(local.ws.log()) == 1


def test_it_needs_a_terminal(local):
    assert "needs a terminal" in local.cli("ui", code=2).err


@pytest.mark.parametrize("no_colour", [False, True])
def test_a_bare_command_opens_it_on_a_real_terminal(served, no_colour):
    served.turn("echo 你好 > a")
    with tempfile.TemporaryDirectory() as folder:

        def tmux(*arguments):
            server = ["tmux", "-u", "-f", "/dev/null", "-S", f"{folder}/tmux"]
            return subprocess.run([*server, *arguments], capture_output=True, text=True).stdout

        def wait_for(text):
            deadline = time.monotonic() + 30
            while text not in (screen := tmux("capture-pane", "-p")):
                assert time.monotonic() < deadline, screen
                time.sleep(0.05)

        line = f"{'NO_COLOR=1 ' * no_colour}{BACKTRAIL}; echo ended $?; sleep 30"
        tmux("new-session", "-d", "-x80", "-y24", "-c", served.root, "sh", "-c", line)
        try:
            wait_for("+ 你好")
            colours = re.search(r"\x1b\[(\d+;)*[349][0-8]", tmux("capture-pane", "-pe"))
            assert bool(colours) != no_colour
            for key, text in (("r", "go ahead"), ("y", "rolled back"), ("q", "ended 0")):
                tmux("send-keys", key)
                wait_for(text)
        finally:
            tmux("kill-server")
    assert served.tree() == {}
