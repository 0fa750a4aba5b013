"""What matters stays in sight beside a large folder, or a dev server."""


def test_a_large_folder_does_not_crowd_out_the_rest(local):
    local.write({"src/app.py": "old\n", **{f"data/{number}": "row\n" for number in range(60)}})
    local.turn("rm -r data; printf '1\\n2\\n3\\n' > src/app.py")
    assert "M src/app.py" in local.cli("log").out
    shown = local.cli("rollback", "--yes").out
    [line] = [line for line in shown.splitlines() if "M src/app.py" in line]
    assert line.split()[2] == "4" and "and 21 more" in shown and "61 files +61 -3" in shown


def test_a_servers_writes_take_one_line_of_the_log(local):
    local.write({".gitignore": "*.log\n", "server.log": "1\n", "a": "1\n"})
    for between in ({"server.log": "2\n"}, {"server.log": "3\n", "a": "mine\n"}, {}):
        local.turn("echo more >> b")
        local.write(between)
    lines = local.cli("log").out.splitlines()
    mine, servers = (line for line in lines if "outside" in line)
    assert "2 files" in mine and servers.endswith("M server.log")
