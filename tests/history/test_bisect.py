import subprocess
import sys

import psutil
import pytest

from backtrail import ToolCall
from backtrail.errors import RefusedError
from backtrail.history.bisect import dependencies
from backtrail.platform import isolation
from backtrail.ui.cli.bisect_runner import open_runner


def turn_of(project, *steps):
    """Each step writes some files."""
    recorder = project.ws.recorder
    turn = recorder.begin_turn("work", host="pi")
    for files in steps:
        recorder.begin_step(ToolCall(tool="edit", key="k", paths=tuple(files)))
        project.write(files)
        recorder.end_step("k")
    recorder.end_turn()
    return turn


def found(project, script, *options):
    result = project.json("bisect", *options, "--", "sh", "-c", script)
    return result["entry"], result["step"]


def test_it_finds_the_step_changes_nothing_and_its_command_mends_the_fault(project):
    project.write({"state": "ok", "node_modules/dep/check": "grep -q ok state"})
    for n in range(5):
        turn_of(project, {f"early{n}": "x"})
    culprit = turn_of(project, {"a": "1"}, {"state": "no"}, {"b": "1"})
    for n in range(6):
        turn_of(project, {f"late{n}": "x"})
    before = project.tree()
    script = (
        "test ! -e litter && sh node_modules/dep/check; status=$?;"
        f"touch litter; echo ok > state; rm -r node_modules {project.root}/state; exit $status"
    )
    out = project.cli("bisect", "--", "sh", "-c", script).out
    assert f"turn {culprit}, step 2" in out
    assert project.tree() == before
    assert not list(project.ws.places.scratch.glob("bisect-*"))
    project.cli(*out.splitlines()[-1].split()[1:], "--yes")
    assert project.read("state") == "ok"


def test_a_check_that_was_added_late_and_worked_briefly(local):
    for n in range(20):
        files = {9: {"check": "true"}, 11: {"check": "false"}}.get(n, {"other": str(n)})
        turn_of(local, files)
    assert found(local, "sh check") == (12, 1)
    assert found(local, "sh check", "--good", 10, "--bad", 15) == (12, 1)


def test_a_fault_that_was_rolled_back_is_not_blamed(local):
    local.write({"state": "ok"})
    start = local.ws.save()
    first = turn_of(local, {"state": "no"})
    for n in range(6):
        turn_of(local, {"other": str(n)})
    local.ws.rollback(first)
    culprit = turn_of(local, {"state": "never"})
    assert found(local, "grep ok state", "--good", start) == (culprit, 1)


def test_the_users_edit_during_a_step_is_told_apart(local):
    local.write({"state": "ok"})
    local.ws.recorder.begin_step(ToolCall(tool="edit", key="k", paths=("a",)))
    local.write({"a": "x", "state": "no"})
    local.ws.recorder.end_step("k")
    assert local.json("bisect", "--", "grep", "ok", "state")["kind"] == "outside"


def test_untestable_states_widen_the_answer_and_a_hang_fails(local):
    local.write({"check": "exit 0"})
    for script in ("exit 125", "sleep 60"):
        turn_of(local, {"check": script})
    result = local.json("bisect", "--timeout", "0.5", "--", "sh", "check")
    assert [suspect["entry"] for suspect in result["suspects"]] == [1, 2]


def test_nothing_to_find_is_explained(local):
    turn_of(local, {"a": "x"})
    assert "passes on the latest" in local.cli("bisect", "--", "true", code=1).err
    never = local.cli("bisect", "--", "sh", "-c", "echo the cause; false", code=1).err
    assert "passes on none" in never and "the cause" in never
    assert "no command" in local.cli("bisect", "--", "no such thing", code=2).err


def test_ending_it_stops_the_command_and_removes_the_copy(local):
    turn_of(local, {"a": "x"})
    marker = local.root.with_name("pid")
    script = f"echo $$ > {marker}; kill -TERM $PPID; exec sleep 60"
    local.cli("bisect", "--", "sh", "-c", script, code=130)
    assert not psutil.pid_exists(int(marker.read_text()))
    assert not list(local.ws.places.scratch.glob("bisect-*"))


def refuse(_):
    raise PermissionError


