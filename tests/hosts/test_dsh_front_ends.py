"""One user's session in each of DSH's own front ends."""

import re

from harness.dsh_front_ends import browser_ui, terminal_ui
from harness.process import wait_until
from harness.script import Hang, Say, Shell
from harness.shims import log
from support import LOST, loses_a_file

BEFORE = {"edited": "old\n", "deleted": "old\n"}
TIDY = "echo agent > edited; rm deleted"
PREVIEW = re.compile("A deleted.*Conflicts:.*M edited", re.DOTALL)


def test_the_browser_ui(install, user, model):
    dsh = install("dsh")
    user.write(BEFORE)
    lose = loses_a_file(user)
    with browser_ui(dsh) as ui:
        model.queue(Shell(lose), Say("Dropped."))
        ui.submit("drop it")
        ui.wait_for("notes.db (1 file, 14 B)")
        assert (user / LOST).exists()
        ui.choose("Run it anyway")
        # The warning is still in sight once the turn has been folded away.
        ui.wait_for("Completed in")
        ui.wait_for("Backtrail cannot undo this")

        model.queue(Shell(TIDY), Say("Tidied."))
        ui.submit("tidy up")
        ui.wait_for("Tidied.")
        user.write({"edited": "mine\n"})
        ui.submit("/rollback history")
        ui.choose("tidy up")
        ui.wait_for(PREVIEW)
        ui.choose("Roll back files")
        ui.choose("Keep these")
        ui.click("Rolled back turn")
        assert "pending: edited" in ui.page.locator("pre").last.inner_text()
        assert [(user / name).read_text() for name in BEFORE] == ["mine\n", "old\n"]

        model.queue(Shell("touch later"), Say("Touched."))
        ui.submit("go on")
        ui.wait_for("Touched.")
        user.cli("config", "language", "zh")
        ui.submit("/rollback memory")
        ui.wait_for("提示词")
        ui.click("Dismiss all questions")
        ui.wait_for("未做任何更改")
        ui.page.get_by_role("button", name="Branch into").nth(1).click()
        ui.wait_for("文件已随对话")
        assert not (user / "later").exists()


def test_dsh_tui(install, user, model):
    dsh = install("dsh")
    user.write(BEFORE)
    lose = loses_a_file(user)

    def choose(label, *keys):
        tui.wait_for(label)
        tui.settled()
        tui.press(*keys, "Enter")

    with terminal_ui(dsh) as tui:
        tui.wait_for("● following")
        model.queue(Shell(f"{TIDY}; {lose}"), Hang())
        tui.submit("tidy up")
        tui.wait_for("notes.db (1 file, 14 B)")
        assert (user / LOST).exists()
        choose("Run it anyway", "Down")
        model.wait_until_played()
        tui.press("Escape")
        wait_until(lambda: not any(entry["running"] for entry in log(dsh)), tui.screen, 30)

        user.write({"edited": "mine\n"})
        tui.submit("/rollback")
        choose("History")
        choose("before which turn?")
        assert PREVIEW.search(tui.wait_for("Conflicts:"))
        choose("Roll back files", "Down")
        choose("Keep these")
        # The result is longer than a line, and none of it is cut off.
        result = " ".join(tui.wait_for("up”.").split())
        assert "brought back: notes.db" in result and "pending: edited" in result
        assert [(user / name).read_text() for name in BEFORE] == ["mine\n", "old\n"]

        user.cli("config", "language", "zh")
        tui.submit("/rollback memory")
        assert "tidy up" in tui.wait_for("提示词")
