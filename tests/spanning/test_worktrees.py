"""Turns that work in worktrees, in other projects, or from the home folder."""

import json
import shutil
import threading
from functools import partial

import pytest
from support import LOST, Agent, Project, loses_a_file

import backtrail
from backtrail.hosts import tools
from backtrail.operations import RewinderOperations
from backtrail.rewind.model import Follow, Rollback


def repository(project):
    project.write({"a.txt": "one\n", "gen.sh": "echo made > made.txt\n", ".gitignore": "data/\n"})
    project.git("init", "-qb", "main")
    project.git("add", ".")
    project.git("commit", "-qm", "first")
    return project


UNNAMED = 'python3 -c \'import os; os.system("sh gen" + ".sh")\''
"""Writes `made.txt`, which nothing in the line names."""


def step(agent, script, cwd, **call):
    agent.begin(command=script, cwd=str(cwd), **call)
    agent.run(f"cd '{cwd}'\n{script}")
    agent.end(status=0)


def turn(agent, *steps):
    id = agent.prompt()
    for script, cwd in steps:
        step(agent, script, cwd)
    agent.stop()
    return id


def own_files(project):
    """By entry, without what the entry did in other workspaces."""
    return [
        [file["path"] for file in entry["files"] if not file["path"].startswith("/")]
        for entry in project.json("log")
        if not entry["workspace"]
    ]


@pytest.fixture
def main(project):
    return repository(project)


@pytest.fixture
def make_worktree(main):
    def make(path=".worktrees/x"):
        main.git("worktree", "add", "-q", path)
        return Project((main / path).resolve())

    return make


@pytest.fixture
def worktree(make_worktree):
    with make_worktree() as worktree:
        yield worktree


@pytest.fixture
def other(main, tmp_path):
    with Project(tmp_path / "other") as other:
        yield repository(other)


