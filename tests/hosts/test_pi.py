import pytest
from harness.process import wait_until
from harness.script import Say, Shell, Together, Tool, Write
from harness.shims import files, id_of, install, log, say, turns


@pytest.fixture
def pi(make_host):
    return install(make_host("pi"))


def work(pi, *names):
    """Each turn writes its name into `state`, a file of that name, and a note."""
    for name in names:
        note = Tool("checkpoint_write", {"content": f"Goal: note of {name}"})
        pi.prompt(name, Shell(f"echo {name} > state; touch {name}"), note)


def after(*names):
    return {"state": f"{names[-1]}\n", **dict.fromkeys(names, "")} if names else {}


def notices(shown):
    return [event["message"] for event in shown if event["method"] == "notify"]


def test_files_and_memory_follow_the_tree(pi, project):
    work(pi, "first", "second", "third")
    [notice] = notices(pi.navigate("second"))
    assert notice == "Moved the files with the conversation: 3 files changed."
    assert files(project) == after("first")
    pi.navigate("third", after=True)
    assert files(project) == after("first", "second", "third")
    pi.navigate("second")
    work(pi, "branch")
    assert "note of first" in pi.model.last
    pi.navigate("second", after=True)
    assert files(project) == after("first", "second")
    assert not pi.ui("select")

    pi.stop()
    [request] = pi.prompt("restarted")
    assert "touch second" in request
    assert "note of second" in request.body["messages"][0]["content"]
    assert "note of branch" not in request
    pi.navigate("first")
    assert files(project) == {}


def test_a_move_asks_when_the_users_edits_are_at_stake(pi, project):
    work(pi, "first", "second")
    (project / "state").write_text("mine\n")
    mine = files(project)
    pi.navigate("second", "Cancel")
    assert files(project) == mine
    assert "touch second" in pi.prompt("still here")[0]

    [notice] = notices(pi.navigate("second", "Keep"))
    assert "Skipped, and still pending: state" in notice
    assert files(project) == after("first") | {"state": "mine\n"}
    pi.navigate("first", "Overwrite")
    assert files(project) == {}

    say(pi, "/rollback settings follow_conversation off")
    assert pi.ui("setStatus")[-1]["statusText"] == "● recording"
    pi.navigate("second", after=True)
    assert files(project) == {}


def test_a_fork_takes_files_and_memory_along(pi, project):
    work(pi, "first", "second", "third")
    pi.fork("third")
    assert files(project) == after("first", "second")
    [request] = pi.prompt("forked")
    assert "note of second" in request.body["messages"][0]["content"]
    assert "note of third" not in request

    work(pi, "own")
    pi.command("/rollback", "History", "second", "conversation")
    assert files(project) == after("first")
    assert "touch second" not in pi.prompt("again")[0]


def test_a_fork_from_the_command_line_inherits_memory(pi):
    work(pi, "first")
    pi.stop()
    pi.run("pi", "--fork", pi.session_id, "-p", "forked")
    assert "note of first" in pi.model.last.body["messages"][0]["content"]


def test_one_action_rewinds_files_memory_and_conversation(pi, project):
    work(pi, "first", "second", "third")
    pi.command("/rollback", "History", "second", "conversation")
    assert [entry["kind"] for entry in log(pi)].count("rollback") == 1
    pi.stop()
    assert files(project) == after("first")
    pi.command("/rollback", "Redo", "conversation")
    assert files(project) == after("first", "second", "third")
    assert "touch third" in pi.prompt("all back")[0]

    pi.command(f"/rollback {id_of(pi, 'third')}", "Files only")
    assert files(project) == after("first", "second")
    assert "touch third" in pi.prompt("files only")[0]

    say(pi, f"/rollback {id_of(pi, 'second')} yes")
    pi.stop()
    [request] = pi.prompt("restarted")
    assert "note of first" in request.body["messages"][0]["content"]
    assert "touch second" not in request
    assert "note of second" not in request


