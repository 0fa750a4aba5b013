"""Private files' values are masked wherever they turn up."""

import pytest

pytestmark = pytest.mark.xfail(reason="Content masking is not there yet.")


@pytest.mark.parametrize(
    "script",
    [
        "mv .env conf; echo more >> conf",
        "sed s/A/B/ .env > conf",
        "cat .env 2>&1 | tr A B | tee conf",
        "tr A B < .env > conf",
    ],
)
def test_a_file_written_from_a_private_one_is_private(local, script):
    local.write({".env": "A=hunter2\n"})
    turn = local.turn(f". ./.env; echo plain > other; {script}")
    exported = local.cli("export", turn).out
    assert "hunter2" not in exported and "+plain" in exported


@pytest.mark.parametrize(
    "script",
    [
        "echo hunter2 > .env",
        "echo hunter2 > .env.new; rm .env.new",
        "x=hunter2; echo $x | tee -a .env",
        "cat > .env <<END\nhunter2\nEND",
        "echo hunter2 > $(printf '\\56env')",
        "grep -c hunter2 .env || true",
        "sed -i s/none/hunter2/ .env",
    ],
)
def test_a_line_that_may_hold_private_content_is_not_kept(local, script):
    local.write({".env": "old\n"})
    turn = local.turn(f"touch made; {script}")
    told = [
        local.cli("log", "--steps", "--json"),
        local.cli("export", "--mbox", turn),
        local.cli("memory", "preview", "--session", "default"),
    ]
    assert "hunter2" not in "".join(done.out for done in told)
    assert local.json("recall", "hunter2", code=None) == []
    assert local.ws.history.entry(turn).text == "sh [redacted]"


def test_a_line_that_only_handles_a_private_file_is_kept(local):
    local.write({".env": "A=old\n", "a": "foo\n"})
    turn = local.turn("sed -i s/foo/bar/ a; . ./.env; grep -r bar .; rm .env")
    assert "s/foo/bar/" in local.ws.history.entry(turn).text
