"""The hook as a host runs it, given good and bad input, with a service that is well or not."""

import fcntl
import json
import os
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest
from support import Project

from backtrail.hosts import transcript
from backtrail.hosts.apply_patch import patched_paths


@pytest.fixture
def project(served):
    served.cli("install", "claude", "--yes")
    return served


def installed_command():
    settings = json.loads((Path.home() / ".claude/settings.json").read_text())
    return settings["hooks"]["Stop"][0]["hooks"][0]["command"]


def send(project, payload, env=None):
    # Without its safety net, so that a wrong exit code shows.
    command = installed_command().removesuffix(" 2>/dev/null || true")
    done = subprocess.run(
        command, shell=True, input=payload, capture_output=True, cwd=project.root, env=env or {}
    )
    assert (done.returncode, done.stderr) == (0, b"")
    return json.loads(done.stdout or "{}")


def hook(project, event, env=None, **fields):
    whole = {"session_id": "s", "cwd": str(project.root), "hook_event_name": event, **fields}
    return send(project, json.dumps(whole).encode(), env)


def shell_turn(project, script, env=None, **fields):
    call = {"tool_name": "Bash", "tool_input": {"command": script}, "tool_use_id": "t", **fields}
    answers = [hook(project, "UserPromptSubmit", env, prompt=script, **fields)]
    answers.append(hook(project, "PreToolUse", env, **call))
    subprocess.run(script, shell=True, cwd=project.root, check=True)
    return [
        *answers,
        hook(project, "PostToolUse", env, **call),
        hook(project, "Stop", env, **fields),
    ]


def latest_files(project):
    return [file["path"] for file in project.json("log")[0]["files"]]


@pytest.mark.parametrize("service", ["on", "off"])
def test_a_turn_needs_no_environment_and_prints_nothing(project, service):
    assert shell_turn(project, "touch a", {"BACKTRAIL_SERVICE": service}) == [{}] * 4
    assert bool(list(Path(os.environ["BACKTRAIL_HOME"]).glob("run/*.sock"))) == (service == "on")
    assert latest_files(project) == ["a"]


def test_the_warm_launcher_imports_nothing_that_costs(project):
    shell_turn(project, "touch a")
    command = installed_command().replace(" -S ", " -S -X importtime ").replace("2>/dev/null", "")
    payload = b'{"session_id": "s", "hook_event_name": "Stop"}'
    done = subprocess.run(command, shell=True, input=payload, capture_output=True, cwd=project.root)
    imported = {line.split()[-1] for line in done.stderr.decode().splitlines()}
    assert "backtrail.launcher" in imported
    assert not imported & {"os", "json", "re", "socket", "subprocess", "typing", "site"}


@pytest.mark.parametrize("warm", [False, True])
def test_malformed_input_is_reported_and_blocks_nothing(project, warm):
    if warm:
        project.cli("save")
    for payload in (b"", b"[1]", b'{"session_id": 5}', b"\xff\xfe{", b"[" * 10**5, b" " * 2**26):
        assert "malformed" in send(project, payload)["systemMessage"]


@pytest.mark.parametrize("host", ["claude", "codex", "gemini", "copilot", "qwen"])
def test_odd_fields_and_unknown_events_do_no_harm(project, host):
    project.cli("save")
    names = "SessionStart UserPromptSubmit BeforeAgent BeforeModel PreToolUse BeforeTool Future"
    names += " Notification PostToolUse AfterTool SubagentStart PreCompact Stop SessionEnd"
    fields = "prompt tool_input tool_response tool_use_id transcript_path llm_request agent_id"
    fields += " parent_agent_id duration_ms"
    for odd in (
        None,
        7,
        [{}],
        "\ud800\0",
        {"command": "\ud800\0", "messages": [1], "file_path": 2},
    ):
        for event in names.split():
            tool = "write_file" if host == "gemini" else "Bash"
            whole = {"session_id": "s", "hook_event_name": event, "tool_name": tool}
            payload = json.dumps(whole | dict.fromkeys(fields.split(), odd)).encode()
            assert "unprotected" not in project.cli("hook", host, input=payload).out, (event, odd)


def test_wrong_usage_exits_0(project):
    for arguments in ([], ["emacs"], ["claude", "--bogus"], ["claude", "extra"]):
        assert "unprotected" in json.loads(project.cli("hook", *arguments).out)["systemMessage"]


def test_a_huge_tool_call_is_recorded(project):
    call = {"tool_name": "Write", "tool_input": {"file_path": "big", "content": "x" * 10**7}}
    hook(project, "PreToolUse", **call)
    project.write({"big": "x"})
    hook(project, "PostToolUse", **call)
    assert latest_files(project) == ["big"]