def test_queued_messages_and_the_users_commands(pi, project, tmp_path):
    gate = tmp_path / "gate"
    pi.rpc("bash", command="touch before")
    waiting = Shell(f"touch early; until [ -e {gate} ]; do sleep 0.02; done")
    pi.begin("running", waiting, Write("queued", "", when="queued prompt"))
    wait_until((project / "early").exists)
    pi.rpc("steer", message="queued prompt")
    pi.rpc("bash", command="touch during")
    assert "still working" in say(pi, f"/rollback {id_of(pi, 'running')} files force")
    gate.touch()
    pi.wait()
    assert turns(pi) == [("running", ["early"]), ("queued prompt", ["queued"])]
    pi.navigate("queued prompt")
    assert files(project).keys() == {"before", "early", "during"}


def test_a_users_command_makes_only_what_overlaps_it_uncertain(pi, project, tmp_path):
    def until(path):
        return f"until [ -e {path} ]; do sleep 0.02; done"

    steps = f"touch early; {until('named')}; touch during; {until(tmp_path / 'gate')}; touch late"
    pi.begin("running", Shell(steps))
    wait_until((project / "early").exists)
    pi.rpc("bash", command="touch named; sh -c 'until ls | grep -q ^dur; do sleep 0.02; done'")
    say(pi, "/rollback history")  # It is answered after the command's end has been noted.
    (tmp_path / "gate").touch()
    pi.wait()
    assert turns(pi) == [("running", ["during", "early", "late"])]
    assert "1 skipped" in say(pi, f"/rollback {id_of(pi, 'running')} files skip")
    assert files(project).keys() == {"named", "during"}


def test_escape_then_rollback(pi, project):
    pi.begin("stopped", Together([Write("a", "a"), Shell("touch b; sleep 600")]))
    wait_until(lambda: files(project).keys() == {"a", "b"})
    pi.abort()
    (project / "mine").touch()
    assert "2 files changed" in say(pi, f"/rollback {id_of(pi, 'stopped')} yes")
    assert files(project) == {"mine": ""}


def test_a_pi_that_the_agent_starts_works_for_its_turn(pi, project):
    child = Shell("pi -p --no-session CHILD-$((6 * 7)) < /dev/null")
    pi.prompt("delegate", child, Write("child", "x"), Shell("touch more"))
    assert turns(pi) == [("delegate", ["child", "more"])]
    say(pi, f"/rollback {id_of(pi, 'delegate')} yes")
    assert files(project) == {}


IN_PROCESS_AGENT = """
import { createAgentSession, SessionManager } from "@earendil-works/pi-coding-agent";
export default (pi) => pi.registerTool({
  name: "helper", label: "helper", description: "Delegate",
  parameters: { type: "object", properties: {} },
  async execute() {
    const { session } = await createAgentSession({ sessionManager: SessionManager.inMemory() });
    await session.bindExtensions({});
    await session.prompt("help");
    session.dispose();
    return { content: [{ type: "text", text: "Helped." }] };
  },
});
"""


def test_a_sub_agent_in_the_same_process_works_for_the_turn(pi):
    (pi.config / "extensions/helper.js").write_text(IN_PROCESS_AGENT)
    pi.prompt("delegate", Tool("helper"), Write("child", ""), Say("Done."), Write("parent", ""))
    assert "Helped." in pi.model.last
    assert turns(pi) == [("delegate", ["child", "parent"])]


def test_the_model_compacts_in_print_mode_and_pi_exits(pi, project):
    note = Tool("checkpoint_write", {"content": "Goal: the {{ x }} note"})
    pi.model.queue(Shell("echo EARLY-$((6 * 7))"), note, Tool("context_compact"), Write("a", ""))
    pi.run("pi", "-p", "the task")
    *_, before, compacted, last = pi.model.of_kind("main")
    assert "EARLY-42" in before.body["messages"][3]["content"]
    assert "EARLY-42" not in str(compacted.body["messages"][1:])
    assert "the {{ x }} note" in compacted.body["messages"][0]["content"]
    assert "The context was compacted" in compacted
    assert last.text.count("The context was compacted") == 1

    (project / "a").write_text("mine")
    done = pi.run("pi", "-c", "-p", "/rollback history")
    assert f"/rollback history {id_of(pi, 'the task')}  the task" in done.stdout + done.stderr


