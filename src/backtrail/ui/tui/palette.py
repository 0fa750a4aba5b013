"""The colours. Nothing is said by colour alone."""

from rich.console import Console
from rich.style import Style
from textual.theme import Theme

_BLUE, _GREEN, _RED, _YELLOW, _PURPLE = "#7aa2f7", "#9ece6a", "#f7768e", "#e0af68", "#bb9af7"
_BACKGROUND, _PANEL = "#16181d", "#26282f"

HAS_TINTS = Console(force_terminal=True).color_system == "truecolor"
"""With 256 colours a faint background turns garish, so changed lines are coloured instead."""

THEME = Theme(
    name="backtrail",
    primary=_BLUE,
    secondary="#454c61",
    accent=_BLUE,
    success=_GREEN,
    warning=_YELLOW,
    error=_RED,
    foreground="#d3d8e6",
    background=_BACKGROUND,
    surface=_BACKGROUND,
    panel=_PANEL,
)

BOLD = Style(bold=True)
FAINT = Style(color="#838ba3")
STRUCK = FAINT + Style(strike=True)
BLUE = Style(color=_BLUE)
CYAN = Style(color="#7dcfff")
GREEN = Style(color=_GREEN)
RED = Style(color=_RED)
YELLOW = Style(color=_YELLOW)
PURPLE = Style(color=_PURPLE)
ORANGE = Style(color="#ff9e64")
TONES = {"success": GREEN, "warning": YELLOW, "error": RED}
KEY = BLUE + BOLD
BADGE = Style(color=_BACKGROUND, bgcolor=_BLUE, bold=True)
CURSOR = Style(bgcolor="#2c3a5e" if HAS_TINTS else "#444444")
RESTING_CURSOR = Style(bgcolor=_PANEL)
CURSOR_WITHOUT_COLOUR = Style(reverse=True)
ADDED = Style(bgcolor="#1b3022") if HAS_TINTS else GREEN
REMOVED = Style(bgcolor="#3a1f26") if HAS_TINTS else RED
