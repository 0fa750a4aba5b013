"""Faults that users of other undo tools have met, through the command alone."""

import os
import random
from contextlib import closing
from hashlib import sha256
from pathlib import Path

import pytest
import support
from support import numbered, tree_of

from backtrail.store.database import Database


def run(project, script, *options):
    project.cli("run", *options, "--", "sh", "-ec", script)


def check_undo_and_redo(project, script):
    support.check_undo_and_redo(project, lambda: run(project, script))


def check_undo(project, script):
    before = project.tree()
    run(project, script)
    assert project.tree() != before
    project.cli("rollback", "--yes")
    assert project.tree() == before


def commit(project, folder="."):
    for command in ("init -q", "add -A", "commit -qm start"):
        project.git("-C", folder, *command.split())


def test_changes_made_by_shell_commands(project):
    project.write({"a": "foo\n", "b": "b\n", "c": "c\n"})
    check_undo_and_redo(project, "sed -i s/foo/bar/ a; (rm b); mkdir -p x/y; mv c x/y/d")


def test_an_edit_in_a_nested_repository(project):
    project.write({"top": "top\n", "nested/a": "old\n"})
    commit(project, "nested")
    commit(project)
    check_undo(project, "echo new > nested/a")


def test_a_new_repository_without_a_commit(project):
    project.write({"a": "old\n"})
    run(project, "echo new > a; git init -q sub; echo x > sub/x")
    repository = tree_of(project / "sub/.git")
    project.cli("rollback", "--yes", "--files-only")
    assert project.read("a") == "old\n"
    assert os.listdir(project / "sub") == [".git"]
    assert tree_of(project / "sub/.git") == repository


def test_line_endings_under_text_auto(project):
    project.write({".gitattributes": "* text=auto\n", "a": "one\r\ntwo\r\nmixed\n"})
    commit(project)
    check_undo(project, "echo new > a")


def test_modes_and_empty_folders(project):
    project.write({"key": "secret\n", "tool": "#!/bin/sh\n"})
    (project / "key").chmod(0o600)
    (project / "empty/inner").mkdir(parents=True, mode=0o700)
    check_undo(project, "rm key; chmod +x tool; rm -r empty; mkdir -p new/inner")


def test_odd_names(project):
    names = ["中文.txt", " leading", "new\nline", os.fsdecode(b"caf\xe9"), "-n", "[a]*"]
    project.write({f"d/{name}": name.encode(errors="replace") for name in names})
    check_undo(project, r"""rm ./d/*; touch "$(printf 'made\377')" """)


def test_a_same_size_edit_with_the_time_put_back(project):
    project.write({"a": "aaaa"})
    os.utime(project / "a", (10**9, 10**9))
    check_undo(project, "printf bbbb > a; touch -d @1000000000 a")


def test_a_deleted_ignored_secret(project):
    project.write({".gitignore": ".env\n", ".env": "TOKEN=1\n", "clean": "rm .env\n"})
    commit(project)
    check_undo(project, "sh clean")


def test_a_file_and_a_folder_swap_kinds(project):
    project.write({"file": "f\n", "folder/inner/x": "x\n"})
    check_undo_and_redo(project, "rm -r file folder; mkdir file; echo y > file/y; echo z > folder")


def test_a_large_file_is_appended_to(project):
    project.write({"big": random.Random(1).randbytes(20_000_000)})
    check_undo(project, "echo more >> big")


def test_the_users_later_line_and_later_file_stay(project):
    project.write({"a": numbered()})
    run(project, "sed -i 1s/.*/agent/ a")
    project.write({"a": numbered(l1="agent", l9="mine"), "new": "mine\n"})
    assert "later edits kept in 1 file" in project.cli("rollback", "--yes").out
    assert project.read("a") == numbered(l9="mine")
    assert project.read("new") == "mine\n"


def test_an_edit_to_the_same_line_changes_nothing(project):
    project.write({"a": numbered()})
    run(project, "sed -i 1s/.*/agent/ a; touch other")
    project.write({"a": numbered(l1="mine")})
    before = project.tree()
    assert "same or adjacent lines" in project.cli("rollback", "--yes", code=3).out
    assert project.tree() == before


def test_data_in_a_folder_that_the_turn_began_to_ignore_stays(project):
    project.write({".gitignore": "*.o\n"})
    run(project, "echo data/ >> .gitignore")
    project.write({"data/set.csv": "mine\n"})
    project.cli("rollback", "--yes")
    assert (project.read(".gitignore"), project.read("data/set.csv")) == ("*.o\n", "mine\n")


def test_data_in_a_folder_that_the_turn_stopped_ignoring_stays(project):
    project.write({".gitignore": "data/\n", "data/set.csv": "mine\n"})
    check_undo(project, ": > .gitignore")


