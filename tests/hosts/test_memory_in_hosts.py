"""Both sides of a conversation reach memory, and memory reaches the next session: real hosts."""

import json
from itertools import pairwise

import pytest
from harness import cache
from harness.process import wait_until
from harness.script import Say, Shell, Tool

CAUSE = "The root cause is a stale lockfile in zebra_cache. Shall I (A) pin it or (B) rebuild it?"
TODO = "Port the quokka importer"
QUESTION = "Which queue should the workers use?"
ANSWER = "rabbit with lazy queues"
WORDS = "use pnpm here, the wombat registry needs it"
OPTIONS = [{"label": label, "description": "One way."} for label in ("redis", ANSWER)]
ASKED = {"question": QUESTION, "header": "Queue", "options": OPTIONS}


def remembered(user, kind):
    return [item["text"] for item in user.json("memory list", "--kind", kind)]


def play_claude(host, answer_key=QUESTION):
    host.env["CLAUDE_CODE_ENABLE_TODO_TOOLS"] = "1"

    def react(event):
        if event["type"] == "control_request":
            given = event["request"]["input"]
            answers = {"answers": {answer_key: ANSWER}} if "questions" in given else {}
            decision = {"behavior": "allow", "updatedInput": given | answers}
            if "npm" in given.get("command", ""):
                decision = {"behavior": "deny", "message": WORDS}
            response = {"subtype": "success", "request_id": event["request_id"]}
            host.process.send(type="control_response", response=response | {"response": decision})

    host.react = react
    return [
        Tool("TaskCreate", {"subject": TODO, "description": "All of it."}),
        Tool("AskUserQuestion", {"questions": [ASKED | {"multiSelect": False}]}),
        Shell("npm install left-pad"),
    ]


def play_codex(host):
    host.settings["tools.update_plan.enabled"] = True
    host.settings["features.default_mode_request_user_input"] = True

    def react(event):
        if event.get("method", "").endswith("/requestUserInput"):
            host.process.send(id=event["id"], result={"answers": {"queue": {"answers": [ANSWER]}}})

    host.react = react
    return [
        Tool("update_plan", {"plan": [{"step": TODO, "status": "pending"}]}),
        Tool("request_user_input", {"questions": [ASKED | {"id": "queue"}]}),
    ]


def play_gemini(host):
    return [Tool("write_todos", {"todos": [{"description": TODO, "status": "pending"}]})]


def play_qwen(host):
    play_claude(host, answer_key="0")
    return [
        Tool("todo_write", {"todos": [{"id": "1", "content": TODO, "status": "pending"}]}),
        Tool("ask_user_question", {"questions": [ASKED]}),
    ]


def play_opencode(host):
    return [
        Tool("todowrite", {"todos": [{"content": TODO, "status": "pending", "priority": "low"}]})
    ]


def play_pi(host):
    examples = cache.ROOT / "pi/lib/node_modules/@earendil-works/pi-coding-agent/examples"
    host.args += ["-e", examples / "extensions/todo.ts"]
    return [Tool("todo", {"action": "add", "text": TODO})]


def play_dsh(host):
    host.patches.append({"insert": [{"id": "ask", "name": "@deepseek-ai/dsh-tool-ask-user"}]})
    host.answers = [ANSWER]
    return [
        Tool("todo_write", {"todos": [{"content": TODO, "status": "pending"}]}),
        Tool("ask_user_question", {"questions": [ASKED | {"id": "queue"}]}),
    ]


PLAYS = {
    "claude": play_claude,
    "codex": play_codex,
    "gemini": play_gemini,
    "copilot": lambda host: [],
    "qwen": play_qwen,
    "opencode": play_opencode,
    "pi": play_pi,
    "dsh": play_dsh,
}


@pytest.mark.parametrize("name", PLAYS)
def test_what_both_sides_said_is_found_and_injected_and_imported_once(name, install, user):
    host = install(name)
    host.prompt("why does the build fail?", *PLAYS[name](host), Shell("true"), Say(CAUSE))
    host.prompt("B", Say("Rebuilt."))
    expected = ["stale lockfile in zebra_cache"]
    expected += [TODO] if name != "copilot" else []
    expected += [ANSWER] if name in ("claude", "codex", "qwen", "dsh") else []
    expected += [WORDS] if name == "claude" else []
    for text in expected:
        wait_until(lambda text=text: any(m["exact"] for m in user.json("recall", text)), lambda: "")

    host.compact()
    [request] = host.prompt("carry on", Say("Carrying on."))
    injected = user.cli("memory", "preview", "--session", host.session_id).out
    assert all(text in injected and text in request for text in expected), injected

    host.stop()
    wait_until(lambda: "Carrying on." in remembered(user, "reply"))
    before = user.json("memory list")
    assert remembered(user, "reply").count(CAUSE) == 1
    assert not any("SCRIPTED-SUMMARY" in item["text"] for item in before)
    report = json.loads(host.run("backtrail", "import", "--yes", "--json").stdout)
    assert (report["sessions"], report["damaged"]) == (1, 0)
    assert user.json("memory list") == before

    user.cli("clear", "--all", "--yes")
    host.run("backtrail", "import", name, "--yes")
    for kind in ("prompt", "reply", "todos", "answer", "rejection"):
        assert remembered(user, kind) == [item["text"] for item in before if item["kind"] == kind]
    assert remembered(user, "command")


