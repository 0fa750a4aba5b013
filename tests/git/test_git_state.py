"""A rollback takes back what a turn did to git, and nothing of anyone else's."""

import os
import subprocess
import time

import pytest
from git_support import ask, assert_sound, everything, git_state
from store_support import configure, is_stored, let_days_pass, sql, wait_for
from support import Agent, numbered

import backtrail
from backtrail.git import apply
from backtrail.rewind.model import Follow, Rollback
from backtrail.service.environment import find_places

HISTORY = """git init -qb main; seq 12 > a; echo b > b; git add -A; git commit -qm one
git checkout -qb f; echo f > b; echo f > f; git add -A; git commit -qm f; git checkout -q main
echo two > b; git commit -qam two; echo c > c; git add c; git commit -qm three; git tag -am v v1
echo old > c; git stash -q; echo newer > c; git stash -q"""
AT_WORK = "echo staged >> a; git add a; echo unstaged >> a; echo new > n; git add -N n"
PRUNE = "git reflog expire --expire=now --all; git gc -q --prune=now"
TURNS = {
    "stage": "echo bad >> a; git add -A",
    "commit": "echo bad >> a; git commit -qam bad",
    "amend": "git commit -q --amend -m other",
    "reset": "git reset -q --hard HEAD~2",
    "reset and prune": f"git tag -d v1; git stash clear; git reset -q --hard HEAD~2; {PRUNE}",
    "delete a branch": "git branch -qD f",
    "delete a branch and prune": f"git branch -qD f; {PRUNE}",
    "rename a branch": "git branch -m main main/new",
    "tags": "git tag -d v1; git tag v2",
    "drop a stash": "git stash drop -q stash@{1}",
    "stash": "git rm -q --cached n; git stash -qu",
    "switch": "git checkout -qf f",
    "new branch": "git checkout -qb new; git commit -qam new",
    "orphan": "git checkout -q --orphan empty; git rm -rqf .",
    "detach": "git checkout -qf HEAD~1",
    "rebase": "git reset -q --hard; ! git rebase f",
    "merge": "git reset -q --hard; ! git merge f",
    "cherry-pick": "git reset -q --hard; ! git cherry-pick f",
    "config and hooks": "git remote add o x; git config --unset core.filemode; : > .git/hooks/x",
    "delete the index": "rm .git/index",
    "delete .git": "rm -rf .git",
    "rename .git": "mv .git old",
    "rename .git and start again": "mv .git old; git init -qb other; git add -A",
    "delete the objects": "rm -rf .git/objects",
    "start again on another inode": (
        "mkdir new; rm -rf .git; mv new .git; git init -qb other; git add -A; git commit -qm again"
    ),
    "start again": "rm -rf .git; git init -qb other; git add -A; git commit -qm again",
}


@pytest.fixture
def agent(local):
    agent = Agent(local)
    agent.run(HISTORY)
    return agent


@pytest.fixture
def remote(agent, tmp_path):
    agent.run(f"git init -qb main --bare {tmp_path}/r; git remote add origin {tmp_path}/r")
    agent.run("git push -qu origin main")
    return tmp_path / "r"


def test_an_only_stash_comes_back_after_its_reflog_expired(local, agent):
    agent.run("git stash drop -q")
    check_there_and_back(local, PRUNE)


@pytest.mark.parametrize("place", ["old", "../old"])
@pytest.mark.parametrize("pointer", ["echo 'gitdir: {}' > .git", "ln -s {} .git"])
@pytest.mark.parametrize("joint", ["; ", "; sleep 0.2\n"], ids=["one step", "two steps"])
@pytest.mark.parametrize("on_conflict", ["abort", "skip", "force"])
def test_a_moved_repository_that_is_in_use_survives(
    local, agent, place, pointer, joint, on_conflict
):
    agent.turn(*f"mv .git {place}{joint}{pointer.format(place)}".split("\n"))
    local.ws.rewinder.apply(Rollback(), on_conflict)
    assert subjects(local) == ["three", "two", "one"]


