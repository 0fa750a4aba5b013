"""Takes secrets out of text before it is stored.

Every pattern starts at a literal or at the start of a run, and none gives back more than a bounded
part of what it has matched, so the time is linear in the text.
Redacting twice changes nothing more.
"""

import re
from collections.abc import Iterator

MASK = "[redacted]"

_Span = tuple[int, int]

_VENDOR_TOKEN = re.compile(
    r"""(?<![A-Za-z0-9])(?:
        (?:sk|pk|rk)[-_](?:live|test|ant|proj|or|svcacct|admin)[-_][\w-]{12,}+
      | sk[-_](?=[A-Za-z_-]{0,64}+\d)[\w-]{16,}+ | sk-[A-Za-z]{20,}+
      | (?:gh[pousr]|gsk|hf|npm|r8|whsec|sbp|shp(?:at|ss|ca)|lin_api|do[opr]_v1|ntn|xai|pplx|tvly)
        [-_][A-Za-z0-9]{20,}+
      | (?:github_pat_|glpat-|glrt-|pypi-Ag|dckr_pat_|hv[sb]\.|AIza|GOCSPX-|ya29\.)[\w-]{16,}+
      | (?:xox[abeprs]|xapp)-[\w-]{10,}+
      | (?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}(?![A-Za-z0-9])
      | (?:LTAI|AKID|AGE-SECRET-KEY-)[A-Za-z0-9]{12,}+
      | dapi[0-9a-f]{32} | SG\.[\w-]{16,64}+\.[\w-]{16,}+
      | eyJ[\w-]{8,}+(?:\.[\w-]++){0,4}+
      | \d{8,10}:AA[\w-]{30,}+
    )""",
    re.VERBOSE | re.ASCII,
)
_LONG_RUN = re.compile(r"[\w+/=.:-]{16,}+", re.ASCII)
_OPAQUE = re.compile(r"[\w+/-]{32,}+=*+", re.ASCII)
_WORDS = re.compile(r"[A-Z]?[a-z]{3,}+|[A-Z]{4,}+(?![a-z])|[0-9a-f]{7,}+|\d{4,}+")

_KEY_EDGE = re.compile(r"-----(BEGIN|END) [A-Z0-9 ]{0,32}PRIVATE KEY(?: BLOCK)?-----")
_KEY_BODY = re.compile(r"(?:\s|\\[nr]|[\w-]{1,20}: [^\n]{0,80}+|[A-Za-z0-9+/=]{16,}+)*+")

# A shell or an env file ends a value only at a space, whatever punctuation it has.
_ASSIGNED = re.compile(
    r"(?:PASSWORD|PASSWD|PASSPHRASE|_PASS|_PWD|SECRET)="
    r"(?![\"'`\\$%<{]|(?i:true|false|none|null)\b)([!#-&(-_a-~]{3,512})(?<![;,)\\])"
)

