"""The forms in which hosts start the relay."""

import subprocess
import sys

import pytest

from backtrail.hosts.hooks import launch

WORDS = ["C:/Jo O'Neil\u2019s $x/backtrail/relay.py", "claude", "C:\\Jo O'Neil\u2019s $x\\state"]


@pytest.mark.parametrize("form", ["bash", "powershell", "direct"])
def test_doctor_reads_each_form_back(form):
    handler = launch.handler(form, "C:\\it's\\python.exe", WORDS, "FOLDER", "{}")
    assert launch.is_ours(handler)
    assert launch.target_of(handler) == (["C:\\it's\\python.exe", WORDS[0]], WORDS[2])


def test_without_a_shell_a_missing_relay_is_no_failure(tmp_path):
    relay = tmp_path / "relay.py"
    handler = launch.handler("direct", sys.executable, [str(relay), "claude", "home"], "", "gone")
    command = [handler["command"], *handler["args"]]
    assert subprocess.check_output(command, text=True) == "gone\n"
    relay.write_text("print(__name__, __file__, sys.argv[1:])")
    assert (
        subprocess.check_output(command, text=True) == f"__main__ {relay} ['claude', 'home', '']\n"
    )