class TestWorktreeInside:
    @pytest.mark.parametrize("ignored", [False, True])
    @pytest.mark.parametrize("command", ["echo two > a.txt", "git clean -qfd; echo two > a.txt"])
    def test_a_second_agents_file_is_kept(self, main, worktree, ignored, command):
        main.write({".git/info/exclude": ".worktrees/\n" if ignored else ""})
        first, second = Agent(main, "first"), Agent(worktree, "second")
        first.prompt()
        first.begin(command=command)
        second.turn({"theirs.txt": "theirs\n", "a.txt": "also theirs\n"}, "git commit -qam theirs")
        first.run(command)
        first.end()
        first.stop()
        assert own_files(main) == [["a.txt"]] and main.json("log")[0]["git"] == []
        main.cli("rollback", "--yes")
        assert main.read("a.txt") == "one\n"
        assert worktree.git("log", "-1", "--format=%s") == "theirs\n"
        assert worktree.read("theirs.txt") and worktree.read("a.txt") == "also theirs\n"

    @pytest.mark.parametrize("path", [".claude/worktrees/x", "../beside"])
    def test_one_that_a_turn_adds_is_not_its_change(self, main, path):
        Agent(main).turn(f"git worktree add -q --detach {path}; echo two > a.txt")
        assert [file["path"] for file in main.json("log")[0]["files"]] == ["a.txt"]
        assert f"git worktree remove {(main / path).resolve()}" in main.cli("rollback", "--yes").out
        assert main.read(f"{path}/a.txt") == "one\n"

    def test_a_turn_that_only_adds_one_is_not_stepped_over(self, main):
        agent = Agent(main)
        agent.turn("echo good > a.txt")
        agent.turn("git worktree add -q --detach ../beside")
        assert main.json("log")[0]["git"] == ["worktree beside added"]
        assert "worktree stays" in main.cli("rollback", "--yes").out
        assert main.read("a.txt") == "good\n"
        main.cli("rollback", "--yes")
        assert main.read("a.txt") == "one\n"

    @pytest.mark.parametrize(
        ("path", "command"),
        [
            (".worktrees/x", "rm -rf .worktrees"),
            ("worktrees/x", "git worktree remove --force worktrees/x"),
            (".worktrees/x", "git clean -qffdx"),
            ("../beside", "git worktree remove --force ../beside"),
        ],
    )
    def test_deleting_it_is_undone(self, main, make_worktree, path, command):
        worktree = make_worktree(path)
        worktree.write({"a.txt": "uncommitted\n", "data/rows": "ignored\n"})
        before, status = worktree.tree(), worktree.git("--no-optional-locks", "status", "-s")
        Agent(main).turn(command)
        assert not worktree.root.exists()
        main.cli("rollback", "--yes")
        assert (worktree.tree(), worktree.git("--no-optional-locks", "status", "-s")) == (
            before,
            status,
        )
        main.cli("redo", "--yes")
        assert not worktree.root.exists()

    def test_it_has_its_history_after_that(self, main, worktree):
        worktree.turn("touch early.txt")
        Agent(main).turn("rm -rf .worktrees")
        main.cli("rollback", "--yes")
        worktree.cli("rollback", 1, "--yes")
        assert not (worktree / "early.txt").exists()

    @pytest.mark.parametrize("path", [".worktrees/x", "../beside"])
    def test_moving_it_loses_nothing(self, main, make_worktree, path):
        worktree = make_worktree(path)
        worktree.write({"a.txt": "uncommitted\n"})
        Agent(main).turn(f"git worktree move {path} {path}2")
        main.cli("rollback", "--yes")
        assert worktree.git("status", "-s") == " M a.txt\n"
        assert f"{worktree.root} " in main.git("worktree", "list")
        assert not (main / f"{path}2").exists()
        main.cli("redo", "--yes")
        assert main.git("-C", f"{path}2", "status", "-s") == " M a.txt\n"
        assert not worktree.root.exists()

    def test_a_restore_passes_it_by(self, main, make_worktree):
        main.cli("save")
        worktree = make_worktree()
        assert main.json("restore", 1, "--yes")["uncovered"] == []
        assert worktree.read("a.txt") == "one\n"
        assert "a workspace of its own" in main.cli("coverage").out

    def test_an_edit_there_is_recorded_there(self, main, worktree):
        Agent(main).turn({".worktrees/x/a.txt": "two\n"}, "rm .worktrees/x/gen.sh")
        assert (own_files(main), own_files(worktree)) == ([[]], [["a.txt", "gen.sh"]])
        main.cli("rollback", "--yes")
        assert worktree.git("status", "-s") == ""

    def test_recover_has_its_work_after_the_agent_removed_it(self, main, worktree):
        worktree.write({"a.txt": "uncommitted\n", "new.txt": "untracked\n"})
        Agent(main).turn("git worktree remove --force .worktrees/x")
        main.cli("recover", worktree.root, "--yes")
        assert worktree.git("status", "-s") == " M a.txt\n?? new.txt\n"
        assert (worktree.read("a.txt"), worktree.read("new.txt")) == (
            "uncommitted\n",
            "untracked\n",
        )

    def test_a_deletion_that_nothing_names_is_reported(self, main, worktree):
        Agent(main).turn('python3 -c \'import shutil; shutil.rmtree(".work" + "trees")\'')
        [lost] = main.json("rollback", "--yes", code=3)["lost"]
        assert lost["path"] == ".worktrees/x" and "recover" in lost["reason"]

    def test_log_all_lists_every_worktree(self, main, worktree, make_worktree):
        gone = make_worktree("../gone")
        for project in (main, worktree, gone):
            project.turn("touch new")
        shutil.rmtree(gone.root)
        assert len(worktree.json("log")) == 1
        roots = [entry["workspace"] for entry in worktree.json("log", "--all")]
        assert roots == [str(gone.root), None, str(main.root)]
        assert f"in {gone.root}" in main.cli("log", "--all").out