# These run on the lower-cased text.
_LABEL = "(?:password|passwd|passphrase|secret|token|(?:api|access|secret)[_-]?key|密码|密钥)"
_IN_CONTEXT = [
    (cue, re.compile(pattern))
    for cue, pattern in {
        "://": r"://[^\s/:@]{0,256}+:([^\s/]{1,256})@",
        "hooks.slack.com": r"hooks\.slack\.com/services/([\w/]++)",
        "/webhooks/": r"/api/webhooks/(\d++/[\w-]++)",
        "bearer ": r"bearer ++(?=[a-z._-]{0,64}+\d|[\w.-]{24})([\w.~+/=-]{8,}+)",
        "authorization": r"authorization\\?[\"']? ?[:=] ?\\?[\"']?"
        r"(?:basic|bearer|token) ([\w.~+/=-]++)",
        "cookie: ": r"cookie: ([\w.-]{1,64}+=[^\n\"']++)",
        "curl ": r" (?:-u ?|--user[ =])[\"']?[^\s:]{1,64}+:([^\s\"']++)",
        "mysql": r"mysql[^\n|;&]{0,120}? -p([^\s]++)",
        "sshpass": r"sshpass -p ?(\S++)",
        "redis-cli": r"redis-cli[^\n|;&]{0,120}? -a [\"']?([^\s\"']++)",
        " login ": r" login(?: [^\n|;&]{0,120}?)? -p [\"']?([^\s\"']++)",
        "</": rf"<[\w.:-]{{0,32}}{_LABEL}>([^<\n]{{3,512}}+)</",
        "value:": rf"{_LABEL}[\"']?\n[ ]{{1,40}}+value: [\"']?([^\n\"']{{3,512}}+)",
        "env": rf"env(?:iron)?(?:\.get|\.fetch)?\([\"']\w{{0,48}}{_LABEL}[\"'], ?(?:default=)?"
        r"[\"']([^\n\"']{3,512}+)",
        "|": rf"{_LABEL}[*`]{{0,2}}+ {{0,40}}+\| {{0,40}}+`?"
        r"(?=[^\s|]{0,64}\d)([^\s|`]{6,128}+)`? {0,40}+\|",
        "sig=": r"[?&]sig=([\w%+/=]{16,}+)",
    }.items()
]
_PASSWORD_WORDS = ("password", "passwd", "passphrase", "pwd", "pass", "密码", "口令")
_KEY_WORDS = ("secret", "token", "key", "credential", "auth", "密钥", "秘钥", "令牌")
_NAME = re.compile("|".join(_PASSWORD_WORDS + _KEY_WORDS))
_VALUE = re.compile(
    r"""(?P<suffix>s?(?:[_-]?(?:key|base|id|value|string|prod|dev|\d{1,3})){0,2})
    (?:\\?["'`*\]]{0,2}+(?::[ ]?&?(?:str|string|bytes|secretstr)\b)?[ \t]{0,40}+
        (?P<sign>:=|=>|[:=>]|(?:\|\||\?\?)(?=[ ]["']))(?![=:])(?:\*\*(?=[ \t]))?
      | (?:[ ](?:for|of)(?:[ ][\w@.-]{1,40}+){1,3}?)?
        [ ]?(?P<verb>is\b:?|to(?=[ ]["'`]|[ ][a-z]++\d)|(?:改成|[改设]置?为|[是为]):?)
      | [ ])
    [ \t]{0,40}+
    (?:[bru]?\\?(?P<quote>["'`])(?:(?P=quote){2})?(?P<quoted>(?:(?!\\?(?P=quote))[^\n]){1,512}+)
      | (?P<bare>[!#-&(-+\--:<-_a-~]++))""",
    re.VERBOSE,
)
_NOT_A_VALUE = re.compile(
    r"[$%<{\[(*-].*|\.{0,2}/[\w./-]*|~/.*|https?://.*|[A-Za-z_][\w.]*[(\[<].*"
    r"|[A-Za-z_]+(?:\.[A-Za-z_]\w*)+\W*|[A-Z]+(?:_[A-Z0-9]+)+"
    r"|(?i:true|false|none|null|nil|undefined|str|string|bytes|required|optional)\W*"
)
_NAME_START = re.compile(r"[\w-]*+", re.ASCII)
_MARKED_KEY = re.compile(r"(?:api|access|secret|private|account|license|master|signing)[ _-]?$")
_NAME_REACH = 48
_ASCII_LOWER = {code: code + 32 for code in range(ord("A"), ord("Z") + 1)}
_AS_ASCII = str.maketrans("“”「」『』‘’：＝\u3000\xa0", '""""""\'\':=  ')


def redact(text: str) -> str:
    """`text` with each key, token and password that can be recognised replaced by a mask."""
    pieces, done = [], 0
    for start, end in sorted(secret_spans(text)):
        if start >= done:
            pieces += [text[done:start], MASK]
        done = max(done, end)
    return "".join(pieces) + text[done:]


def secret_spans(text: str) -> list[_Span]:
    lower = text.lower()
    if len(lower) != len(text):  # "İ" grows, and the offsets must agree.
        lower = text.translate(_ASCII_LOWER)
    if not text.isascii():
        lower = lower.translate(_AS_ASCII)
    spans = [*_private_keys(text), *_tokens(text), *_named_values(text, lower)]
    spans += (assigned.span(1) for assigned in _ASSIGNED.finditer(text))
    for cue, pattern in _IN_CONTEXT:
        if cue in lower:
            spans += (m.span(1) for m in pattern.finditer(lower) if m[1][0] not in "${<")
    return spans


