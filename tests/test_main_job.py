def test_a_command_is_undone_and_redone_around_the_users_edit(project):
    lines = [f"line {n}\n" for n in range(12)]
    project.write({"src/a.py": "foo\n" + "".join(lines), "docs/x.md": "docs\n"})
    project.write({".gitignore": ".env\n", ".env": "TOKEN=1\n"})
    project.turn("sed -i s/foo/bar/ src/*.py; rm -r docs .env")
    project.write({"src/a.py": project.read("src/a.py").replace("line 9", "mine")})
    after = project.tree()

    project.cli("rollback", "--yes")

    assert project.read("src/a.py") == "foo\n" + "".join(lines).replace("line 9", "mine")
    assert project.read("docs/x.md") == "docs\n"
    assert project.read(".env") == "TOKEN=1\n"
    project.cli("redo", "--yes")
    assert project.tree() == after
