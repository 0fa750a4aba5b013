"""Whose change is it?"""

import json
import os
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing
from datetime import UTC, datetime

import pytest
from harness.process import wait_until
from support import Agent, changes_in, numbered

from backtrail import ConflictError, Rollback
from backtrail.rewind import select_undo
from backtrail.store.database import Database
from backtrail.store.steps import Transcript

PAUSE = 0.08
"""Longer than the slack that file times are given."""


@pytest.fixture
def agent(local):
    local.write({"a": "a\n", "b": "b\n"})
    return Agent(local)


def owned(agent, turn):
    return changes_in(agent.project.ws.history.entry(turn))


def outside(agent):
    entries = [entry for entry in agent.project.ws.log() if entry.kind == "outside"]
    return {path for entry in entries for path in changes_in(entry)}


def conflicts(ws, *entry, **options):
    before = ws.log()
    with pytest.raises(ConflictError) as raised:
        ws.rollback(*entry, **options)
    assert not [e for e in ws.log() if e.kind == "rollback" and e not in before]
    return {file.path: file.conflict for file in raised.value.plan.conflicts}


class TestTools:
    def test_an_edit_tool_owns_only_what_it_names(self, project):
        agent = Agent(project)
        turn = agent.prompt()
        agent.begin(paths=("new/deep/a",))
        project.write({"new/deep/a": "agent\n", "b": "user\n"})
        agent.end()
        agent.stop()
        assert (owned(agent, turn), outside(agent)) == ({"new/deep/a": "added"}, {"b"})
        [kept] = project.ws.rollback().plan.kept
        assert (kept.path, kept.reason) == ("b", "changed outside during the turn")
        assert set(project.tree()) == {"b"}

    def test_an_edit_through_a_link_owns_the_file_behind_it(self, local, agent):
        (local / "link").symlink_to("a")
        assert owned(agent, agent.turn({"link": "new\n"})) == {"a": "modified"}

    def test_a_shell_owns_what_changes_while_it_runs_and_not_between_steps(self, local, agent):
        turn = agent.prompt()
        local.write({"early": "user\n"})
        agent.shell("echo x > $(echo a)")
        local.write({"b": "user\n"})
        agent.shell("touch c")
        local.write({"late": "user\n"})
        agent.stop()
        assert owned(agent, turn) == {"a": "modified", "c": "added"}
        assert outside(agent) == {"early", "b", "late"}

    def test_an_edit_tool_wins_over_another_sessions_running_shell(self, local, agent):
        turn = agent.prompt()
        agent.begin(command="make")
        other = Agent(local, "other").turn({"b": "other\n"})
        agent.end()
        assert (owned(agent, turn), owned(agent, other)) == ({}, {"b": "modified"})

    def test_a_write_outside_the_workspace_goes_back_too(self, local, agent, tmp_path):
        agent.turn({"a": "new\n", str(tmp_path / "far"): "x"})
        local.ws.rollback()
        assert (local.read("a"), (tmp_path / "far").exists()) == ("a\n", False)

    @pytest.mark.parametrize("text", ["x" * 5000, "\ud83d", "a\0b", "..", "", "a/b/c", "/"])
    def test_arguments_that_name_no_file_do_no_harm(self, local, agent, text):
        turn = agent.prompt(text)
        for call in ({"paths": (text,)}, {"command": f"rm -r {text} {text}/*", "cwd": text}):
            agent.begin(**call)
            agent.end()
        assert owned(agent, turn) == {}

    def test_a_sub_agents_step_belongs_to_the_turn_that_started_it(self, local, agent):
        first = agent.prompt()
        agent.begin("sub", command="make", agent="helper")
        agent.stop()
        second = agent.prompt()
        local.write({"a": "sub\n"})
        agent.end("sub")
        agent.begin("again", paths=("b",), agent="helper", turn=first)
        local.write({"b": "sub\n"})
        agent.end("again")
        assert (set(owned(agent, first)), owned(agent, second)) == ({"a", "b"}, {})

    def test_a_rollback_inside_a_step_is_not_the_steps_doing(self, local, agent):
        first = agent.turn({"a": "new\n"})
        asking = agent.prompt()
        agent.begin(command="backtrail rollback --yes")
        local.ws.rewinder.apply(Rollback(session=agent.session, asking_turn=asking))
        agent.end()
        agent.stop()
        assert (local.read("a"), owned(agent, asking)) == ("a\n", {})
        assert [entry.id for entry in local.ws.log() if entry.undone] == [first]


