"""Each client is answered in its own language. Programs and models are answered in English."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import backtrail.hosts
from backtrail.engine import Engine
from backtrail.hosts import registry
from backtrail.hosts.dispatcher import Dispatcher
from backtrail.hosts.plugins.server import PluginServer
from backtrail.service.environment import find_places
from backtrail.text.catalogue import locale_in, translations_for
from backtrail.text.display import cells, wrapped
from backtrail.ui import menus

CHINESE = {"LANG": "zh_CN.UTF-8"}
LOCALES = [
    ({}, "Cancel"),
    (CHINESE, "取消"),
    ({"LANG": "zh_TW.utf8"}, "取消"),
    ({"LANG": "zh_CN.GBK"}, "Cancel"),
    ({"LANG": "fr_FR.UTF-8"}, "Cancel"),
    ({**CHINESE, "LC_MESSAGES": "en_US.UTF-8"}, "Cancel"),
    ({"LC_ALL": "zh_CN", "LC_MESSAGES": "en_US"}, "取消"),
    ({**CHINESE, "LC_ALL": "", "LANGUAGE": ""}, "取消"),
    ({**CHINESE, "LANGUAGE": "en_US:zh_CN"}, "Cancel"),
    ({"LANG": "C.UTF-8", "LANGUAGE": "fr:zh_CN:en"}, "取消"),
    ({"LC_ALL": "C", "LANGUAGE": "zh_CN"}, "Cancel"),
    ({"LANG": "../zh"}, "Cancel"),
]


def has_chinese(text):
    return bool(re.search("[\u3000-\u9fff\uff00-\uffef]", text))


@pytest.mark.parametrize(("variables", "word"), LOCALES)
def test_the_locale_picks_the_language(variables, word):
    environment = {name.encode(): value.encode() for name, value in variables.items()}
    assert translations_for(locale_in(environment)).gettext("Cancel") == word


def test_the_setting_comes_before_the_clients_locale(project):
    project.cli("save", env=CHINESE)
    assert not has_chinese(project.cli("status").out)
    assert "工作区" in project.cli("status", env={"LANGUAGE": "zh_CN"}).out
    project.cli("config", "language", "en")
    assert not has_chinese(project.cli("status", env=CHINESE).out)
    project.cli("config", "language", "zh")
    assert "工作区" in project.cli("status").out
    assert "用法" in project.cli("log", "--help").out
    assert "language" in project.cli("config", "language", "klingon", code=2).err


def test_json_and_exit_codes_do_not_change(served):
    served.write({"a": "1\n", "b": "1\n"})
    served.turn("echo 2 > a; rm b; mkfifo pipe")
    served.write({"a": "3\n"})
    served.cli("save")
    lines = ["log", "coverage", "blame a", "diff", "rollback --dry-run", "rollback 99 --yes"]
    lines += ["restore 1 --before --dry-run", "memory list", "doctor", "config"]
    for line in lines:
        english, chinese = (
            served.cli(*line.split(), "--json", code=None, env=env) for env in ({}, CHINESE)
        )
        assert (chinese.out, chinese.returncode) == (english.out, english.returncode), line
    assert served.cli("handoff", env=CHINESE).out.isascii()


def hook(project, env, event, **fields):
    whole = {"session_id": "s", "cwd": str(project.root), "hook_event_name": event, **fields}
    done = project.cli("hook", "claude", input=json.dumps(whole).encode(), env=env)
    return json.loads(done.out or "{}")


def test_the_guard_speaks_chinese_to_the_user_and_english_to_the_model(project, scratch_home):
    (scratch_home / "letter").write_text("dear")
    project.cli("save")
    project.cli("config", "guard", "warn")
    # It is announced, and never run.
    call = {"tool_name": "Bash", "tool_input": {"command": f"rm -rf {scratch_home}"}}
    english = hook(project, {}, "PreToolUse", tool_use_id="1", **call)
    chinese = hook(project, CHINESE, "PreToolUse", tool_use_id="2", **call)
    assert "home folder" in english["systemMessage"]
    assert "主目录" in chinese["systemMessage"]
    assert chinese["hookSpecificOutput"] == english["hookSpecificOutput"]


def test_a_model_gets_english_from_its_tools(local):
    local.cli("config", "language", "zh")
    engine = Engine(local.root, find_places())
    server = PluginServer(Dispatcher(engine), menus)

    def send(**event):
        return server.answer(json.dumps({"host": "pi", "session": "s", "event": event}).encode())

    try:
        assert has_chinese(send(type="start").status.text)
        for name, arguments in {"checkpoint_write": {"content": ""}, "checkpoint_read": {}}.items():
            text = send(type="tool", name=name, input=arguments).result.text
            assert "note" in text.lower() and not has_chinese(text)
    finally:
        engine.close()


def in_plugin(home, script):
    """Runs `script` beside the plugin that was installed for pi."""
    [config] = home.rglob("config.js")
    link = Path(backtrail.hosts.__file__).with_name("plugins") / "link.js"
    imports = f"import config from {json.dumps(config.as_uri())};"
    imports += f"import {{ Link, translated }} from {json.dumps(link.as_uri())};"
    command = ["node", "--input-type=module", "--eval", imports + script]
    return json.loads(subprocess.check_output(command, cwd=home, timeout=60))


def test_a_plugin_picks_the_same_language_by_itself(local, scratch_home, monkeypatch):
    monkeypatch.delenv("PI_CODING_AGENT_DIR", raising=False)
    local.cli("install", "pi", "--yes")
    script = f"""
        const names = ["LANG", "LANGUAGE", "LC_ALL", "LC_MESSAGES"];
        const shown = {json.dumps([case[0] for case in LOCALES])}.map((variables) => {{
          for (const name of names) delete process.env[name];
          Object.assign(process.env, variables);
          return translated(config, config.commands[0].description);
        }});
        console.log(JSON.stringify(shown));"""
    shown = in_plugin(scratch_home, script)
    assert list(map(has_chinese, shown)) == [has_chinese(word) for _variables, word in LOCALES]

    local.cli("config", "language", "zh")
    script = """
        const link = new Link({ ...config, python: "/gone" }, process.cwd());
        console.log(JSON.stringify(await link.send({ session: "s" }, { type: "turn" })));"""
    reply = in_plugin(scratch_home, script)
    assert "本轮不受保护。无法用 /gone 启动服务" in reply["notices"][0]["text"]
    assert "unprotected. The service cannot be started with /gone" in reply["result"]["text"]


@pytest.mark.parametrize("width", range(12, 40, 3))
def test_chinese_wraps_by_cells_and_keeps_its_punctuation(width):
    text = "它用于目录移到另一块磁盘（或 `--force`），以及“重建”的情况；后者不需要参数。"
    lines = wrapped(text, width)
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")
    assert width - 4 < max(map(cells, lines)) <= max(width, 13)
    assert not any(line[0] in "，。；）”" or line[-1] in "（“" for line in lines)


def test_chinese_help_fits_the_terminal(local):
    for command in ("workspace relink", "import", "memory write"):
        lines = local.cli(*command.split(), "--help", env=CHINESE).out.splitlines()
        assert has_chinese(lines[0]) and max(map(cells, lines)) <= 80


def test_the_help_names_every_host(local):
    for command in ("install", "import"):
        for env in ({}, CHINESE):
            text = "".join(local.cli(command, "--help", env=env).out.split())
            assert all(name in text for name in registry.NAMES) and "{" not in text


def test_english_loads_no_translations():
    script = "import sys, backtrail.ui.cli.main as m, backtrail.text.catalogue as c;"
    script += "c.translations_for('en_US.UTF-8'); sys.exit('polib' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
