"""The harness really drives each host."""

from harness.host import write_json
from harness.model import SUMMARY
from harness.script import Edit, Hang, Shell, Write


def test_turns_compaction_and_sessions(host, project):
    requests = host.prompt(
        "first prompt",
        Write("a.txt", "one\n"),
        Edit("a.txt", "one", "two"),
        Shell("cp a.txt b.txt; echo copied-$((6 * 7))"),
    )
    assert (project / "b.txt").read_text() == "two\n"
    assert len(requests) == 4
    assert "copied-42" in requests[-1]
    session = host.session_id

    host.stop()
    assert "first prompt" in host.prompt("second prompt")[0]
    host.compact()
    assert SUMMARY in host.prompt("third prompt")[0]
    assert host.session_id == session

    host.begin("interrupted prompt", Hang())
    host.model.wait_until_played()
    host.abort()

    host.new_session()
    assert "third prompt" not in host.prompt("fresh prompt")[0]
    assert host.session_id not in (None, session)


PI_EXTENSION = """
export default (pi) => pi.registerCommand("pick", { async handler(_, ctx) {
  const fruit = await ctx.ui.select("Which fruit?", ["apple", "pear"]);
  if (await ctx.ui.confirm("Sure?", fruit)) ctx.ui.notify(`picked ${fruit}`, "info");
} });
"""


def test_pi_dialogs_fork_and_terminal(make_host, tmp_path):
    pi = make_host("pi")
    (tmp_path / "pick.js").write_text(PI_EXTENSION)
    pi.args += ["-e", str(tmp_path / "pick.js")]
    assert pi.command("/pick", "pear", True)[-1]["message"] == "picked pear"

    pi.prompt("kept prompt")
    pi.prompt("dropped prompt")
    pi.fork("dropped prompt")
    [request] = pi.prompt("forked prompt")
    assert "kept prompt" in request
    assert "dropped prompt" not in request

    with pi.terminal() as terminal:
        terminal.wait_for("forked prompt")
        terminal.submit("/pick")
        terminal.wait_for("Which fruit?")
        terminal.press("Down", "Enter")
        terminal.wait_for("Sure?")
        terminal.press("Enter")
        terminal.wait_for("picked pear")


DSH_PLUGIN = """
export const inject = ["commands", "userQuestions"];
export function apply(ctx) {
  ctx.commands.register({ name: "pick", description: "Pick", async handler({ agent }) {
    const options = [{ label: "apple" }, { label: "pear" }];
    const questions = [{ id: "fruit", question: "Which fruit?", options }];
    const { answers } = await ctx.userQuestions.ask({ agent, questions });
    return { kind: "success", text: `picked ${answers[0].selected}` };
  } });
}
"""


def test_dsh_plugin_questions_and_fork(make_host, tmp_path):
    dsh, plugin = make_host("dsh"), tmp_path / "pick"
    manifest = {"name": "pick", "version": "0.0.1", "type": "module", "main": "index.js"}
    write_json(plugin / "package.json", {**manifest, "dsh": {"bundle": {"patch": "./patch.yml"}}})
    write_json(plugin / "patch.yml", [{"insert": [{"id": "pick", "name": "pick"}]}])
    (plugin / "index.js").write_text(DSH_PLUGIN)
    dsh.run("dsh", "plugin", "--profile", dsh.profile, "add", plugin)
    assert dsh.command("/pick", "pear")["text"] == "picked pear"

    dsh.prompt("kept prompt")
    dsh.prompt("dropped prompt")
    dsh.fork(2)
    [request] = dsh.prompt("forked prompt")
    assert "kept prompt" in request
    assert "dropped prompt" not in request


def test_hosts_see_only_loopback_and_their_own_environment(make_host, network, monkeypatch):
    monkeypatch.setenv("REAL_API_KEY", "secret")
    pi = make_host("pi")
    assert "REAL_API_KEY" not in pi.run("env").stdout
    if network.prefix:
        listing = pi.run("node", "-p", "Object.keys(os.networkInterfaces()).join()")
        assert listing.stdout == "lo\n"