class TestSessionThatMoves:
    @pytest.mark.parametrize("asked_in", ["main", "worktree"])
    def test_its_latest_turn_is_undone_from_either_folder(self, main, worktree, asked_in):
        agent, asked = Agent(main), {"main": main, "worktree": worktree}[asked_in]
        agent.turn("echo good > a.txt")
        turn(agent, (UNNAMED, worktree.root))
        assert (own_files(main), own_files(worktree)) == ([[], ["a.txt"]], [["made.txt"]])
        asked.cli("rollback", "--yes")
        assert not (worktree / "made.txt").exists() and main.read("a.txt") == "good\n"
        assert main.json("log")[1]["undone"]
        main.cli("redo", "--yes")
        assert worktree.read("made.txt") == "made\n"

    def test_a_rollback_in_the_worktree_does_not_step_over_a_later_turn(self, main, worktree):
        agent = Agent(main)
        turn(agent, (UNNAMED, worktree.root))
        agent.turn("echo later > a.txt")
        assert f"in {main.root}" in worktree.cli("rollback", "--yes").out
        assert main.read("a.txt") == "one\n" and (worktree / "made.txt").exists()
        worktree.cli("redo", "--yes")
        worktree.cli("rollback", 1, "--yes")
        assert main.read("a.txt") == "one\n" and not (worktree / "made.txt").exists()

    @pytest.mark.parametrize("from_main", [False, True])
    def test_its_commit_in_the_worktree_is_taken_back_once(self, main, worktree, from_main):
        agent, tip = Agent(main), worktree.git("rev-parse", "HEAD")
        line = f"cd {worktree.root}; echo two > a.txt; git commit -qam two"
        turn(agent, (line, main.root if from_main else worktree.root))
        assert "+++ b/.worktrees/x/a.txt\n@@ -1 +1 @@\n-one\n+two" in main.cli("diff").out
        assert len(main.json("log")[0]["git"]) == len(worktree.json("log")[0]["git"]) > 0
        assert main.json("rollback", "--yes")["git"]
        assert (worktree.git("rev-parse", "HEAD"), worktree.git("status", "-s")) == (tip, "")
        main.cli("redo", "--yes")
        assert worktree.git("log", "-1", "--format=%s") == "two\n"

    def test_it_owns_nothing_in_the_folder_that_it_has_left(self, main, worktree):
        agent = Agent(main)
        agent.prompt()
        agent.begin(command=UNNAMED, cwd=str(worktree.root))
        main.write({"mine.txt": "the user's\n"})
        worktree.write({"made.txt": "made\n"})
        agent.end()
        agent.stop()
        main.cli("rollback", "--yes")
        assert main.read("mine.txt") and not (worktree / "made.txt").exists()

    def test_memory_has_the_step_once_without_the_worktrees_secrets(self, main, worktree):
        worktree.write({".env": "TOKEN=plainsecretword\n"})
        agent = Agent(main)
        agent.prompt()
        agent.begin(command="python3 zebra.py", cwd=str(worktree.root))
        worktree.write({"made.txt": "made\n"})
        agent.end(status=0, output="it is plainsecretword")
        [found] = main.json("recall", "zebra")
        assert "made.txt" in str(found) and "plainsecretword" not in str(found)

    def test_the_agent_hears_of_a_rollback_by_its_own_turns_number(self, main, worktree):
        agent = Agent(main)
        agent.turn("echo good > a.txt")
        id = turn(agent, (UNNAMED, worktree.root))
        main.cli("rollback", "--yes")
        notice = main.ws.memory.messages(agent.session)
        assert "made.txt" in notice and f"(turn {id})" in notice and "(turn 1)" not in notice

    def test_a_turn_in_a_removed_worktree_is_not_stepped_over(self, main, worktree):
        agent = Agent(main)
        agent.turn("echo good > a.txt")
        turn(agent, (UNNAMED, worktree.root))
        shutil.rmtree(worktree.root)
        assert "is gone" in main.cli("rollback", "--yes").out
        assert main.read("a.txt") == "good\n"
        main.cli("rollback", "--yes")
        assert main.read("a.txt") == "one\n"


