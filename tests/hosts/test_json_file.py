"""Edits to a user's JSON keep the rest of the file, and can be taken back."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backtrail.errors import RefusedError
from backtrail.hosts.install.json_file import JsonFile

OURS = {"command": "ours"}
SAVED = {
    "indented": json.dumps({"a": 1, "hooks": {"Stop": [2]}}, indent=4),
    "one line": '{"a":1,"hooks":{"Stop":[2]}}',
    "tabs": '{\n\t"a": 1\n}',
    "windows": '\ufeff{\r\n  "a": 1\r\n}\r\n',
    "comments": '// top\n{\n  /* "hooks": [, */\n  "a": 1 // why }\n  // last\n}\n// end',
    "comment in a list": '{"a": 1, "hooks": {"Stop": [ // none yet\n]}}',
    "trailing commas": '{\n  "a": 1,\n  "hooks": {"Stop": [2,],},\n}\n',
    "lookalikes": '{"url": "http://x/*", "b": "\\",}", "名": "值", "a": 1}',
    "repeated key": '{"a": 1, "hooks": {"Stop": [1]}, "hooks": {"Stop": [2]}}',
}


def wire(path):
    file = JsonFile(path)
    file.put(["hooks", "Stop"], OURS, lambda item: item == OURS)
    file.set(["servers", "ours"], OURS)
    path.write_bytes(file.content)
    return JsonFile(path)


def unwire(path):
    file = JsonFile(path)
    file.discard(["hooks", "Stop"], lambda item: item == OURS)
    file.remove(["servers", "ours"])
    return file.content


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_an_edit_is_idempotent_and_reversible(tmp_path, text):
    path = tmp_path / "settings.json"
    path.write_bytes(text.encode())
    file = wire(path)
    assert (file.get(["a"]), file.get(["hooks", "Stop", -1])) == (1, OURS)
    assert wire(path).content == file.content
    assert (b"\n" in file.content.replace(b"\r\n", b"")) == ("\n" in text.replace("\r\n", ""))
    assert unwire(path) == text.encode()


def test_a_file_that_was_absent_is_absent_again(tmp_path):
    path = tmp_path / "settings.json"
    assert unwire(path) is None
    wanted = {"hooks": {"Stop": [OURS]}, "servers": {"ours": OURS}}
    assert wire(path).content.decode() == json.dumps(wanted, indent=2) + "\n"
    assert unwire(path) is None


def test_what_was_added_after_ours_stays(tmp_path):
    path = tmp_path / "settings.json"
    path.write_text(
        '{"hooks": {"Stop": [ // mine\n{"command": "ours"}, 2]}, "servers": {"ours": 1}}'
    )
    assert unwire(path) == b'{"hooks": {"Stop": [ // mine\n 2]}}'


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'// note\n{"a": 1 "b": 2}', "line 2 column 9"),
        (b"{,}", "line 1"),
        (b"[]", "JSON object"),
        (b'{"hooks": []}', '"hooks" is not an object'),
        (b'{"hooks": {"Stop": {}}}', '"hooks.Stop" is not a list'),
        ("{}".encode("utf-16"), "not UTF-8"),
    ],
)
def test_an_unusable_file_is_refused_with_the_cause(tmp_path, content, cause):
    (tmp_path / "settings.json").write_bytes(content)
    with pytest.raises(RefusedError, match=cause):
        wire(tmp_path / "settings.json")


TEXT = st.text('a/*",\\}] \n名', max_size=5)
VALUES = st.recursive(
    st.none() | st.integers() | TEXT, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner)
)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.dictionaries(TEXT, VALUES, min_size=1), st.sampled_from([None, 0, 2, "\t"]))
def test_any_plain_json_agrees_with_the_standard_parser(tmp_path_factory, value, indent):
    path = tmp_path_factory.mktemp("json") / "settings.json"
    original = json.dumps(value, indent=indent, ensure_ascii=False).encode()
    path.write_bytes(original)
    added = {"hooks": {"Stop": [OURS]}, "servers": {"ours": OURS}}
    assert json.loads(wire(path).content) == value | added
    assert unwire(path) == original
