import inspect
import pydoc
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import changes_in

import backtrail
from backtrail.door import Call


def test_the_documented_examples_run(project, monkeypatch):
    monkeypatch.chdir(project.root)
    page = Path(__file__).parents[1] / "docs/api.md"
    examples = re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    assert examples
    for example in examples:
        exec(example, {})


def test_a_turn_that_raises_is_recorded_all_the_same(project):
    with pytest.raises(ZeroDivisionError), project.ws.turn("divide") as turn:
        project.write({"a": "half\n"})
        raise ZeroDivisionError
    [entry] = project.ws.log()
    assert (entry.id, entry.text, entry.running) == (turn, "divide", False)
    assert changes_in(entry) == {"a": "added"}


def test_paths_are_text_or_path_objects_alone_or_in_lists(project):
    with project.ws.turn() as turn:
        project.write({"one": "1", "two": "2"})
    assert [file.path for file in project.ws.diff(paths="one")] == ["one"]
    assert project.ws.show(turn, project / "two") == b"2"
    assert project.ws.rollback(paths=Path("two"), dry_run=True).entry is None
    project.ws.rollback(paths=[project / "one"])
    assert list(project.tree()) == ["two"]


def test_a_misspelt_conflict_choice_changes_nothing(project):
    with project.ws.turn():
        project.write({"a": "new"})
    with pytest.raises(backtrail.BacktrailError, match="abort, skip or force"):
        project.ws.rollback(on_conflict="Abort")
    assert project.read("a") == "new"


def test_threads_and_handles_share_one_timeline(project):
    project.write({"sub/a": ""})
    project.ws.save()
    with backtrail.open(project / "sub") as other, ThreadPoolExecutor(4) as pool:
        assert other.root == project.root
        saves = pool.map(lambda ws: ws.save(), [project.ws, other] * 10)
        assert sorted(saves) == list(range(2, 22))


def test_operations_can_be_seen_and_nothing_else_is_one(project):
    ws = project.ws
    assert {"write", "recall"} <= set(dir(ws.memory))
    assert "prompt" in inspect.signature(ws.recorder.begin_turn).parameters
    assert "apply(" in pydoc.plain(pydoc.render_doc(ws.rewinder))
    assert not hasattr(ws.recorder, "take_turn_ended")
    with pytest.raises(KeyError):
        ws.door.call(Call("Recorder.take_turn_ended", (), {}))