@pytest.mark.parametrize("pointer", ["echo 'gitdir: new' > .git", "ln -s new .git"])
@pytest.mark.parametrize("on_conflict", ["abort", "force"])
def test_so_does_a_copy_that_is_in_use(local, agent, pointer, on_conflict):
    agent.turn(f"cp -r .git new; rm -rf .git; {pointer}")
    local.ws.rewinder.apply(Rollback(), on_conflict)
    assert subjects(local) == ["three", "two", "one"]


@pytest.mark.parametrize("place", ["old", "../old"])
@pytest.mark.parametrize("pointer", ["echo 'gitdir: {}' > .git", "ln -s {} .git"])
@pytest.mark.parametrize("on_conflict", ["abort", "force"])
def test_and_one_that_the_user_took_into_use(local, agent, place, pointer, on_conflict):
    agent.turn(f"mv .git {place}; echo bad > b")
    subprocess.run(["sh", "-c", pointer.format(place)], cwd=local.root, check=True)
    local.git("commit", "-q", "--allow-empty", "-m", "mine")
    local.ws.rewinder.apply(Rollback(), on_conflict)
    assert subjects(local) == ["mine", "three", "two", "one"]
    assert local.read("b") == "two\n"
    assert_sound(local.root)


def test_a_move_that_no_command_names_is_said_to_stay(local, agent):
    moved = local.root.with_name("moved")
    agent.turn(f"eval $(echo {moved.as_posix()} | sed 's/^/git init -q --separate-git-dir /')")
    plan = local.ws.rewinder.apply(Rollback()).plan
    assert plan.git_kept == [f"the repository stays where it was moved to: {moved}"]
    assert subjects(local) == ["three", "two", "one"]


def test_an_overwritten_config_comes_back(local, agent):
    check_there_and_back(local, "echo garbage > .git/config")


def test_a_change_that_git_did_not_make_is_no_success(local, agent, monkeypatch):
    agent.turn("git stash clear")
    monkeypatch.setattr(apply.UpdateWriter, "_write_stash", lambda _: None)
    result = local.ws.rollback()
    assert result.exit_code and [failure.path for failure in result.failed] == [".git"]
    monkeypatch.undo()
    assert local.ws.rollback(1).exit_code == 0
    assert len(local.git("stash", "list").splitlines()) == 2


def subjects(project, ref="HEAD"):
    return project.git("log", "--format=%s", ref, "--").split()


def check_there_and_back(project, *steps, nested=()):
    before = everything(project.root, *nested)
    Agent(project).turn(*steps)
    after = everything(project.root, *nested)
    result = project.ws.rollback()
    assert (result.exit_code, result.plan.git_kept) == (0, []), (
        result.plan.lost,
        result.skipped,
        result.failed,
    )
    assert everything(project.root, *nested) == before
    assert_sound(project.root)
    return after


@pytest.mark.parametrize("script", TURNS.values(), ids=TURNS)
def test_a_turn_goes_back_and_comes_again(local, agent, script):
    agent.run(AT_WORK)
    after = check_there_and_back(local, script)
    if "objects" not in script:
        assert local.ws.redo().exit_code == 0
        assert everything(local.root) == after


@pytest.mark.parametrize("name", ["commit", "reset and prune", "delete .git", "rename .git"])
def test_through_the_command_line(project, name):
    Agent(project).run(f"{HISTORY}; git config user.name T; git config user.email t@x; {AT_WORK}")
    before = everything(project.root)
    project.turn(TURNS[name])
    assert "git: " in project.cli("log").out
    assert "In git:" in project.cli("rollback", "--yes").out
    assert everything(project.root) == before


@pytest.mark.parametrize("name", ["reset and prune", "delete a branch and prune", "delete .git"])
def test_what_is_over_the_budget_is_held_and_rescued(project, name):
    project.cli("config", "data_budget_mb", "0")
    Agent(project).run(f"{HISTORY}; git gc -q; {AT_WORK}")
    check_there_and_back(project, TURNS[name])


def test_a_harmless_gc_over_the_budget_copies_nothing(local, agent):
    local.cli("config", "data_budget_mb", "0")
    agent.turn("git gc -q")
    assert sql("SELECT count(*) FROM git_files WHERE size AND node NOT NULL") == [(0,)]