def test_a_killed_service_is_started_again(project):
    shell_turn(project, "touch a")
    os.kill(project.json("status")["service"], signal.SIGKILL)
    shell_turn(project, "touch b")
    assert latest_files(project) == ["b"]


def test_a_hung_service_is_replaced_once_and_the_user_is_told(project):
    shell_turn(project, "touch a")
    hung = project.json("status")["service"]
    os.kill(hung, signal.SIGSTOP)
    first, *others = shell_turn(project, "touch b")
    assert "hung, and has been replaced" in first["systemMessage"] and others == [{}] * 3
    assert project.json("status")["service"] != hung and latest_files(project) == ["b"]


def test_a_service_that_is_only_slow_is_kept(project):
    shell_turn(project, "touch a")
    service = project.json("status")["service"]
    lock = next(Path(os.environ["BACKTRAIL_HOME"]).glob("run/objects.lock"))
    with lock.open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        # It lets go when this child ends, which is after the launcher's limit for silence.
        holder = subprocess.Popen(["sleep", "6"], pass_fds=[held.fileno()])
    assert hook(project, "UserPromptSubmit", prompt="waited") == {}
    assert holder.wait() == 0 and project.json("status")["service"] == service


def test_a_session_in_the_home_folder_protects_what_it_names(project):
    home = Project(Path.home())
    home.write({"notes": "mine\n"})
    assert shell_turn(home, "rm notes", {"HOME": str(Path.home())}) == [{}] * 4
    home.cli("rollback", "--yes")
    assert home.read("notes") == "mine\n"


def test_a_paused_workspace_is_silent(project):
    project.cli("workspace", "pause")
    assert shell_turn(project, "touch a") == [{}] * 4
    assert project.json("log") == []


def test_a_session_that_goes_on_elsewhere_is_recorded_in_both_places(project, tmp_path):
    hook(project, "SessionStart", source="startup")
    elsewhere = Project(tmp_path / "elsewhere")
    elsewhere.cli("save")
    shell_turn(elsewhere, "touch ../project/a b")
    assert latest_files(project) == ["a", str(elsewhere / "b")]
    assert latest_files(elsewhere) == ["b", str(project / "a")]


@pytest.mark.parametrize("began_at_home", [False, True])
def test_a_session_that_has_moved_stays_on_the_warm_path(project, tmp_path, began_at_home):
    first, elsewhere = Project(Path.home()) if began_at_home else project, Project(tmp_path / "new")
    shell_turn(first, "true", {"HOME": str(Path.home())})
    shell_turn(elsewhere, "make -v; touch a", {"HOME": str(Path.home())})
    command = installed_command().replace(" -S ", " -S -X importtime ").replace("2>/dev/null", "")
    payload = b'{"session_id": "s", "hook_event_name": "Stop"}'
    for folder in (first.root, elsewhere.root):
        done = subprocess.run(command, shell=True, input=payload, capture_output=True, cwd=folder)
        assert b"backtrail.launcher" in done.stderr and b"subprocess" not in done.stderr


def test_a_service_that_waits_for_another_is_kept(project, tmp_path):
    elsewhere = Project(tmp_path / "elsewhere")
    shell_turn(project, "touch a")
    elsewhere.cli("save")
    service, slow = (psutil.Process(p.json("status")["service"]) for p in (project, elsewhere))
    slow.suspend()
    (timer := threading.Timer(11, slow.resume)).start()
    call = {"tool_name": "Bash", "tool_input": {"command": "make -C ../elsewhere"}}
    answer = hook(project, "PreToolUse", **call)
    timer.join()
    assert answer == {} and project.json("status")["service"] == service.pid


def test_a_long_note_fits_the_hosts_cap(project):
    hook(project, "SessionStart", source="startup")
    project.cli("memory", "write", "--session", "s", input=("上下文压缩\n" * 9000).encode())
    text = hook(project, "SessionStart", source="compact")["hookSpecificOutput"][
        "additionalContext"
    ]
    assert "上下文压缩" in text and len(text.encode()) <= 9500


def test_hundreds_of_conversations_leave_one_process(project):
    project.cli("save")
    service = psutil.Process(project.json("status")["service"])
    for number in range(200):
        for event in ("SessionStart", "SessionEnd"):
            hook(project, event, session_id=f"s{number}")
    state = os.environ["BACKTRAIL_HOME"]
    ours = [p for p in psutil.process_iter(["cmdline"]) if state in (p.info["cmdline"] or [])]
    assert ours == [service] and service.num_threads() < 10


