"""DSH's browser UI in headless Chromium, and dsh-TUI in tmux."""

import json
import os
import re
import shlex
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from harness import cache
from harness.dsh import UPLOADERS
from harness.host import write_json
from harness.process import wait_until
from harness.terminal import Terminal

PATIENCE_MS = 60_000


def _require(is_there, reason):
    if not is_there:
        can_install = os.environ.get("CI") == "true" and os.geteuid() == 0
        (pytest.fail if can_install else pytest.skip)(reason)


def _arguments(dsh, profile, *patches):
    if not dsh.network.prefix:
        pytest.skip("The front ends look for updates, so they need a network namespace")
    off = [{"id": id, "disabled": True} for id in [*UPLOADERS, "session-title-llm"]]
    write_json(patch := dsh.home / "front-end.yml", [*off, *patches])
    return "--profile", profile, "--patch", patch


@contextmanager
def terminal_ui(dsh):
    """dsh-TUI, on the version of DSH that is pinned with it."""
    _require(cache.is_fetched("dsh-tui"), "dsh-TUI is missing: run scripts/fetch_hosts.py dsh-tui")
    arguments = _arguments(dsh, "dsh-tui")
    modules = cache.ROOT / "dsh-tui/node_modules"
    program, package = modules / ".bin/dsh", modules / "@deepseek-harness-tui/dsh-tui"
    dsh.run(program, "plugin", "--profile", "dsh-tui", "add", package)
    with Terminal(dsh, "DSH_TUI_LANG=en", program, *arguments) as terminal:
        wait_until(lambda: "Context loaded" in terminal.screen(), terminal.screen)
        yield terminal


class BrowserUi:
    def __init__(self, page):
        self.page = page

    def click(self, name):
        self.page.get_by_role("button", name=name).last.click()

    def submit(self, text):
        self.page.get_by_role("textbox", name="/ commands").fill(text)
        self.click("Send message")

    def wait_for(self, text):
        shown = self.page.get_by_text(text).filter(visible=True)
        expect(shown.last).to_be_visible(timeout=PATIENCE_MS)

    def choose(self, label):
        self.page.get_by_role("radio", name=label).click()
        self.click("Submit")

    def open_workspace(self, folder):
        for name in ("Continue", "Choose workspace", "Edit path"):
            self.click(name)
        path = self.page.get_by_role("dialog").get_by_role("textbox")
        path.fill(str(folder))
        path.press("Enter")
        self.page.get_by_role("dialog").get_by_role("button", name=folder.name).first.wait_for()
        self.click(re.compile("^Open$"))


@contextmanager
def browser_ui(dsh):
    """A new session in the project."""
    _require(chromium := shutil.which("chromium"), "chromium is not on PATH")
    # Only an expression in an entry runs before that entry is imported.
    picker = json.dumps(str(Path(__file__).with_name("dsh_picker.mjs")))
    load = f"!process.getBuiltinModule('module').createRequire('/')({picker})"
    entry = {"id": "workspace-controller", "disabled": {"__jsExpr": load}}
    dsh.spawn(*_arguments(dsh, "web", entry), "--no-open")
    launcher = dsh.home / "chromium"
    launcher.write_text(f'#!/bin/sh\nexec {shlex.join([*dsh.network.prefix, chromium])} "$@"\n')
    launcher.chmod(0o755)
    with sync_playwright() as playwright:
        # Its socket goes into TMPDIR, and the host's is too long for one.
        env = {name: dsh.env[name] for name in ("HOME", "PATH")}
        flags = ["--disable-gpu", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=launcher, args=flags, env=env)
        page = browser.new_page(locale="en-US")
        page.set_default_timeout(PATIENCE_MS)
        # With only loopback, Chromium reports that it is offline, and the UI would not connect.
        page.add_init_script('Object.defineProperty(navigator, "onLine", { value: true })')
        url = wait_until(lambda: re.search(r"dsh web: (\S+)", "".join(dsh.log)), dsh.process.report)
        page.goto(url[1])
        ui = BrowserUi(page)
        ui.open_workspace(dsh.project)
        yield ui
        browser.close()
