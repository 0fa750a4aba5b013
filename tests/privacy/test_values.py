"""Which values of a private file are masked, for files as people save them."""

import base64
import json
import pickle
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from secret_samples import noise

from backtrail.privacy.index import masker_of
from backtrail.privacy.redaction import MASK

WORD = "marmalade"
KEY_LINES = [noise(str(n), 64, "base64") for n in range(3)]


def masker(path, content):
    return masker_of([(path.encode(), content.encode() if isinstance(content, str) else content)])


@pytest.mark.parametrize(
    ("path", "content"),
    [
        *(
            (".env", template.format(WORD))
            for template in [
                *("A={}", "export DB_PASSWORD='{}'\n", 'CODEWORD = "{}" # mine\r\nB=1\r\n'),
                *("\ufeffMAGIC={}\n", "MAGIC={} # mine\n", "# OLD_TOKEN={}\n", "{}\n", "A=1\rB={}"),
                *('A="first line\n{}\nlast"\n', 'A="first\\n{}"', 'A="open\nB={}\nC="x"\n'),
                *("DATABASE_URL=postgres://app:{}@localhost:5432/app", "MAGIC: {}"),
                *("PASSWORD_FOR_DB={}", "API_KEY_STAGE={}", "AUTH={}"),
            ]
        ),
        (".env", f"MAGIC={WORD}\r\n".encode("utf-16")),
        (".env", f"# caf\xe9\nMAGIC={WORD}\n".encode("latin-1")),
        (".envrc", f"use flake\nexport MAGIC={WORD}\n"),
        ("secrets/db", WORD),
        ("secrets/notes.txt", f"for staging\nthe password is {WORD}.\n"),
        ("secrets/a.json", json.dumps({"a": [{"b": WORD}]})),
        ("secrets/a.json", f'{{\n  // mine\n  "b": "{WORD}",\n}}'),
        ("secrets/a.yaml", f"a:\n  b: !tag |\n    one line\n    {WORD}\n"),
        ("secrets/a.yaml", f"a: [\nb: {WORD}\n"),
        ("secrets/a.toml", f'[a]\nb = {{ c = """\n{WORD}""" }}\n'),
        ("local.ini", f"[db]\nmagic = {WORD} ; mine\n"),
        (".netrc", f"machine example.com\n  login me password {WORD}\n"),
        (".pgpass", f"localhost:5432:app:me:{WORD}\n"),
        (".npmrc", f"//registry.example/:_authToken={WORD}\n"),
        (".git-credentials", f"https://me:{WORD}@example.com\n"),
        ("data/site.yml", f"title: Hello\ndb_password: {WORD}\n"),
        ("data/word.txt", WORD + "\n"),
        ("compose.override.yml", f"environment:\n  - DB_PASSWORD={WORD}\n"),
        ("local_settings.py", f'import os\nDB_PASSWORD = "{WORD}"\n'),
        ("/home/me/.bashrc", f"alias ll='ls -l'\nexport GH_TOKEN={WORD}\n"),
        ("/home/me/.aws/credentials", f"[default]\naws_secret_access_key = {WORD}\n"),
    ],
)
def test_a_plain_word_is_masked(path, content):
    assert masker(path, content).text(f"jam, {WORD}!") == f"jam, {MASK}!"


@pytest.mark.parametrize(
    ("path", "content"),
    [
        (".env", "DEBUG=true\nHOST=localhost\nPORT=3000\nNODE_ENV=development\nA=production\n"),
        (".env", "DB_NAME=shopfront\nAPI_URL=https://api.example.com/v1\nWORKERS=1000000\n"),
        (".env", "API_KEY=your-key-here\nTOKEN=\nTOKEN_URL=/oauth/token\nB=${OTHER}\n"),
        (".env", "MAX_TOKENS=100000\nTOKEN_EXPIRES_IN=3600000\nUSE_AUTH=yes\nAUTH_USER=alison\n"),
        ("data/index.yml", "sort_key: created_at\nauth: session\n"),
        ("out.log", "password = compute_value\nshopfront\n"),
        ("dist/app.js", 'const token = "identifier";\n'),
        ("dist/tokens.json", '{"primary": "cornflower"}'),
        ("data/rows.csv", "name,colour\nshopfront,cornflower\n"),
        ("results.txt", "def compute_value(a, b):\n    return cornflower\n"),
        ("/home/me/.bashrc", "export PAGER=mostly\nalias gs='git status'\n"),
        (".claude/settings.local.json", '{"permissions": {"allow": ["Bash(git status)"]}}'),
    ],
)
def test_ordinary_content_stays(path, content):
    assert masker(path, content).text(content) == content