class TestTurnInTwoProjects:
    @pytest.fixture
    def both(self, main, other):
        agent = Agent(main)
        agent.turn(
            f"echo two > a.txt; cd ../other && {UNNAMED}",
            {"../other/a.txt": "edited\n"},
            "echo more >> ../other/a.txt",
        )
        return agent

    def test_each_change_is_recorded_once_and_goes_back_together(self, main, other, both):
        assert (own_files(main), own_files(other)) == ([["a.txt"]], [["a.txt", "made.txt"]])
        listed = [file["path"] for file in main.json("log")[0]["files"]]
        assert listed == ["a.txt", str(other / "a.txt"), str(other / "made.txt")]
        assert not other.json("log")[0]["running"]
        changed = [file["path"] for file in other.json("rollback", "--yes")["changed"]]
        assert sorted(changed) == [str(main / "a.txt"), "a.txt", "made.txt"]
        assert main.git("status", "--short") == other.git("status", "--short") == ""
        main.ws.redo()
        assert (main.read("a.txt"), other.read("a.txt")) == ("two\n", "edited\nmore\n")

    def test_the_other_shows_its_lines_but_not_its_secrets(self, main, other):
        other.write({".env": "TOKEN=plainsecretword\n"})
        Agent(main).turn(
            "cd ../other && sh gen.sh; rm made.txt; cat .env >> a.txt; echo MORE=hidden >> .env"
        )
        planned = main.ws.rollback(dry_run=True).plan.files
        assert [file.private for file in planned] == [True, False]
        patches = b"".join(patch.hunks for patch in main.ws.history.patches(planned)).decode()
        for text in (patches, main.cli("diff").out):
            assert "TOKEN=" in text and "plainsecretword" not in text and "hidden" not in text

    def test_a_file_that_the_other_has_just_ignored_is_hidden(self, main, other, both):
        assert "+made" in main.cli("diff").out
        other.write({".gitignore": "made.txt\n"})
        assert "+made" not in main.cli("diff").out

    def test_a_conflict_in_one_stops_both(self, main, other, both):
        other.write({"a.txt": "the user's\n"})
        with pytest.raises(backtrail.ConflictError):
            main.ws.rollback()
        assert main.read("a.txt") == "two\n" and (other / "made.txt").exists()
        result = main.ws.rollback(on_conflict="skip")
        assert [item.path for item in result.skipped] == [str(other / "a.txt")]
        assert result.exit_code == 3 and main.read("a.txt") == "one\n"
        main.ws.rollback(1, on_conflict="force")
        assert other.read("a.txt") == "one\n"

    def test_what_changed_since_the_preview_is_not_forced(self, main, other, both):
        plan = main.ws.rollback(dry_run=True).plan
        other.write({"made.txt": "the user's\n"})
        assert main.ws.rewinder.apply(plan).aborted and main.read("a.txt") == "two\n"
        assert main.ws.rewinder.apply(plan, "force").exit_code == 3
        assert (other.read("made.txt"), other.read("a.txt")) == ("the user's\n", "one\n")

    def test_paths_choose_among_the_workspaces(self, main, other, both):
        main.cli("rollback", "--yes", "--", "../other/made.txt")
        assert not (other / "made.txt").exists()
        assert (main.read("a.txt"), other.read("a.txt")) == ("two\n", "edited\nmore\n")

    def test_a_conversation_rewind_takes_all_of_it(self, main, other, both):
        main.ws.rewinder.apply(Follow(leave=(1,), session="agent"))
        assert main.git("status", "--short") == other.git("status", "--short") == ""
        main.ws.rewinder.apply(Follow(enter=(1,), session="agent"))
        assert (main.read("a.txt"), other.read("made.txt")) == ("two\n", "made\n")

    def test_the_models_tools_take_all_of_it(self, main, other, both):
        preview = tools.run(main.ws, "rollback_preview", {}, "agent").text
        assert str(other / "made.txt") in preview
        plan = preview.rpartition('plan="')[2].removesuffix('").')
        apply = partial(tools.run, main.ws, "rollback_apply", {"plan": plan}, "agent")
        assert "`backtrail rollback 1`" in apply().text and main.read("a.txt") == "two\n"
        assert not apply(is_approved=True).is_error
        assert main.git("status", "--short") == other.git("status", "--short") == ""

    def test_after_clear_the_models_tools_point_to_it(self, main, other):
        Agent(main).turn(f"cd ../other && {UNNAMED}")
        Agent(main, "cleared").turn()
        assert "turn 1, of another" in tools.run(main.ws, "rollback_preview", {}, "cleared").text

    def test_what_cannot_be_saved_there_is_a_hazard(self, main, other):
        line = loses_a_file(other)
        [hazard] = Agent(main).begin(command=f"cd ../other && make && {line}").hazards
        assert hazard.path == str(other / LOST)

    def test_a_rollback_that_stopped_halfway_is_finished_by_the_next(self, main, other, both):
        first, _ = main.ws.rewinder.divide(Rollback()).shares
        RewinderOperations(main.ws.door.call).apply(first.request)
        assert (main.read("a.txt"), other.read("a.txt")) == ("one\n", "edited\nmore\n")
        main.cli("rollback", "--yes")
        assert main.git("status", "--short") == other.git("status", "--short") == ""

    def test_the_other_workspace_can_be_removed(self, main, other, both):
        other.cli("clear", "--yes")
        main.cli("gc")
        main.cli("rollback", "--yes")
        assert (main.read("a.txt"), other.read("a.txt")) == ("one\n", "edited\nmore\n")

    def test_backtrail_run_follows_a_cd(self, main, other):
        main.turn(f"cd ../other && {UNNAMED}")
        main.turn("touch later")
        other.cli("rollback", "--yes")
        assert not (other / "made.txt").exists() and (main / "later").exists()

    def test_only_reading_there_makes_no_workspace(self, main, other):
        agent = Agent(main)
        agent.turn("cd ../other && git log -1 && sed -n 1p a.txt && cp a.txt ../project/b.txt")
        turn(agent, ("ls; git status; git branch; grep -r one .", other.root))
        assert [info["path"] for info in main.json("workspace list")] == [str(main.root)]

    def test_a_move_between_them_goes_back(self, main, other):
        other.cli("save")
        Agent(main).turn("mv a.txt ../other/moved.txt")
        other.cli("rollback", "--yes")
        assert main.git("status", "--short") == other.git("status", "--short") == ""

    def test_a_paused_project_records_nothing(self, main, other):
        other.cli("workspace", "pause")
        Agent(main).turn(f"cd ../other && {UNNAMED}")
        assert other.json("log") == []