class TestPermission:
    def test_a_shell_does_not_own_what_changed_while_it_waited(self, local, agent):
        turn = agent.prompt()
        agent.begin(command="make")
        local.write({"b": "user\n"})
        time.sleep(PAUSE)
        approved = time.time()
        agent.run("echo x > a")
        agent.end(started=approved)
        assert (owned(agent, turn), outside(agent)) == ({"a": "modified"}, {"b"})

    def test_a_moved_folders_files_are_as_new_as_the_move(self, local, agent):
        local.write({"old/deep/x": "x\n"})
        before = local.tree()
        agent.prompt()
        time.sleep(PAUSE)
        agent.begin(command="mv old new")
        approved = time.time()
        agent.run("mv old new")
        agent.end(started=approved)
        local.ws.rollback()
        assert local.tree() == before

    def test_the_service_separates_edits_to_one_file_before_and_after_approval(self, served):
        served.write({"a": numbered()})
        agent = Agent(served)
        agent.prompt()
        agent.begin(command="make")
        served.write({"a": numbered(l1="user")})
        with closing(Database(served.ws.places.home)) as store:
            wait_until(lambda: store.rows("SELECT 1 FROM changes"), str, 30)
        time.sleep(PAUSE)
        approved = time.time()
        served.write({"a": numbered(l1="user", l9="agent")})
        agent.end(started=approved)
        served.ws.rollback()
        assert served.read("a") == numbered(l1="user")

    @pytest.mark.parametrize("call", [{"command": "rm a"}, {"paths": ("a",)}])
    def test_a_denied_tool_owns_nothing(self, local, agent, call):
        turn = agent.prompt()
        agent.begin(**call)
        local.write({"a": "user\n"})
        agent.end(denied=True)
        assert (owned(agent, turn), outside(agent)) == ({}, {"a"})


class TestEsc:
    @pytest.fixture
    def transcript(self, tmp_path):
        path = tmp_path / "transcript.jsonl"

        def note(text):
            with path.open("a") as file:
                line = {"text": text, "timestamp": datetime.now(UTC).isoformat()}
                file.write(json.dumps(line) + "\n")

        note("interrupted in an earlier turn")
        note.source = Transcript(bytes(path), b"interrupted", denied=b"rejected", started=b"go")
        return note

    def test_the_step_closes_at_the_interrupt(self, project, transcript):
        project.write({"a": "a\n", "b": "b\n"})
        agent = Agent(project)
        agent.prompt()
        agent.begin(command="make", transcript=transcript.source)
        agent.run("echo x > a; mkdir d; touch d/x")
        transcript("interrupted")
        time.sleep(PAUSE)
        project.write({"b": "user\n", "d/mine": "user\n"})
        project.ws.rollback()
        assert (project.read("a"), project.read("b")) == ("a\n", "user\n")
        assert set(project.tree()) == {"a", "b", "d", "d/mine"}

    def test_the_wait_for_permission_is_left_out(self, local, agent, transcript):
        agent.prompt()
        agent.begin(command="make", transcript=transcript.source)
        local.write({"b": "user\n"})
        time.sleep(PAUSE)
        transcript("go")
        local.write({"a": "half\n"})
        transcript("interrupted")
        local.ws.rollback()
        assert (local.read("a"), local.read("b")) == ("a\n", "user\n")

    def test_a_named_file_written_after_the_interrupt_is_uncertain(self, local, agent, transcript):
        agent.prompt()
        agent.begin(command="sed -i s/a/x/ a", transcript=transcript.source)
        transcript("interrupted")
        time.sleep(PAUSE)
        local.write({"a": "user\n"})
        assert "uncertain" in conflicts(local.ws)["a"]

    def test_a_file_that_the_user_deletes_afterwards_is_not_silently_brought_back(
        self, local, agent, transcript
    ):
        agent.prompt()
        agent.begin(command="make", transcript=transcript.source)
        transcript("interrupted")
        time.sleep(PAUSE)
        (local / "b").unlink()
        assert "uncertain" in conflicts(local.ws)["b"]

    def test_a_rejection_in_the_transcript_is_a_denial(self, local, agent, transcript):
        turn = agent.prompt()
        agent.begin(command="rm a", transcript=transcript.source)
        local.write({"a": "user\n"})
        transcript("rejected")
        agent.prompt()
        assert (owned(agent, turn), outside(agent)) == ({}, {"a"})

    def test_a_host_that_reports_the_interrupt_needs_no_transcript(self, local, agent):
        agent.prompt()
        agent.begin(command="make")
        local.write({"a": "half\n"})
        agent.stop(interrupted=True)
        local.ws.rollback()
        assert local.read("a") == "a\n"


