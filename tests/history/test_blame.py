import random

from backtrail.history.blame import blame


def authors(project, path):
    return [(line["content"], line["entry"]) for line in project.json("blame", path)]


def test_each_line_names_its_turn_the_user_or_nobody(project):
    project.write({"a.txt": "old\n"})
    project.cli("run", "-m", "加 [bold]one", "--", "sh", "-c", "echo one >> a.txt")
    project.write({"a.txt": "mine\nold\none\n"})
    lines = project.json("blame", "a.txt")
    assert [(line["author"], line["text"]) for line in lines] == [
        ("you", ""),
        ("before recording", None),
        ("run", "加 [bold]one"),
    ]
    mine, old, one = project.cli("blame", "a.txt").out.splitlines()
    assert "2 you" in mine and "before recording" in old
    assert one.startswith("1 run 加 [bold]one") and one.endswith("3 │ one")


def test_lines_that_a_rewind_brings_back_keep_their_author(local):
    local.write({"a": "1\n2\n3\n4\n5\n"})
    first = local.turn("sed -i s/2/two/ a")
    second = local.turn("sed -i '/two/d; /^1/d' a; echo six >> a")
    local.write({"a": "3\n4\nmine\n5\nsix\n"})
    local.ws.rollback(second)
    expected = [("1", None), ("two", first), ("3", None), ("4", None), ("mine", 3), ("5", None)]
    assert authors(local, "a") == expected
    local.ws.redo()
    assert authors(local, "a")[-1] == ("six", second)


def test_it_follows_a_rename_and_a_restored_file(local):
    written = local.turn("echo text > a")
    local.turn("mkdir d; mv a d/b")
    deleted = local.turn("rm d/b")
    local.ws.restore(deleted, before=True, paths=["d/b"])
    assert authors(local, "d/b") == [("text", written)]


def test_random_edits_agree_with_who_wrote_each_unique_line(local):
    chance, lines = random.Random(7), [f"None {n}" for n in range(30)]
    local.write({"f": "\n".join(lines)})
    for _ in range(40):
        with local.ws.turn() as turn:
            for n in range(chance.randint(1, 3)):
                at = chance.randint(0, len(lines))
                new = [f"{turn} {n} {k}" for k in range(chance.randint(0, 3))]
                lines[at : at + chance.randint(0, 2)] = new
            local.write({"f": "\n".join(lines) + chance.choice(["", "\n"])})
    found = authors(local, "f")
    assert [content for content, _ in found] == lines
    assert all(content.split()[0] == str(entry) for content, entry in found)


def test_versions_that_share_only_parts_of_lines_come_out_whole(local):
    chance = random.Random(3)
    for _ in range(60):
        text = "".join(chance.choices("ab\n", k=chance.randint(0, 9)))
        with local.ws.turn():
            local.write({"f": text})
        assert [line.content.decode() for line in blame(local.ws.lookups, "f")] == text.splitlines()


def test_what_cannot_be_blamed_is_explained(local):
    local.write({".env": "TOKEN=hunter2\n", "bin": b"\0", "d/empty": "", "node_modules/x": "x"})
    assert "Nothing is recorded" in local.cli("blame", "bin", code=1).err
    local.ws.save()
    causes = {".env": "private", "bin": "binary", "d": "folder", "gone": "no file"}
    for path, cause in (causes | {"node_modules/x": "not covered"}).items():
        done = local.cli("blame", path, code=1)
        assert cause in done.err and not done.out
    assert "hunter2" in local.cli("blame", "--private", ".env").out
    assert local.json("blame", "d/empty") == []


def test_control_characters_are_spelled_out(local):
    local.turn(r"printf 'a\033[2Jb\377\r\n' > f")
    assert local.cli("blame", "f").out.endswith("│ a\\x1b[2Jb\\xff\n")