def test_a_transcript_is_read_from_its_end(tmp_path):
    lines = [b"%d" % number + b"x" * (number * 37 % 50_000) for number in range(0, 3000, 7)]
    (tmp_path / "t").write_bytes(b"\n".join(lines))
    assert list(transcript.backwards(str(tmp_path / "t"), sys.maxsize)) == lines[::-1]
    recent = list(transcript.backwards(str(tmp_path / "t"), 100_000))
    assert 0 < len(recent) < 50 and recent == lines[::-1][: len(recent)]


def test_a_patch_with_a_million_blank_lines_is_read():
    assert patched_paths("\n" * 10**6 + "x\n *** Add File: a\r\n") == ("a",)


def typed(project, prompt, **fields):
    answer = hook(project, "UserPromptSubmit", prompt=prompt, **fields)
    return answer["reason"] if answer.get("decision") == "block" else None


def test_rollback_is_previewed_and_then_confirmed(project):
    project.write({"a": "old\n", "b": "old\n"})
    assert "No turn" in typed(project, "/rollback")
    shell_turn(project, "echo new | tee a b")
    assert "Nothing was changed" in typed(project, "/rollback yes")
    project.write({"b": "mine\n"})
    preview = typed(project, "/rollback yes")
    assert preview.index("keep these and undo the rest") < preview.index("/rollback force")
    assert "Skipped, and still pending: b" in typed(project, "/rollback yes")
    assert (project.read("a"), project.read("b")) == ("old\n", "mine\n")
    typed(project, "/rollback redo")
    typed(project, "/rollback yes")
    assert project.read("a") == "new\n"
    [turn] = [entry for entry in project.json("log") if entry["kind"] == "turn"]
    assert f"/rollback {turn['id']}  echo new" in typed(project, "/rollback history")
    typed(project, f"/rollback {turn['id']} only")
    typed(project, "/rollback force")
    assert (project.read("a"), project.read("b")) == ("old\n", "old\n")
    assert "no entry 99" in typed(project, "/rollback 99")


def test_a_preview_shows_source_beside_a_large_folder(project):
    project.write({f"data/{number}": "row\n" for number in range(20)})
    shell_turn(project, "rm -r data; mkdir src; touch src/new.py")
    assert "D src/new.py" in typed(project, "/rollback")


def test_a_rollback_outside_the_project_takes_the_previews_code(project):
    outside = Path.home() / "notes.txt"
    outside.write_text("old\n")
    shell_turn(project, f"echo new > {outside}")
    command = typed(project, "/rollback").rpartition("send: ")[2]
    assert "Nothing was changed" in typed(project, "/rollback yes")
    assert "Rolled back" in typed(project, command) and outside.read_text() == "old\n"


@pytest.mark.parametrize("name", ["/rollback", "$rollback"])
def test_memory_is_listed_shown_edited_and_forgotten(project, name):
    def pins():
        return [pin["text"] for pin in project.json("memory list")]

    def offered(text, words):
        return re.search(rf"{re.escape(name)} \w+ memory {words}", text)[0]

    assert "Nothing is remembered" in typed(project, f"{name} memory")
    confirming = typed(project, f"{name} memory remember Use  tabs.").partition("send: ")[2]
    assert not pins()
    id = re.search(r"record (\d+)", typed(project, confirming))[1]
    assert f"{name} memory {id}" in typed(project, f"{name} memory") and pins() == ["Use  tabs."]
    assert offered(typed(project, f"{name} memory search tabs"), id)
    # A prompt that a model has scheduled lacks the code.
    wrong = "0000" if " 0000 " not in confirming else "0001"
    for words in (f"memory {id} edit No.", f"memory {id} forget yes", f"{wrong} memory remember x"):
        assert "Nothing has changed yet" in typed(project, f"{name} {words}")
    assert pins() == ["Use  tabs."]
    shown = typed(project, f"{name} memory {id}")
    typed(project, offered(shown, f"{id} edit") + " Use spaces.\nAlways.")
    assert pins() == ["Use spaces.\nAlways."]
    question = typed(project, offered(shown, f"{id} forget"))
    assert "Nothing was changed" in typed(project, offered(shown, f"{id} forget") + " cancel")
    assert "Forgot" in typed(project, offered(question, f"{id} forget yes"))
    assert not pins() and not project.json("log")
    assert "no record 999" in typed(project, f"{name} memory 999")
    assert typed(project, f"{name} memory leak fix") is None


def test_other_words_and_the_users_own_skill_go_to_the_model(project):
    shell_turn(project, "touch a")
    for prompt in ("/rollback the last one", "/rollbacks", "yes", "see /rollback"):
        assert typed(project, prompt) is None
    folder = Path.home() / ".claude"
    path = str(folder / "projects/p/s.jsonl")
    assert typed(project, "/rollback", transcript_path=path)
    (folder / "skills/rollback/SKILL.md").write_text("Mine.")
    assert typed(project, "/rollback", transcript_path=path) is None