def test_an_ordinary_word_as_a_password_goes_only_beside_its_name():
    mask = masker(".env", "DB_PASSWORD=postgres\nPIN=4821\n").text
    assert mask("DB_PASSWORD=postgres PIN=4821") == f"DB_PASSWORD={MASK} PIN={MASK}"
    assert mask("postgres on 4821") == "postgres on 4821"


def test_a_short_word_goes_only_where_it_stands_alone():
    mask = masker(".env", "PASSWORD=otter\n").text
    assert mask("hotter otters") == "hotter otters"
    assert "otter" not in mask("otter, a\\notter \x1b[31motter 是otter吗 x%3Dotter")


@pytest.mark.parametrize(
    "encode",
    [json.dumps, quote, quote_plus, lambda text: json.dumps(text, ensure_ascii=False)],
)
def test_an_encoded_value_goes(encode):
    value = 'schön "und" a/b&c'
    assert masker(".env", f"PASSWORD='{value}'").text(encode(value)).strip('"') == MASK


@pytest.mark.parametrize("name", ["A", "AB", "ABC"])
def test_the_file_in_base64_is_masked(name):
    content = f"{name}={WORD}\n".encode()
    assert masker(".env", content).holds([base64.b64encode(content)])


def test_each_line_of_a_key_goes_and_the_lines_stay():
    edges = [f"-----{edge} PRIVATE" + " KEY-----" for edge in ("BEGIN", "END")]
    mask = masker("tls.pem", "\n".join([edges[0], *KEY_LINES, edges[1]])).text
    assert mask("\n  ".join(KEY_LINES)) == "\n  ".join([MASK] * 3)


def test_a_value_across_two_chunks_goes():
    found = pickle.loads(pickle.dumps(masker(".env", f"A={WORD}")))
    data = b"x" * 3000 + WORD.encode() + b"y" * 3000
    for cut in (*range(2995, 3015), *range(4020, 4040)):
        chunks = [data[:cut], data[cut:]]
        assert b"".join(found.stream(chunks)) == data.replace(WORD.encode(), MASK.encode())
        assert found.holds(chunks)


@pytest.mark.timeout(60)
@pytest.mark.parametrize("name", [".env", "secrets/a.yaml", "secrets/a.json"])
@pytest.mark.parametrize(
    "unit", ["a", "A=", 'A="\n', "A='''\n", "[", " ", "\\\n", "a=\\\n", "://a:", "A", 'a="\\"\n']
)
def test_repetitive_files_and_text_are_not_quadratic(name, unit):
    text = unit * (200_000 // len(unit))
    assert masker(name, f"{text}b").text(f"{text} the end").endswith("the end")


_PIECES = st.sampled_from(
    [*(bytes([byte]) for byte in b"=:\"'\\\n\r {}[],#-|\xff"), b"PASSWORD", b"\\ud800", b"\xff\xfe"]
) | st.text(max_size=9).map(str.encode)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.sampled_from([".env", "keys/a.json", "keys/a.yaml", "keys/a.toml", "data/a"]),
    st.lists(_PIECES).map(b"".join),
)
def test_any_file_can_be_read_and_masking_keeps_the_lines(path, content):
    text = content.decode(errors="surrogateescape")
    assert masker(path, content).text(text).count("\n") == text.count("\n")