class TestUncertainty:
    def test_shell_steps_of_two_sessions_overlap(self, local, agent):
        other = Agent(local, "other")
        turn = agent.prompt()
        other.prompt()
        agent.begin(command="make")
        local.write({"a": "alone\n"})
        other.begin(command="make")
        local.write({"b": "either\n"})
        agent.end()
        other.end()
        assert list(conflicts(local.ws, turn)) == ["b"]

    def test_a_host_knows_of_another_command(self, local, agent):
        agent.prompt()
        agent.begin(command="make")
        local.write({"a": "either\n"})
        agent.end(uncertain=True)
        assert "uncertain" in conflicts(local.ws)["a"]

    def test_an_overlap_with_a_denied_step_is_none(self, local, agent):
        other = Agent(local, "other")
        other.begin(command="make")
        turn = agent.turn("echo x > a")
        other.end(denied=True)
        local.ws.rollback(turn)
        assert (local.read("a"), outside(agent)) == ("a\n", set())

    @pytest.mark.parametrize("pid", [os.getpid(), os.getppid()], ids=["same", "other"])
    def test_parallel_steps_of_one_turn_are_certain(self, local, agent, pid):
        agent.prompt()
        agent.begin("1", command="make", pid=os.getpid())
        agent.begin("2", command="make", pid=pid)
        local.write({"a": "x\n"})
        agent.end("1")
        agent.end("2")
        local.ws.rollback()
        assert local.read("a") == "a\n"

    @pytest.mark.parametrize("afterwards", ["nothing", "prompt", "death"])
    @pytest.mark.parametrize("call", [{"command": "make"}, {"paths": ("a",)}])
    def test_an_end_that_cannot_be_learned(self, local, agent, call, afterwards):
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as host:
            agent.prompt()
            agent.begin(**call, pid=host.pid)
            local.write({"a": "whose\n"})
            if afterwards == "prompt":
                agent.prompt()
            elif afterwards == "death":
                host.communicate()
            assert "uncertain" in conflicts(local.ws)["a"]
            local.ws.rollback(on_conflict="force")
        assert local.read("a") == "a\n"

    def test_what_a_long_step_did_not_name_is_shown_apart(self, local, agent, monkeypatch):
        agent.turn("echo x > a; echo x > $(printf '\\142')")
        assert not local.ws.rollback(dry_run=True).plan.needs_confirmation
        monkeypatch.setattr(select_undo, "_LONG_STEP_SECONDS", 0)
        plan = local.ws.rollback(dry_run=True).plan
        assert {file.path: file.unnamed for file in plan.files} == {"a": False, "b": True}
        assert plan.needs_confirmation and not plan.conflicts


class TestIgnoredFiles:
    @pytest.fixture(autouse=True)
    def ignored(self, local):
        local.write({".gitignore": "*.log\n*.db*\n", "app/server.log": "1\n", "app/x": "x\n"})

    def test_a_servers_log_is_not_the_steps(self, local, agent):
        turn = agent.prompt()
        agent.begin(command="pytest . app")
        local.write({"app/server.log": "1\n2\n", "new.log": "1\n"})
        agent.end()
        assert owned(agent, turn) == {}

    @pytest.mark.parametrize(
        "script",
        ["echo 2 >> app/server.log", "rm $(echo YXBwL3NlcnZlci5sb2c= | base64 -d)", "mv app lib"],
    )
    def test_one_that_the_step_names_or_deletes_is(self, local, agent, script):
        before = local.tree()
        agent.turn(script)
        local.ws.rollback()
        assert local.tree() == before

    def make_database(self, local):
        database = sqlite3.connect(local / "dev.db", isolation_level=None)
        database.executescript("PRAGMA journal_mode=WAL; CREATE TABLE t (x)")
        return closing(database)

    def test_a_server_that_stops_during_the_step_loses_no_row(self, local, agent):
        with self.make_database(local) as database:
            database.execute("INSERT INTO t VALUES (1)")
            agent.prompt()
            agent.begin(command="make")
        agent.end()
        local.ws.rollback()
        with closing(sqlite3.connect(local / "dev.db")) as database:
            assert database.execute("SELECT x FROM t").fetchall() == [(1,)]

    def test_a_database_comes_back_with_its_sidecars(self, local, agent):
        with self.make_database(local):
            for suffix in ("", "-wal"):
                shutil.copy(local / f"dev.db{suffix}", local / f"crashed.db{suffix}")
        before = local.tree()
        agent.prompt()
        agent.begin(command="sqlite3 crashed.db 'DROP TABLE t'")
        with closing(sqlite3.connect(local / "crashed.db")) as database:
            database.execute("DROP TABLE t")
        agent.end()
        local.ws.rollback()
        assert local.tree() == before

    def test_an_open_database_is_a_conflict(self, local, agent):
        with self.make_database(local) as database:
            agent.prompt()
            agent.begin(command="sqlite3 dev.db 'DROP TABLE t'")
            database.executescript("DROP TABLE t; PRAGMA wal_checkpoint")
            agent.end()
            found = conflicts(local.ws)
        assert found["dev.db"] == found["dev.db-wal"] == "a process has this database open"