def _private_keys(text: str) -> Iterator[_Span]:
    """A key that was cut off at either end is still a key."""
    done = 0
    for edge in _KEY_EDGE.finditer(text):
        if edge[1] == "BEGIN":
            body = _KEY_BODY.match(text, edge.end())
            yield edge.start(), body.end() if body else edge.end()
            done = edge.start()
        else:
            lines = text[done : edge.start()].split("\n")
            opened = _KEY_EDGE.match(text, done, edge.start())
            start = edge.start() - len(lines.pop())
            while lines and " " not in lines[-1].strip():
                start -= len(lines.pop()) + 1
            yield done if opened else start, edge.end()
            done = edge.end()


def _tokens(text: str) -> Iterator[_Span]:
    for run in _LONG_RUN.finditer(text):
        yield from (token.span() for token in _VENDOR_TOKEN.finditer(text, *run.span()))
        for opaque in _OPAQUE.finditer(text, *run.span()):
            if looks_random(opaque[0]):
                yield opaque.span()


def looks_random(run: str) -> bool:
    """Mixed case with digits, and mostly not words, numbers or hashes, as names and paths are."""
    rarer_case = min(sum(map(str.islower, run)), sum(map(str.isupper, run)))
    if rarer_case < len(run) / 8 or not any(map(str.isdigit, run)):
        return False
    return sum(map(len, _WORDS.findall(run))) < 0.55 * len(run.replace("/", "").replace("-", ""))


def _named_values(text: str, lower: str) -> Iterator[_Span]:
    """The values of `DB_PASSWORD=x`, `"apiKey": "x"`, `--token x` and `my password is x`."""
    done = 0
    for name in _NAME.finditer(lower):
        found = _VALUE.match(lower, name.end()) if name.start() >= done else None
        if not found:
            continue
        start, end = found.span("quoted" if found["quote"] else "bare")
        reach = max(0, name.start() - _NAME_REACH)
        prefix = _NAME_START.match(text[reach : name.start()][::-1])
        whole_name = text[name.start() - (prefix.end() if prefix else 0) : found.end("suffix")]
        marked = bool(_MARKED_KEY.search(lower, reach, name.start()))
        if _is_secret(name[0], whole_name, marked, found, text[start:end]):
            yield start, end
            done = end
        elif end - start > _NAME_REACH * 4:
            done = end - _NAME_REACH * 4  # Reading a long value once for each name is quadratic.


def _is_secret(word: str, name: str, marked: bool, found: re.Match[str], value: str) -> bool:
    if value.startswith(MASK[:-1]) or value.isspace():
        return False
    mixed = any(map(str.isdigit, value)) and any(map(str.isalpha, value))
    if _NOT_A_VALUE.fullmatch(value) and not (found["quote"] and mixed and value[0] not in "${<"):
        return False
    one_word = " " not in value
    # Bare "key", "pass" and "auth" name many things that are no secret.
    vague = word in ("key", "auth", "pass", "pwd") and not marked
    vague = vague and not name.upper().endswith(("_PASS", "_PWD"))
    is_variable = name.isupper() and found["sign"] == "="
    if vague:
        opaque = sum(map(str.isdigit, value)) >= 4 and mixed and one_word and "." not in value
        return len(value) >= (16 if is_variable else 24) and opaque
    is_flag = name.startswith("--")
    if not (found["sign"] or found["verb"] or is_flag):
        return mixed and one_word and len(value) >= (6 if word in _PASSWORD_WORDS else 20)
    is_literal = bool(found["quote"] and found["sign"]) or is_variable or is_flag
    if word in _PASSWORD_WORDS:
        is_setting = found["sign"] and found.end("sign") == found.start("bare")
        is_word = value.rstrip(".?!:)").replace("_", "").replace("-", "").isalpha()
        is_name = value.lower().strip("_)") in name.lower()
        return len(value) >= 3 and not is_name and bool(is_literal or is_setting or not is_word)
    if is_literal:
        return one_word and len(value) >= 8 and not value.isdigit()
    return one_word and ((mixed and len(value) >= 10) or (value.isalnum() and len(value) >= 32))