def test_two_services_that_call_each_other_do_not_deadlock(served, tmp_path):
    pair = [repository(served), repository(Project(tmp_path / "other"))]
    answers = []

    def work(here, there):
        for number in range(6):
            for event in ("PreToolUse", "PostToolUse"):
                hook = {"session_id": here.root.name, "cwd": str(here.root), "tool_name": "Bash"}
                hook |= {"hook_event_name": event, "tool_use_id": str(number)}
                hook["tool_input"] = {"command": f"cd {there.root} && make"}
                answers.append(here.cli("hook", "claude", input=json.dumps(hook).encode()).out)

    threads = [threading.Thread(target=work, args=order) for order in (pair, pair[::-1])]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert answers == [""] * 24
    assert all([len(e["steps"]) for e in p.json("log", "--steps")] == [6, 6] for p in pair)


class TestFromTheHomeFolder:
    @pytest.fixture
    def home(self, project, scratch_home):
        with Project(scratch_home) as home:
            home.write({"private/diary": "never read\n", "notes.txt": "mine\n"})
            yield home

    @pytest.mark.parametrize("is_repository", [True, False])
    @pytest.mark.parametrize("asked_at_home", [True, False])
    def test_the_project_and_named_paths_come_back(self, home, is_repository, asked_at_home):
        code = repository(Project(home / "code/app"))
        if not is_repository:
            shutil.rmtree(code / ".git")
        before = home.tree()
        steps = ["rm notes.txt", f"cd code/app && {UNNAMED}"]
        turn(Agent(home), *((script, home.root) for script in steps))
        asked = home if asked_at_home else code
        assert "made.txt" in asked.cli("log").out
        asked.cli("rollback", "--yes")
        assert home.tree() == before

    def test_a_project_that_the_turn_made_goes_and_comes_again(self, home):
        agent, app = Agent(home), home / "app"
        made = "mkdir app; echo one > app/a.txt; echo 'echo made > made.txt' > app/gen.sh"
        turn(agent, (made, home.root), (f"{UNNAMED}; echo two > a.txt", app))
        after = home.tree()
        home.cli("rollback", "--yes")
        assert list(app.iterdir()) == []
        home.cli("redo", "--yes")
        assert home.tree() == after

    def test_it_is_never_scanned(self, home):
        turn(Agent(home), ('python3 -c \'import os; os.remove("notes" + ".txt")\'', home.root))
        assert own_files(home) == [[]]
        assert "no snapshots" in home.cli("save", code=None).err