def test_objects_that_a_later_step_prunes_are_rescued(local, agent):
    local.cli("config", "data_budget_mb", "0")
    check_there_and_back(local, "git branch -qD f", PRUNE)


def test_what_could_not_be_saved_is_lost(local, agent):
    local.cli("config", "data_budget_mb", "0")
    agent.turn("git branch -qD f")
    agent.run(PRUNE)
    assert "f cannot come back" in local.cli("rollback", "--yes", code=3).out


def test_copies_outlive_a_collection_and_go_with_their_entries(local, agent):
    before = everything(local.root)
    agent.turn(TURNS["delete a branch and prune"])
    local.cli("gc")
    local.ws.rollback()
    assert everything(local.root) == before
    agent.recorder.end_session("agent")
    configure(keep_sessions=0)
    let_days_pass(100)
    local.cli("gc")
    assert sql("SELECT count(*) FROM git_files WHERE until < 1e18") == [(0,)]


def test_several_turns_across_a_deleted_repository(local, agent):
    before = everything(local.root)
    first = agent.turn(TURNS["commit"])
    agent.turn("rm -rf .git")
    agent.turn("git init -q; git add -A")
    assert local.ws.rollback(first).exit_code == 0
    assert everything(local.root) == before


@pytest.mark.parametrize("script", ["git clone -q . lib", "mkdir lib; git -C lib init -q"])
def test_a_repository_that_the_turn_made_is_removed(local, agent, script):
    after = check_there_and_back(local, script, nested=["lib"])
    local.ws.redo()
    assert everything(local.root, "lib") == after


@pytest.mark.parametrize("script", ["rm -rf lib", "mv lib moved", "cd lib; git reset --hard HEAD~"])
@pytest.mark.parametrize("add", ["git clone -q", "git -c protocol.file.allow=always submodule add"])
def test_nested_repositories_and_submodules(local, agent, add, script):
    agent.run(f"{add} $PWD lib; git -C lib commit -qm own --allow-empty; echo x >> lib/a")
    after = check_there_and_back(local, script, nested=["lib", "moved"])
    local.ws.redo()
    assert everything(local.root, "lib", "moved") == after


@pytest.mark.parametrize(("start", "finish"), [("rebase f", "rebase"), ("merge f", "merge")])
def test_the_users_unfinished_operation_comes_back(local, agent, start, finish):
    agent.run(f"! git {start}")
    check_there_and_back(local, f"git {finish} --abort")
    agent.run(f"echo both > b; git add b; GIT_EDITOR=true git {finish} --continue")
    assert "f" in subjects(local)


def test_a_sparse_checkout_stays_sparse(local, agent):
    agent.run("mkdir in out; touch in/x out/x; git add -A; git commit -qm folders")
    agent.run("echo 1 > out/x; touch out/y; git add -A; git commit -qm more")
    agent.run("git sparse-checkout set --sparse-index in")
    check_there_and_back(local, "git reset -q --hard HEAD~")


def test_the_words_are_gits(local, agent):
    agent.turn("git commit -qm x --allow-empty", "git commit -qm y --allow-empty; git stash drop")
    assert local.ws.log()[0].git == [
        "main: 1 commit added",
        "main: 1 commit added",
        "stash dropped",
    ]
    assert local.ws.rollback().git == ["main: 2 commits taken back", "stash restored"]


def test_a_bare_rollback_takes_the_turn_that_changed_only_git(local, agent):
    agent.turn({"good": "good\n"})
    agent.turn("git tag -d v1")
    agent.turn("git status; git gc -q")
    local.ws.rollback()
    assert local.git("tag") == "v1\n" and (local / "good").exists()


def test_files_only_leaves_git_alone(local, agent):
    agent.turn(TURNS["commit"])
    assert "1 commit added" in local.cli("rollback", "--yes", "--files-only").out
    assert (subjects(local)[0], local.git("status", "--short")) == ("bad", " M a\n")


def test_a_rollback_of_some_paths_unstages_only_those(local, agent):
    agent.turn("echo x >> a; echo x >> b; git add -A; git branch new")
    local.ws.rollback(paths=["a"])
    assert local.git("status", "--short") == "M  b\n" and "new" in local.git("branch")


