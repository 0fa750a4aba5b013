"""The Textual application."""

import os
from pathlib import Path

from textual.app import App

from backtrail.api import Workspace
from backtrail.ui.tui.browser import Browser
from backtrail.ui.tui.palette import THEME


class BacktrailApp(App[Path]):
    """Its result is another workspace to open, if the user chose one."""

    TITLE = "backtrail"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False

    def __init__(self, workspace: Workspace) -> None:
        # Otherwise Textual answers NO_COLOR with shades of grey.
        super().__init__(ansi_color="NO_COLOR" in os.environ)
        self._workspace = workspace
        self.register_theme(THEME)
        self.theme = THEME.name

    def get_default_screen(self) -> Browser:
        return Browser(self._workspace)