def test_opencode_keeps_an_answer_and_the_words_at_a_rejection(install, user):
    host = install("opencode")
    settings = json.loads(host.env["OPENCODE_CONFIG_CONTENT"])
    settings["permission"] = {"*": "allow", "bash": "ask"}
    host.env["OPENCODE_CONFIG_CONTENT"] = json.dumps(settings)
    host.begin("go", Tool("question", {"questions": [ASKED]}), Shell("npm install left-pad"))
    [asked] = wait_until(lambda: host.api("GET", "/question"))
    host.api("POST", f"/question/{asked['id']}/reply", answers=[[ANSWER]])
    [asked] = wait_until(lambda: host.api("GET", "/permission"))
    host.api("POST", f"/permission/{asked['id']}/reply", reply="reject", message=WORDS)
    host.wait()
    [rejection] = wait_until(lambda: remembered(user, "rejection"))
    assert rejection.startswith(WORDS) and "npm install left-pad" in rejection
    assert remembered(user, "answer") == [f"{ANSWER}\nIn answer to: {QUESTION}"]


def test_gemini_keeps_an_answer(install, user):
    host = install("gemini")
    host.model.queue(Tool("ask_user", {"questions": [ASKED | {"type": "choice"}]}), Say("Noted."))
    with host.terminal() as terminal:
        terminal.submit("go")
        terminal.wait_for(ANSWER)
        terminal.settled()
        terminal.press("Down")
        terminal.settled()
        terminal.press("Enter")
        terminal.wait_for("Noted.")
        answers = wait_until(lambda: remembered(user, "answer"), terminal.screen)
    assert answers == [f"{ANSWER}\nIn answer to: {QUESTION}"]


@pytest.mark.parametrize("service", ["on", "off"])
def test_continue_in_codex_picks_up_what_claude_code_was_doing(service, install, host_env):
    host_env["BACKTRAIL_SERVICE"] = service
    claude, codex = install("claude"), install("codex")
    claude.prompt("make the zebra parser stream", Shell("echo x > zebra.py"), Say(CAUSE))
    claude.process.popen.kill()
    [request] = codex.prompt("Continue")
    assert 'kind="card"' in request
    assert all(text in request for text in ("zebra parser stream", "stale lockfile", "zebra.py"))


def test_a_resumed_session_of_claude_code_has_one_record(install):
    claude = install("claude")
    claude.prompt("never use tabs", Say("Shall I delete zebra.py?"))
    claude.compact()
    claude.prompt("yes", Say("Deleted."))
    claude.stop()
    [request] = claude.prompt("and now?")
    assert request.text.count('kind="record"') == 1


def conversation(request):
    """What the provider caches, in order."""
    body = request.body
    messages = body.get("messages") or body.get("input") or body["contents"]
    head = [body.get(name) for name in ("tools", "system", "instructions", "systemInstruction")]
    return [*map(words_in, head), *map(words_in, messages)]


def words_in(value):
    """Without the marks for the cache, which move, and however the text is wrapped."""
    if isinstance(value, dict):
        return "".join(words_in(v) for k, v in value.items() if k not in ("cache_control", "type"))
    return "".join(map(words_in, value)) if isinstance(value, list) else str(value)


@pytest.mark.parametrize("name", PLAYS)
def test_a_pin_reaches_a_new_session_and_the_cached_prefix_holds(name, install, user):
    host = install(name)
    user.cli("remember", "Never touch the numbat tables.")
    requests = host.prompt("look around", *PLAYS[name](host), Shell("echo a > a"), Say(CAUSE))
    assert "Never touch the numbat tables." in requests[0]
    # Headless, these are a new process for each prompt, which writes the conversation anew.
    if name not in ("gemini", "copilot"):
        user.cli("remember", "Always spell it colour.")
        requests += host.prompt("B", Shell("true"), Say("Rebuilt."))
    for earlier, later in pairwise(requests):
        cached = conversation(earlier)
        assert conversation(later)[: len(cached)] == cached


def test_dsh_keeps_an_approved_plan(install, user):
    host = install("dsh")
    host.command("/plan")
    host.answers = ["Approve"]
    host.prompt("plan it", Tool("exit_plan_mode", {"plan": "# Two phases"}))
    assert wait_until(lambda: remembered(user, "plan")) == ["# Two phases"]


def test_codex_keeps_an_approved_plan(install, user):
    host = install("codex")
    host.capabilities["experimentalApi"] = True
    host.prompt("hello")
    host.model.queue(Say("<proposed_plan>\nTwo phases\n</proposed_plan>"))
    mode = {"mode": "plan", "settings": {"model": "gpt-5.5"}}
    message = [{"type": "text", "text": "plan it"}]
    host.rpc("turn/start", threadId=host.session_id, input=message, collaborationMode=mode)
    host.wait()
    assert not remembered(user, "plan")
    host.prompt("Implement the plan.")
    [plan] = wait_until(lambda: remembered(user, "plan"))
    assert plan.strip() == "Two phases"