def test_a_restore_goes_back_to_a_step_and_into_an_undone_turn(local, agent):
    turn = agent.turn("git checkout -qb x; echo 1 > a; git commit -qam 1", "git checkout -q f")
    after = everything(local.root)
    local.ws.restore(turn, step=1)
    assert (subjects(local)[0], local.git("status", "--short")) == ("1", "")
    local.ws.restore(turn, before=True)
    assert local.git("branch") == "  f\n* main\n"
    local.ws.restore(turn)
    assert everything(local.root) == after


def test_git_follows_a_conversation(local, agent):
    before = everything(local.root)
    turn = agent.turn("git checkout -q f; echo 1 > a; git commit -qam 1")
    after = everything(local.root)
    for request, state in ((Follow(leave=(turn,)), before), (Follow(enter=(turn,)), after)):
        assert local.ws.rewinder.apply(request).exit_code == 0
        assert everything(local.root) == state


def test_recover_brings_the_repository_back(local, agent):
    agent.turn(TURNS["commit"])
    before = everything(local.root)
    agent.run("rm -rf $PWD")
    local.cli("recover", "--yes", local.root, cwd=local.root.parent)
    assert everything(local.root) == before
    assert_sound(local.root)


def test_recover_brings_a_removed_worktree_back(local, agent, tmp_path):
    other = tmp_path / "other"
    agent.run(f"git worktree add -qb w {other}; cd {other}; git commit -qm w --allow-empty")
    local.cli("run", "--", "sh", "-c", "echo x >> a; git add a; echo y >> a", cwd=other)
    before = everything(other)
    agent.run(f"git worktree remove -f {other}; git branch -qD w; {PRUNE}")
    local.cli("recover", "--yes", other)
    assert everything(other)[0][0] | {"stash": ""} == before[0][0] | {"stash": ""}
    assert everything(other)[1] == before[1]