@pytest.fixture(params=["mount", "no mount"])
def run_on_first_state(request, local, monkeypatch, tmp_path):
    """Runs a script on the state before entry 1, also as where namespaces are not allowed."""
    if request.param == "no mount":
        monkeypatch.setattr(isolation._Mount, "enter", refuse)
    (tmp_path / "probe").mkdir()
    found = isolation.isolate(bytes(local.root), bytes(tmp_path / "probe"))
    if not found or found.shows_copy != (request.param == "mount"):
        pytest.skip("this kind of isolation is not allowed here")

    def run(script):
        lookups = local.ws.lookups
        with open_runner(local.ws, lookups.present().root) as runner:
            root = lookups.moment(1, before=True).root
            result = runner.run(root, ["sh", "-ec", script], str(local.root), None)
        assert result.status == 0, result.output
        return result.output.split()

    return run


def test_links_and_editable_installs_lead_to_the_copy(local, run_on_first_state, tmp_path):
    local.write({"src/pkg.py": "print('old')", "pyproject.toml": "", "node_modules/x": ""})
    (local / "node_modules/relative").symlink_to("../src")
    (local / "node_modules/absolute").symlink_to(local / "src")
    (local / "covered").symlink_to(local / "src")
    for venv in (local / ".venv", tmp_path / "venv"):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
        (next(venv.glob("lib/*/site-packages")) / "pkg.pth").write_text(str(local / "src"))
    turn_of(local, {"src/pkg.py": "print('new')"})
    subprocess.run([sys.executable, "-m", "compileall", "-q", local / "src"], check=True)
    before = local.tree()
    printed = run_on_first_state(
        f".venv/bin/python -Ic 'import pkg'; {tmp_path}/venv/bin/python -c 'import pkg';"
        "for link in node_modules/relative node_modules/absolute covered; do"
        " .venv/bin/python $link/pkg.py; echo >> $link/pkg.py; done"
    )
    assert printed == ["old"] * 5
    assert local.tree() == before


def test_git_works_on_a_copy_of_the_repository(local, run_on_first_state):
    local.write({"a": "committed"})
    for arguments in (["init", "-q"], ["add", "a"], ["commit", "-qm", "start"]):
        local.git(*arguments)
    turn_of(local, {"a": "changed"})
    assert run_on_first_state("git ls-files; git rm -qf a; git branch extra") == ["a"]
    assert local.read("a") == "changed" and "extra" not in local.git("branch")


def test_large_files_past_the_budget_can_be_read_but_not_damaged(
    local, run_on_first_state, monkeypatch
):
    monkeypatch.setattr(dependencies, "COPIED_BYTES", 0)
    local.write({"node_modules/big": bytes(2 << 20), "node_modules/small": "x"})
    turn_of(local, {"a": "x"})
    script = "cd node_modules; wc -c <big; (echo x >>big) 2>/dev/null || echo refused; rm big small"
    assert run_on_first_state(script) == [str(2 << 20), "refused"]
    assert (local / "node_modules/big").read_bytes() == bytes(2 << 20)


def test_a_path_that_is_put_together_at_run_time_reaches_no_real_file(local, run_on_first_state):
    local.write({"state": "old", "data/kept": "x"})
    turn_of(local, {"state": "new"})
    before = local.tree()
    printed = run_on_first_state(
        f"exec 2>/dev/null; set +e; cd {local.root.parent}; cd {local.root.name};"
        "cat state; (echo bad >state); rm -r data; touch litter; mktemp >/dev/null"
    )
    assert "new" not in printed
    assert local.tree() == before


def test_source_with_the_workspaces_path_in_it_sees_the_copy(local, run_on_first_state):
    local.write({"check.py": f"print(open('{local.root}/state').read())", "state": "old"})
    turn_of(local, {"state": "new"})
    assert run_on_first_state(f"{sys.executable} check.py") == ["old"]


def test_without_any_isolation_it_runs_only_when_told_to(local, monkeypatch):
    monkeypatch.setattr(isolation, "_works_in_child", lambda _: False)
    turn_of(local, {"a": "x"})
    present = local.ws.lookups.present().root
    with pytest.raises(RefusedError, match="--unconfined"), open_runner(local.ws, present):
        pass
    assert found(local, "test ! -e a", "--unconfined") == (1, 1)


def test_a_script_with_the_workspaces_path_in_it_sees_the_copy(local, run_on_first_state):
    local.write({"check.sh": f"cd {local.root}; touch litter; cat state", "state": "old"})
    turn_of(local, {"state": "new"})
    assert run_on_first_state("sh check.sh") == ["old"]
    assert not (local / "litter").exists()
