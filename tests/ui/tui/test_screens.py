import re

from languages import english_in
from support import Project

from backtrail.settings import SettingsFile
from backtrail.text.catalogue import translations_for, using
from backtrail.upkeep.config import all_settings
from backtrail.upkeep.keeper import Keeper


def test_pausing_removing_and_opening_workspaces(local, browse, tmp_path):
    for name in ("kept", "doomed"):
        with Project(tmp_path / name) as other:
            other.write({"file": "x"})
            other.ws.save()
    local.ws.save()
    keeper = Keeper(local.ws.places)

    async def scenario(user):
        await user.press("w", "doomed")
        await user.press("p", "paused")
        await user.press("escape", "recording is off")
        assert not local.ws.recorder.is_recording()
        await user.press("w", "doomed")
        await user.press("down d", "deleted for good")
        await user.press("enter escape")
        assert len(keeper.workspaces()) == 3
        await user.press("d", "deleted for good")
        await user.press("y", "Removed")
        await user.press("x", "Free space")
        await user.press("y", "freed")
        await user.press("end enter")

    assert browse(local, scenario) == tmp_path / "kept"
    assert {info.path for info in keeper.workspaces()} == {str(local.root), str(tmp_path / "kept")}
    assert (tmp_path / "doomed/file").read_text() == "x"


def test_changing_settings(local, browse):
    settings = SettingsFile(local.ws.places.settings)
    to_keep_days = "down " * list(all_settings()).index("keep_days")

    async def scenario(user):
        await user.press("c", "keep_days")
        await user.press(f"enter {to_keep_days} enter", "enter save")
        await user.press("x enter", "no value for keep_days")
        await user.press("enter", "enter save")
        await user.press("7 enter")
        await user.until(lambda: settings.current().keep_days == 7)
        await user.press("d escape question_mark", "Bring back a file")

    browse(local, scenario)
    assert (settings.current().auto_enable, settings.current().keep_days) == (False, 30)


def test_no_screen_has_english_in_another_language(local, browse, made_up_language):
    local.write({"甲": "1\n"})
    with local.ws.turn("改"):
        local.write({"甲": "2\n"})
    names = {"api", "default", "enter", "esc", "tab", "space", "true", "false", "ask", "tmp"}
    names |= {word for name in all_settings() for word in name.split("_")}
    # A long path is wrapped, so its last names may stand without a slash before them.
    names.update(re.findall("[a-z]{3,}", str(local.root)))

    async def scenario(user):
        for keys, sign in [
            ("1", "+ 2"),
            ("4", "ｎｏｔｅ"),
            ("r", "ａｈｅａｄ"),
            ("escape v", "ｕｎｄｏ"),
            ("escape w", "ｒｅｃｏｒｄｉｎｇ"),
            ("d", "ｆｏｒ ｇｏｏｄ"),
            ("escape escape c", "keep_days"),
            ("escape question_mark", "Ｋｅｙｓ"),
        ]:
            await user.press(keys, sign)
            # The first line holds a path, which may be cut anywhere.
            screen = re.sub(r"…\S+", "", user.screen().partition("\n")[2])
            assert english_in(screen) <= names, screen

    with using(translations_for(made_up_language)):
        browse(local, scenario)