class TestWhatStays:
    def test_the_users_later_commit(self, local, agent):
        agent.turn(TURNS["commit"])
        agent.run("echo mine > b; git commit -qam mine")
        [kept] = local.ws.rollback().plan.git_kept
        assert "changed since" in kept
        assert subjects(local)[:2] == ["mine", "bad"]
        assert local.git("status", "--short") == " M a\n"

    def test_commits_that_cannot_return_to_their_branch_are_named(self, local, agent):
        agent.turn(f"git checkout -q f; git reset -q --hard HEAD~; {PRUNE}")
        agent.run("git commit -qm mine --allow-empty")
        [lost] = local.ws.rollback(on_conflict="skip").plan.lost
        agent.run(lost.reason.split("`")[1])
        assert "f" in subjects(local, "--branches")

    def test_the_users_staged_lines_in_the_same_file(self, local, agent):
        agent.turn({"a": numbered(l1="bad")}, "git add a")
        local.write({"a": numbered(l1="bad", l12="mine")})
        local.git("add", "a")
        local.ws.rollback()
        assert local.git("show", ":a") == local.read("a") == numbered(l12="mine")

    def test_the_users_staging_stash_and_branch_after_a_commit(self, local, agent):
        agent.turn("git stash drop -q", TURNS["commit"])
        agent.run("git branch mine; echo s > c; git stash -qm mine; echo mine > b; git add b")
        local.ws.rollback()
        assert (subjects(local)[0], subjects(local, "mine")[0]) == ("three", "bad")
        assert local.git("status", "--short") == "M  b\n"
        stashed = [local.git("show", f"stash@{{{n}}}:c") for n in range(3)]
        assert stashed == ["s\n", "newer\n", "old\n"]

    def test_a_commit_that_the_user_makes_during_a_long_command(self, local, agent):
        agent.prompt()
        agent.begin(command="git status && pytest")
        agent.run("git commit -qm mine --allow-empty")
        time.sleep(1.1)
        agent.end()
        [kept] = local.ws.rollback().plan.git_kept
        assert "someone else" in kept and subjects(local)[0] == "mine"

    def test_a_commit_made_while_the_command_waited_for_permission(self, local, agent):
        agent.prompt()
        agent.begin(command="git fetch; touch x")
        agent.run("git commit -qm mine --allow-empty; sleep 0.1")
        started = time.time()
        agent.run("touch x")
        agent.end(started=started)
        local.ws.rollback()
        assert subjects(local)[0] == "mine"

    @pytest.mark.parametrize("by_the_turn", [True, False])
    def test_what_was_pushed(self, local, agent, remote, by_the_turn):
        agent.turn(TURNS["commit"] + ("; git push -q" if by_the_turn else ""))
        agent.run("git push -q")
        assert "a remote has them" in local.cli("rollback", "--yes").out
        assert (subjects(local)[0], local.git("status", "--short")) == ("bad", " M a\n")

    def test_a_pushed_branch_but_not_being_on_it(self, local, agent, remote):
        agent.turn("git checkout -qb pr; echo x > b; git commit -qam x; git push -qu origin pr")
        local.ws.rollback()
        assert local.git("status", "-sb") == "## main...origin/main\n"
        assert local.git("rev-parse", "pr") == local.git("rev-parse", "pr@{u}")

    def test_not_what_was_only_pulled(self, local, agent, remote):
        agent.run("git push -q; git tag -d v1; git reset -q --hard HEAD~")
        agent.run("git update-ref refs/remotes/origin/main HEAD")
        check_there_and_back(local, "git pull -q; echo x > a; git commit -qam x")

    def test_a_force_push_comes_with_the_command_that_mends_it(self, local, agent, remote):
        old = ask(remote, "rev-parse", "main")
        agent.turn("git commit -q --amend -m other; git push -qf")
        result = local.ws.rollback()
        assert result.exit_code == 3 and ask(remote, "rev-parse", "main") != old
        agent.run(next(n.reason for n in result.plan.lost if "push" in n.reason).split("`")[1])
        assert ask(remote, "rev-parse", "main") == old

    def test_a_branch_that_another_worktree_has(self, local, agent, tmp_path):
        agent.turn("git branch -f f main")
        agent.run(f"git worktree add -q {tmp_path}/other f")
        assert "checked out in" in local.ws.rollback().plan.git_kept[0]
        assert ask(tmp_path / "other", "status", "--short") == ""

    def test_a_new_repository_that_the_user_has_used(self, local):
        Agent(local).turn("git init -q; touch a")
        local.git("commit", "-qm", "mine", "--allow-empty")
        local.ws.rollback()
        assert subjects(local) == ["mine"]

    def test_a_stash_whose_files_do_not_go_back(self, local, agent):
        local.write({"b": "work\n"})
        agent.turn("git stash -q")
        local.write({"b": "other\n"})
        assert local.ws.rollback(on_conflict="skip").exit_code == 3
        assert local.git("show", "stash:b") == "work\n"

    def test_everything_if_git_changed_after_the_preview(self, local, agent):
        agent.turn(TURNS["commit"])
        plan = local.ws.rewinder.plan(Rollback())
        local.git("commit", "-qm", "mine", "--allow-empty")
        before = everything(local.root)
        assert local.ws.rewinder.apply(plan, "force").aborted
        assert everything(local.root) == before


class TestLocks:
    @pytest.mark.parametrize("name", ["index.lock", "refs/heads/main.lock"])
    def test_a_held_one_is_named_and_stays(self, local, agent, monkeypatch, name):
        monkeypatch.setattr(apply, "LOCK_SECONDS", 0.1)
        agent.turn(TURNS["commit"])
        (local / ".git" / name).touch()
        before = everything(local.root)
        with pytest.raises(backtrail.BacktrailError, match=name):
            local.ws.rollback()
        assert everything(local.root) == before and (local / ".git" / name).exists()

    def test_a_brief_one_is_waited_for(self, local, agent):
        agent.turn(TURNS["commit"])
        (local / ".git/index.lock").touch()
        with subprocess.Popen("sleep 0.5; rm .git/index.lock", shell=True, cwd=local.root):
            local.ws.rollback()
        assert subjects(local)[0] == "three"