def test_another_sessions_work_stays(project):
    project.write({"a": "a\n", "b": "b\n"})
    run(project, "echo one > a", "--session", "one")
    run(project, "echo two > b", "--session", "two")
    assert "--session" in project.cli("rollback", "--yes", code=2).err
    project.cli("rollback", "--yes", "--session", "one")
    assert (project.read("a"), project.read("b")) == ("a\n", "two\n")


def test_only_the_middle_turn_is_removed(project):
    project.write({"a": numbered()})
    for line in (1, 5, 9):
        run(project, f"sed -i {line}s/.*/agent/ a")
    project.cli("rollback", 2, "--only", "--yes")
    assert project.read("a") == numbered(l1="agent", l9="agent")


def test_the_hint_to_retry_reaches_no_further_than_the_rollback(local):
    run(local, "echo agent > a; touch b")
    local.write({"a": "mine\n"})
    done = local.cli("rollback", "--only", "--yes", "--on-conflict=skip", code=3)
    assert "`backtrail rollback 1 --only` retries" in done.out


def test_a_file_that_returns_to_its_first_content(project):
    project.write({"a": "A\n"})
    for content in "BCA":
        run(project, f"echo {content} > a")
    project.cli("rollback", 3, "--yes")
    assert project.read("a") == "C\n"
    project.cli("rollback", 1, "--yes")
    assert project.read("a") == "A\n"


def test_a_link_to_an_outside_folder_is_replaced_by_a_real_one(project, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/x").write_text("outside\n")
    (project / "link").symlink_to(tmp_path / "outside")
    outside = tree_of(tmp_path / "outside")
    check_undo_and_redo(project, "rm link; mkdir link; echo inside > link/x")
    assert tree_of(tmp_path / "outside") == outside


def test_staged_work_and_other_files_are_untouched(project):
    project.write({"a": "a\n", "staged": "old\n", "other": "o\n"})
    commit(project)
    project.write({"staged": "new\n"})
    project.git("add", "staged")

    def untouched():
        times = [(project / name).stat().st_mtime_ns for name in ("staged", "other", ".git/index")]
        return tree_of(project / ".git"), times

    before = untouched()
    os.utime(project / "a", (10**9, 10**9))
    check_undo(project, "echo new > a")
    assert untouched() == before
    assert (project / "a").stat().st_mtime > 10**9, "build tools must see the change"


def test_a_file_that_the_store_could_not_take_is_kept_and_reported_as_lost(project):
    project.cli("config", "data_budget_mb", "1")
    with (project / "huge").open("wb") as file:
        file.truncate(300_000_001)
    run(project, "echo more >> huge; touch small")
    result = project.json("rollback", "--yes", code=3)
    reason = "overwritten in place, and too large for data_budget_mb"
    assert result["lost"] == result["uncovered"] == [{"path": "huge", "reason": reason}]
    assert os.listdir(project.root) == ["huge"]
    assert (project / "huge").stat().st_size == 300_000_006


def test_a_file_whose_old_content_is_missing_is_skipped(project):
    project.write({"a": "lost\n", "b": "b\n"})
    run(project, "echo new > a; echo new > b")
    with closing(Database(Path(os.environ["BACKTRAIL_HOME"]))) as store:
        store.execute("DELETE FROM objects WHERE digest = ?", sha256(b"lost\n").digest())
    assert "missing from the store" in project.cli("rollback", "--yes", code=3).out
    assert (project.read("a"), project.read("b")) == ("new\n", "b\n")


def test_the_agents_commit_stays_if_only_files_go_back(project):
    project.write({"a": "old\n"})
    commit(project)
    run(project, "echo new > a; git -c user.name=A -c user.email=a@example.invalid commit -qam new")
    assert "1 commit added" in project.cli("rollback", "--yes", "--files-only").out
    assert project.read("a") == "old\n"
    assert project.git("show", "HEAD:a") == "new\n"


def test_gits_environment_hooks_and_signing_have_no_effect(project, tmp_path, monkeypatch):
    project.write({"a": numbered()})
    commit(project)
    project.git("config", "commit.gpgsign", "true")
    for hook in ("pre-commit", "post-checkout", "post-index-change"):
        project.write({f".git/hooks/{hook}": f"#!/bin/sh\ntouch {tmp_path}/hooked; exit 1\n"})
        (project / f".git/hooks/{hook}").chmod(0o755)
    for name in ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE", "GIT_OBJECT_DIRECTORY"):
        monkeypatch.setenv(name, str(tmp_path / "elsewhere"))
    run(project, "sed -i 1s/.*/agent/ a")
    project.write({"a": numbered(l1="agent", l9="mine")})
    project.cli("rollback", "--yes")
    assert project.read("a") == numbered(l9="mine")
    assert not (tmp_path / "elsewhere").exists() and not (tmp_path / "hooked").exists()


@pytest.mark.parametrize("is_repository", [False, True])
def test_the_home_folder_is_never_scanned(project, scratch_home, is_repository):
    if is_repository:
        project.git("init", "-q", str(scratch_home))
    assert "your home folder" in project.cli("save", cwd=scratch_home, code=1).err