class TestNestedFolders:
    def test_a_nested_repository_finds_its_parents_turn(self, project):
        inner = repository(Project(project / "inner"))
        project.turn("echo two > inner/a.txt")
        assert [entry["workspace"] for entry in inner.json("log")] == [str(project.root)]
        assert "+++ b/a.txt\n@@ -1 +1 @@\n-one\n+two" in inner.cli("diff").out
        inner.cli("rollback", "--yes")
        assert inner.read("a.txt") == "one\n"
        inner.cli("redo", "--yes")
        assert inner.read("a.txt") == "two\n"
        inner.cli("rollback", 1, "--yes")
        assert inner.read("a.txt") == "one\n"

    def test_its_own_older_turn_is_not_undone_instead(self, project):
        inner = repository(Project(project / "inner"))
        inner.turn("touch good")
        project.turn("echo two > inner/a.txt")
        inner.cli("rollback", "--yes")
        assert inner.read("a.txt") == "one\n" and (inner / "good").exists()

    @pytest.mark.parametrize("asked_in", ["", "sub"])
    def test_a_plain_folder_and_the_one_above_go_back_in_order(self, project, asked_in):
        project.write({"sub/a": "0\n", "top": "0\n"})
        sub, asked, states = Project(project / "sub"), Project(project / asked_in), []
        lines = ["echo 1 >> a", "echo 2 | tee -a sub/a top", "echo 3 >> a", "echo 4 >> top"]
        for number, (folder, line) in enumerate(zip([sub, project] * 2, lines, strict=True), 1):
            states.append(project.tree())
            folder.turn(line)
            assert f"\n+{number}\n" in asked.cli("diff").out
        assert [entry["kind"] for entry in asked.json("log")] == ["turn"] * 4
        for state in reversed(states):
            asked.cli("rollback", "--yes")
            assert project.tree() == state
        asked.cli("redo", "--yes")
        assert project.tree() == states[1]

    def test_a_first_run_in_a_subfolder_records_the_whole_project(self, project):
        project.write({"pyproject.toml": "", "src/a.py": ""})
        Project(project / "src").turn("touch b.py")
        project.turn("touch c.py")
        assert own_files(project) == [["c.py"], ["src/b.py"]]


@pytest.mark.parametrize("place", [".worktrees/x", "../beside"])
def test_part_of_a_turn_that_spans_worktrees_is_kept(main, make_worktree, place):
    with make_worktree(place) as worktree:
        main.write({"long": "\n".join(map(str, range(30)))})
        worktree.write({"long": main.read("long")})
        start = main.tree(), worktree.tree()
        edit = "sed -i '1s/.*/good/;30s/.*/bad/' long; echo two > a.txt"
        turn(Agent(main), (edit, main.root), (edit, worktree.root))

        main.ws.rollback(choose=lambda hunk: b"+bad" in hunk.patch.hunks)
        for project in (main, worktree):
            assert project.read("long").split()[::29] == ["good", "29"]
        main.ws.rollback(exclude=[worktree / "a.txt"])
        assert (main.read("a.txt"), worktree.read("a.txt")) == ("one\n", "two\n")
        main.ws.rollback()
        assert (main.tree(), worktree.tree()) == start