def test_the_note_is_back_right_after_a_compaction_in_mid_turn(pi):
    note = Tool("checkpoint_write", {"content": "Goal: written in this run"})
    requests = pi.prompt("work", note, Shell("true", tokens=90_000), Shell("true"))
    assert pi.model.of_kind("compaction")
    assert "written in this run" in requests[2].body["messages"][0]["content"]
    assert "The context was compacted" in requests[2]
    assert len(requests) == 4


OTHER_EXTENSION = """
export default (pi) => {
  pi.on("before_agent_start", (event) => ({ systemPrompt: `${event.systemPrompt} FORCED` }));
  pi.on("tool_call", async ({ toolName }, ctx) => {
    if (toolName === "bash" && !(await ctx.ui.confirm("Allow?", ""))) return { block: true };
  });
  pi.registerTool({ name: "context_status", label: "x", description: "Theirs",
    parameters: { type: "object", properties: {} }, execute: async () => ({ content: [] }) });
};
"""


def test_it_lives_with_other_extensions(pi, project):
    (pi.config / "extensions/other.js").write_text(OTHER_EXTENSION)
    for name, allowed in (("allowed", True), ("denied", False)):
        since = len(pi.events)
        pi.begin(name, Shell(f"touch {name}"))
        wait_until(lambda since=since: pi.ui("confirm", since))
        (project / f"mine-{name}").touch()
        # Whether it was made before the answer can be told only after a few clock ticks.
        pi.run("sleep", "0.1")
        pi.answers.append(allowed)
        pi.wait()
    assert turns(pi) == [("allowed", ["allowed"]), ("denied", [])]

    pi.prompt("note", Tool("checkpoint_write", {"content": "Goal: despite the forced prompt"}))
    pi.prompt("more " * 300)
    pi.compact()
    [request] = pi.prompt("go on")
    assert "FORCED" in request
    assert "despite the forced prompt" in request


@pytest.mark.parametrize("trouble", ["no service", "long path"])
def test_where_the_usual_socket_cannot_be_had(make_host, project, tmp_path, trouble):
    state = tmp_path / ("long" * 30) if trouble == "long path" else tmp_path / "backtrail"
    if trouble == "long path":
        (tmp_path / "backtrail").mkdir()
        state.symlink_to("backtrail")
    env = {"BACKTRAIL_HOME": str(state), "BACKTRAIL_SERVICE": "off" * (trouble == "no service")}
    pi = install(make_host("pi", env=env))
    work(pi, "first", "second")
    pi.fork("second")
    assert files(project) == after("first")
    assert bool(list(state.glob("run/*.sock"))) == (trouble == "long path")


def test_the_menu_in_a_terminal(pi, project):
    work(pi, "first", "second")
    with pi.terminal() as terminal:
        terminal.wait_for("● following")
        terminal.submit("/rollback")
        terminal.wait_for("2 turns changed files")
        terminal.press("Enter")
        terminal.wait_for("which turn?")
        terminal.press("Enter")
        screen = terminal.wait_for("→ Cancel")
        assert "M state   +1 -1" in screen
        terminal.press("Down", "Enter")
        terminal.wait_for("Rolled back turn 2: 2 files changed.")
        assert files(project) == after("first")

        terminal.press("C-c")
        terminal.submit("/rollback workspaces here pause")
        terminal.wait_for("○ paused")


def test_the_menu_in_chinese(make_host, project):
    pi = install(make_host("pi", env={"LANGUAGE": "zh_CN"}))
    work(pi, "first", "second")
    with pi.terminal() as terminal:
        terminal.wait_for("● 同步")
        terminal.submit("/rollback")
        terminal.wait_for("回滚历史")
        terminal.press("Enter")
        terminal.wait_for("回滚到哪一轮之前？")
        terminal.press("Enter")
        terminal.wait_for("→ 取消")
        terminal.press("Down", "Enter")
        terminal.wait_for("已回滚轮次 2：更改了 2 个文件。")
        assert files(project) == after("first")