def test_writing_runs_no_hook_and_no_filter(each_git, local, agent, tmp_path):
    agent.turn(TURNS["commit"] + "; git stash drop -q")
    trap = local / ".git/hooks/reference-transaction"
    trap.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    trap.chmod(0o755)
    agent.run(
        f"cp {trap} .git/hooks/post-index-change; echo '* filter=x' > .git/info/attributes\n"
        f"git config filter.x.clean {trap}; git config filter.x.required true\n"
        f"git config hook.y.command {trap}; git config hook.y.event reference-transaction"
    )
    assert local.ws.rollback().exit_code == 0
    assert not (tmp_path / "ran").exists() and subjects(local)[0] == "three"


@pytest.mark.skipif(os.name != "posix" or os.getuid(), reason="only root can give a folder away")
def test_a_repository_that_git_distrusts_is_read_but_not_written(local, agent):
    agent.turn(TURNS["commit"])
    before = git_state(local.root)
    os.chown(local / ".git", 12345, 12345)
    [lost] = local.ws.rollback().plan.lost
    os.chown(local / ".git", 0, 0)
    assert "dubious ownership" in lost.reason
    assert git_state(local.root)["refs"] == before["refs"]


def test_a_preview_writes_nothing_in_git(local, agent):
    agent.turn(TURNS["reset and prune"])
    before = local.tree(), ask(local.root, "count-objects", "-v")
    assert "main: 2 commits restored" in local.ws.rollback(dry_run=True).plan.git
    assert (local.tree(), ask(local.root, "count-objects", "-v")) == before
    assert not [path for path in find_places().scratch.iterdir() if path.is_dir()]


def test_an_edit_tools_write_inside_git_goes_back(local, agent):
    local.write({".git/hooks/pre-commit": "mine\n"})
    agent.turn({".git/hooks/pre-commit": "theirs\n", ".git/info/exclude": "*\n"})
    assert local.ws.rollback().exit_code == 0
    assert local.read(".git/hooks/pre-commit") == "mine\n"
    assert local.read(".git/info/exclude") != "*\n"


def test_the_service_copies_large_packs_in_the_background(served):
    served.write({"big": os.urandom(6_000_000)})
    Agent(served).run("git init -q; git add big; git commit -qm big; git gc -q")
    served.ws.save()
    wait_for(lambda: not sql("SELECT 1 FROM git_files WHERE node IS NULL"))
    Agent(served).run("rm -rf .git")
    served.cli("recover", "--yes", served.root)
    assert subjects(served) == ["big"]
    assert_sound(served.root)


def test_a_purge_drops_the_copies_of_what_git_no_longer_has(local, agent):
    agent.turn("git checkout -qb leak; echo secret > k; git add k; git commit -qm k")
    blob = local.git("rev-parse", ":k").strip()
    packed = (local / ".git/objects" / blob[:2] / blob[2:]).read_bytes()
    agent.turn(f"git checkout -q main; git branch -qD leak; {PRUNE}")
    assert is_stored(packed)
    local.cli("purge", "k", "--yes")
    assert not is_stored(packed)


def test_deleting_what_cannot_be_rescued_is_a_hazard(local, agent):
    agent.prompt()
    assert agent.begin(command="rm -rf .git").hazards == []
    agent.end()
    agent.run("git gc -q")
    configure(data_budget_mb=0, rescue_disk_percent=0)
    agent.run("git commit -qm more --allow-empty; git gc -q")
    assert [hazard.path for hazard in agent.begin(command="rm -rf .git").hazards] == [".git"]


def test_over_the_budget_what_no_remote_has_is_still_copied(local, agent, remote):
    configure(data_budget_mb=1)
    local.write({"big": os.urandom(2_000_000)})
    agent.run("git add big; git commit -qm big; git rm -q big; git commit -qm small; git push -q")
    agent.run("echo own > b; git commit -qam unpushed; git gc -q")
    agent.turn("touch x")
    agent.run("rm -rf .git")
    assert "not copied" in local.cli("recover", "--yes", local.root, code=3).out
    agent.run(f"cp -r {remote}/objects .git")
    assert subjects(local)[:2] == ["unpushed", "small"]
