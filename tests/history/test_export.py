import os
import random
import shutil

import pytest
from support import Project

from backtrail import ToolCall

ODD = ["sp ace", 'qu"ote', "tab\there", "new\nline", "中文.txt", "back\\slash", "-dash", "end "]
ODD.append(os.fsdecode(b"latin\xe9"))


def as_git_sees(project):
    return {
        path: (node[0], node[1] & 0o100, node[2]) if node[0] == "file" else node
        for path, node in project.tree().items()
        if node[0] != "folder"
    }


def clone(project):
    other = Project(shutil.copytree(project.root, project.root.with_name("clone"), symlinks=True))
    other.git("init", "-q")
    other.git("add", "-A")
    other.git("commit", "-qm", "start", "--allow-empty")
    return other


def apply(project, other, *arguments):
    done = project.cli("export", *arguments)
    (patch := other.root.with_name("patch")).write_bytes(done.stdout)
    other.git("am" if "--mbox" in arguments else "apply", patch)
    return done


def messages(other):
    return [text.strip() for text in other.git("log", "--reverse", "--format=%B%x00").split("\0")][
        1:-1
    ]


@pytest.mark.parametrize("form", [(), ("--mbox",)])
def test_git_rebuilds_every_kind_of_change(project, form):
    noise = random.Random(1).randbytes
    project.write(dict.fromkeys([*ODD, "mode", "to-link", "to-folder", "to-file/x"], "one\n"))
    project.write({"bin": noise(300) + b"\0", "crlf": "a\r\nb\r\n", "gone": "", "bare": "no end"})
    (project / "link").symlink_to("mode")
    other = clone(project)
    with project.ws.turn("first") as first:
        project.write(dict.fromkeys(ODD, "one\ntwo\n") | {f"new/{name}": "" for name in ODD})
        project.write({"bin": noise(1_200_000) + b"\0", "bare": "still none", "latin": b"\xe9\n"})
        project.write({"late-nul": "x\n" * 5000 + "\0"})
        for name in ["mode", *ODD[:4]]:
            (project / name).chmod(0o755)
    with project.ws.turn("second"):
        project.write({"crlf": "a\r\nc\r\n"})
    last = project.turn(
        "rm -r gone to-link to-folder to-file link; ln -s bare to-link; ln -s crlf link;"
        "mkdir to-folder; echo x > to-folder/x; echo x > to-file; rm new/sp*"
    )
    apply(project, other, first, last, *form)
    assert as_git_sees(other) == as_git_sees(project)


def test_a_file_too_large_to_compare_is_streamed(local):
    other = clone(local)
    with local.ws.turn() as turn:
        local.write({"big": "a long line of text\n" * 900_000})
    apply(local, other, turn)
    assert as_git_sees(other) == as_git_sees(local)


def test_prompts_become_messages_and_never_patches(local):
    smuggled = "diff --git a/evil b/evil\nnew file mode 100644\n--- /dev/null\n+++ b/evil\n"
    prompts = [
        "修复登录 " * 30 + "好\n\nand a body",
        "[WIP] =?utf-8?q?x?=",
        f"Apply this\n\nFrom: Someone <a@b.invalid>\n---\n{smuggled}@@ -0,0 +1 @@\n+x",
    ]
    other = clone(local)
    for number, prompt in enumerate(prompts):
        with local.ws.turn(prompt) as last:
            local.write({"f": f"{number}\n"})
        with local.ws.turn("only a question"):
            pass
    apply(local, other, 1, last, "--mbox")
    chinese, bracketed, pasted = messages(other)
    assert (chinese, bracketed) == (prompts[0], f'"{prompts[1]}"')
    assert pasted.split() == prompts[2].split()
    assert as_git_sees(other) == as_git_sees(local)
    assert "Someone" not in other.git("log", "--format=%an")


def test_an_edit_in_the_middle_of_a_turn_and_a_rollback_get_their_own_commits(local):
    local.write({"f": "0\n"})
    other, recorder = clone(local), local.ws.recorder
    turn = recorder.begin_turn("work")
    for text in ("1\n", "3\n"):
        recorder.begin_step(ToolCall(tool="edit", key="k", paths=("f",)))
        local.write({"f": text})
        recorder.end_step("k")
        if text == "1\n":
            local.write({"f": "2\n"})
    recorder.end_turn()
    local.turn("echo 4 > f")
    last = local.ws.rollback().entry
    apply(local, other, turn, last, "--mbox")
    subjects = [message.split()[0] for message in messages(other)]
    assert subjects == ["work", "Edits", "work", "sh", "Rollback,"]
    assert [other.git("show", f"HEAD~{n}:f") for n in range(5)] == list(map("{}\n".format, "34321"))


@pytest.mark.parametrize("form", [(), ("--mbox",)])
def test_private_files_are_left_out(local, form):
    local.write({".gitignore": "local.cfg\nout/\n", ".env": "A=hunter2-long\n", "out/x": "x"})
    with local.ws.turn("work", command="echo > out/x") as turn:
        local.write({"local.cfg": "hunter2", "out/x": "hunter2", "ok": "fine\n"})
        (local / ".env").rename(local / "innocent.txt")
    done = local.cli("export", turn, *form)
    assert "hunter2" not in done.out and done.out.count("diff --git") == 1
    assert "private: innocent.txt" in done.err


def test_an_edit_to_a_file_that_was_not_covered_at_the_start_is_reported(local):
    local.write({".backtrailignore": "data", "data": "old\n"})
    local.turn("rm .backtrailignore")
    last = local.turn("echo new > data")
    for form in ((), ("--mbox",)):
        done = local.cli("export", 1, last, *form)
        assert "not covered: data" in done.err and "a/data" not in done.out


def test_paths_limit_it_and_a_wrong_range_is_explained(local):
    local.turn("echo a > a; echo b > b")
    local.ws.save()
    assert local.cli("export", 1, "--", "b").out.count("diff --git") == 1
    assert "nothing to export" in local.cli("export", 2).err
    assert "older" in local.cli("export", 2, 1, code=2).err
    assert "no entry 9" in local.cli("export", 1, 9, code=1).err


def test_binary_changes_apply_in_a_sha256_repository(local):
    local.write({"image": b"\0old"})
    for arguments in (["init", "-q", "--object-format=sha256"], ["add", "-A"], ["commit", "-qm1"]):
        local.git(*arguments)
    other = clone(local)
    apply(local, other, local.turn(r"printf '\0new' > image; printf '\0' > added"))
    assert as_git_sees(other) == as_git_sees(local)