class TestGit:
    @pytest.fixture(autouse=True)
    def branches(self, agent):
        agent.run(
            r"""git init -qb main; git add -A; git commit -qm start; git checkout -qb other
            echo other > a; mkdir d; echo x > d/x; echo x > "$(printf 'caf\351')"; git rm -q b
            git add -A; git commit -qm other; git checkout -q main"""
        )

    @pytest.mark.parametrize(
        "script",
        [
            "git checkout -q other",
            "git pull -q . other",
            "git commit -qm x --allow-empty; git merge -q --no-edit other",
            "git commit -qm x --allow-empty; git rebase -q other",
            "git commit -qm x --allow-empty; git pull -q --rebase . other",
        ],
    )
    def test_what_git_brings_in_is_kept(self, local, agent, script):
        agent.turn(f"{script}; touch own")
        expected = {path: node for path, node in local.tree().items() if path != "own"}
        plan = local.ws.rollback(files_only=True).plan
        assert local.tree() == expected
        assert {"a", "b", "d/x"} <= {n.path for n in plan.kept if n.reason == "brought in by git"}

    def test_a_merge_that_the_turn_took_back_stays_out(self, local, agent):
        before = local.tree()
        agent.turn("git merge -q other", "git reset -q --hard HEAD~; touch own")
        local.ws.rollback()
        assert local.tree() == before

    def test_a_file_that_both_git_and_the_step_changed_is_a_conflict(self, local, agent):
        agent.turn("git pull -q . other; echo own >> a")
        assert list(conflicts(local.ws, files_only=True)) == ["a"]

    @pytest.mark.parametrize("script", ["git checkout -q .", "git reset -q --hard", "git stash -q"])
    def test_uncommitted_work_that_git_threw_away_comes_back(self, local, agent, script):
        local.write({"a": "uncommitted\n"})
        agent.turn(script)
        local.ws.rollback()
        assert local.read("a") == "uncommitted\n"

    def test_uncommitted_work_that_a_forced_checkout_threw_away_is_offered(self, local, agent):
        local.write({"a": "uncommitted\n"})
        agent.turn("git checkout -qf other")
        assert list(conflicts(local.ws, files_only=True)) == ["a"]
        local.ws.rollback(on_conflict="force", files_only=True)
        assert local.read("a") == "uncommitted\n"

    def test_each_step_records_the_branch_and_commit(self, local, agent):
        agent.turn("true", "git checkout -q other")
        steps = [(step.branch, step.commit) for step in local.ws.log(steps=True)[0].steps]
        assert steps == [(b, local.git("rev-parse", b).strip()) for b in ("main", "other")]

    def test_being_on_another_branch_is_a_conflict(self, local, agent):
        agent.turn({"new": "x\n"})
        local.git("checkout", "-q", "other")
        assert conflicts(local.ws) == {"new": "made on main, but git is now on other"}
        local.git("checkout", "-q", "main")
        local.ws.rollback()
        assert not (local / "new").exists()

    @pytest.mark.parametrize("operation", ["merge", "rebase"])
    def test_an_unfinished_operation_is_a_conflict(self, local, agent, operation):
        agent.turn({"new": "x\n"})
        agent.run(f"echo mine > a; git commit -qam mine; ! git {operation} -q other")
        assert conflicts(local.ws) == {"new": f"git is in the middle of a {operation}"}

    def test_a_worktree_has_its_own_head(self, local, tmp_path):
        local.git("worktree", "add", "-qb", "side", str(tmp_path / "side"))
        with type(local)(tmp_path / "side") as side:
            Agent(side).turn("git merge -q other; touch own")
            side.ws.rollback(files_only=True)
            assert (side.read("a"), (side / "own").exists()) == ("other\n", False)
            assert (
                side.ws.log(steps=True)[-1].steps[0].commit == local.git("rev-parse", "other")[:-1]
            )
