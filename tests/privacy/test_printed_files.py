"""The output of a line that prints a private file stays out of memory."""

from support import Agent


def test_only_the_output_of_private_files_is_left_out(local):
    local.write({".gitignore": "data/\n*.log\n", "data/people.csv": "x", "out.log": "", "a": ""})
    local.write({"show.sh": "cat data/people.csv"})
    (local / "link").symlink_to("data/people.csv")
    private = [
        *("cat data/people.csv", "head < data/people.csv", "grep -r x data", "cat data/*"),
        *("cat link", "cd data && tail -n 3 people.csv", "sh show.sh", "ls data/* | xargs cat"),
    ]
    ordinary = ["cat a", "tail out.log", "ls data", "make | grep -v noise | head -n 3"]
    agent = Agent(local)
    agent.prompt()
    for number, line in enumerate(private + ordinary):
        agent.begin(command=line)
        agent.end(status=0, output=f"printed{number}x")
    kept = [
        line
        for number, line in enumerate(private + ordinary)
        if local.ws.memory.recall(f"printed{number}x")
    ]
    assert kept == ordinary


def test_a_moved_private_file_stays_private(local):
    local.write({".gitignore": "data/\n", "data/people.csv": "name,phone\n", "a": "ordinary\n"})
    turn = Agent(local).turn("mv data/people.csv people.csv; mv a b")
    private = {file.path: file.private for file in local.ws.diff(turn)}
    assert private["people.csv"] and not private["b"]
