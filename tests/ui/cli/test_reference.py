"""The help and docs/commands.md say what the commands really do."""

import re
import runpy
from pathlib import Path

import click

from backtrail.ui.cli.commands import COMMANDS

ROOT = Path(__file__).parents[3]
PAGE = (ROOT / "docs/commands.md").read_text(encoding="utf-8")


def documented_fields(command):
    """The fields of the first shape in the command's row."""
    rows = re.findall(r"^\| (`.*?`) \| .*?\{(.*?)\}", PAGE, re.MULTILINE)
    return next(set(fields.split(", ")) for names, fields in rows if f"`{command}`" in names)


def test_the_generated_parts_are_current():
    refreshed = runpy.run_path(ROOT / "scripts/make_commands_doc.py")["refreshed"]
    assert refreshed(PAGE) == PAGE, "Run python scripts/make_commands_doc.py"


def test_help_lists_every_command_with_a_whole_summary(local):
    shown = local.cli("--help").out
    listed = re.findall(r"^  ([a-z]+)  +[A-Z]", shown, re.MULTILINE)
    assert listed == [name for name, command in COMMANDS.items() if not command.hidden]
    groups = [name for name, command in COMMANDS.items() if isinstance(command, click.Group)]
    for text in (shown, *(local.cli(name, "--help").out for name in groups)):
        assert not re.search(r"[a-z,]\.\.\.$", text, re.MULTILINE)


def test_json_has_the_documented_fields(served):
    served.write({"a": "old\n", "note": "Goal: zebras"})
    served.turn("echo new > a")
    for command, *arguments in (
        ("install", "pi", "--yes"),
        ("doctor",),
        ("uninstall", "pi"),
        ("status",),
        ("coverage",),
        ("log",),
        ("diff",),
        ("show", "1", "a"),
        ("blame", "a"),
        ("bisect", "grep", "old", "a"),
        ("memory write", "note"),
        ("memory read",),
        ("memory preview",),
        ("recall", "zebras"),
        ("handoff",),
        ("remember", "Use tabs."),
        ("memory list",),
        ("memory show", "1"),
        ("memory edit", "1", "other words", "--yes"),
        ("memory forget", "1", "--yes"),
        ("memory export", str(served.root.with_name("exported"))),
        ("rollback --dry-run",),
        ("rollback", "--yes"),
        ("redo", "--yes"),
        ("restore", "1", "--before", "--yes"),
        ("save",),
        ("workspace list",),
        ("gc",),
        ("verify",),
        ("purge", "a", "--yes"),
        ("clear", "--yes"),
        ("stop",),
        ("workspace remove", "--yes"),
    ):
        found, expected = served.json(command, *arguments), documented_fields(command)
        if command in ("rollback", "redo", "restore"):
            expected |= documented_fields("rollback --dry-run")
        assert set(found[0] if isinstance(found, list) else found) == expected, command


def test_links_between_pages_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {name}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
                assert anchor in slugs, f"{page.name}: {name}#{anchor}"
