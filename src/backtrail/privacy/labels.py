"""Finds secrets by the words around them, as in `DB_PASSWORD=x` or `mysql -px`."""

import re
from collections.abc import Iterator

Span = tuple[int, int]

# A shell or an env file ends a value only at a space, whatever punctuation it has.
_ASSIGNED = re.compile(
    r"(?:PASSWORD|PASSWD|PASSPHRASE|_PASS|_PWD|SECRET)="
    r"(?![\"'`\\$%<{]|(?i:true|false|none|null)\b)([!#-&(-_a-~]{3,512})(?<![;,)\\])"
)

_OPTIONS = r"(?: [^\n|;&]{0,120}?)?"
_ARGUMENT = r"""(?:'([^'\n]{1,256}+)|"([^"\n]{1,256}+)|([^\s"'|;&]{1,256}+))"""

# These run on the lower-cased text.
_LABEL = "(?:password|passwd|passphrase|secret|token|(?:api|access|secret)[_-]?key|密码|密钥)"
_IN_CONTEXT = {
    "://": r"://[^\s/:@]{0,256}+:([^\s/]{1,256})@",
    "hooks.slack.com": r"hooks\.slack\.com/services/([\w/]++)",
    "/webhooks/": r"/api/webhooks/(\d++/[\w-]++)",
    "bearer ": r"bearer ++(?=[a-z._-]{0,64}+\d|[\w.]{24})([\w.~+/=-]{8,}+)",
    "authorization": r"authorization\\?[\"']? ?[:=] ?\\?[\"']?"
    r"(?:basic|bearer|token) ([\w.~+/=-]++)",
    "cookie: ": r"cookie: ([\w.-]{1,64}+=[^\n\"']++)",
    "</": rf"<[\w.:-]{{0,32}}{_LABEL}>([^<\n]{{3,512}}+)</",
    "value:": rf"{_LABEL}[\"']?\n[ ]{{1,40}}+value: [\"']?([^\n\"']{{3,512}}+)",
    "env": rf"env(?:iron)?(?:\.get|\.fetch)?\([\"']\w{{0,48}}{_LABEL}[\"'], ?(?:default=)?"
    r"[\"']([^\n\"']{3,512}+)",
    "|": rf"{_LABEL}[*`]{{0,2}}+ {{0,40}}+\| {{0,40}}+`?"
    r"(?=[^\s|]{0,64}\d)([^\s|`]{6,128}+)`? {0,40}+\|",
    "sig=": r"[?&]sig=([\w%+/=]{16,}+)",
    "sentry": r"://([0-9a-f]{32})@",
    "identified ": r"identified (?:with \w{1,40}+ )?by '([^'\n]{1,256}+)'",
    "password '": r"(?:with|encrypted|login) password '([^'\n]{1,256}+)'",
    "machine ": r"machine \S{1,256}+\s{1,40}+login \S{1,256}+\s{1,40}+password (\S++)",
    "requirepass ": rf"requirepass {_ARGUMENT}",
    "pass:": r"-pass(?:in|out)? pass:([^\s\"']++)",
    "pass ": rf" -(?:store|key)pass {_ARGUMENT}",
    "auth": r"auth(?:=\(|\()[\"'][^\"'\n]{1,128}+[\"'], ?[\"']([^\"'\n]{1,256}+)",
    "define(": rf"define\( ?[\"']\w{{0,48}}{_LABEL}[\"'], ?[\"']([^\"'\n]{{3,512}}+)",
    " value=": rf"{_LABEL}\" value=\"([^\"\n]{{3,512}}+)",
}
# An option's case matters: `mysql -P` takes a port.
_IN_COMMANDS = {
    "curl ": rf"curl{_OPTIONS} (?:-u ?|--user[ =])[\"']?[^\s:]{{1,64}}+:([^\s\"']++)",
    "mysql": rf"mysql\w{{0,16}}+{_OPTIONS} -p{_ARGUMENT}",
    "mariadb": rf"mariadb[\w-]{{0,16}}+{_OPTIONS} -p{_ARGUMENT}",
    "mongo": rf"\bmongo(?:sh|dump|restore|import|export)?(?= -| mongo){_OPTIONS} -p {_ARGUMENT}",
    "sshpass": rf"sshpass -p ?{_ARGUMENT}",
    "redis-cli": rf"redis-cli{_OPTIONS} -a {_ARGUMENT}",
    " login ": rf" login{_OPTIONS} -p {_ARGUMENT}",
    "zip ": rf"zip{_OPTIONS} -P {_ARGUMENT}",
    "htpasswd": rf"htpasswd -\w{{0,4}}b\w{{0,4}} \S{{1,256}}+ \S{{1,64}}+ {_ARGUMENT}",
    "secret set": rf"secret set{_OPTIONS} (?:--body|-b) {_ARGUMENT}",
    "echo ": rf"echo {_ARGUMENT}[\"']? ?\| ?(?:sudo -S|[^\n|;&]{{0,120}}?--password-stdin)",
}
# Plain words after the label, up to the end of the line or of the sentence.
_PASSPHRASE = re.compile(
    r"pass(?:word|phrase)(?:[*\"']{0,2}+(?::\*{0,2}+| is:?| =(?= \w++ \w))) {1,8}+"
    r"([a-z]{2,40}+(?:[ -][a-z\d]{1,40}+){0,11}+)(?=[.!]?[ \t\r]{0,8}+(?:\n|\Z)|[.!] )"
)
_PROSE_WORDS = """
    a an the is are was be been not no and or of to in on at for from with by as if it its this that
    you your my our their must should can cannot will may please see use enter try again same too
    required optional missing empty blank wrong incorrect invalid valid expired changed set unset
    updated reset hashed encrypted hidden unknown weak strong short long ok fine needed
    str string text bytes any none null nil true false undefined password secret secretstr
"""
_PROSE = frozenset(_PROSE_WORDS.split())
_STAND_IN = re.compile(
    r"[${<].*|\[redacted.*|[*x.]{3,}|(?:pass(?:word)?|token|secret|your[_-][a-z_-]+)",
    re.IGNORECASE | re.DOTALL,
)
_PASSWORD_WORDS = ("password", "passwort", "passwd", "passphrase", "pwd", "pass", "密码", "口令")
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
_IDENTIFIER = re.compile(r"[a-z]{2,12}\d{0,3}(?:[_-][a-z]{1,12}\d{0,3})+\)?")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_NAME_START = re.compile(r"[\w-]*+", re.ASCII)
_MARKED_KEY = re.compile(r"(?:api|access|secret|private|account|license|master|signing)[ _-]?$")
_NAME_REACH = 48
_ASCII_LOWER = {code: code + 32 for code in range(ord("A"), ord("Z") + 1)}
_AS_ASCII = str.maketrans("“”「」『』‘’：＝\u3000\xa0", '""""""\'\':=  ')


def labelled_secrets(text: str) -> Iterator[Span]:
    lower = text.lower()
    if len(lower) != len(text):  # "İ" grows, and the offsets must agree.
        lower = text.translate(_ASCII_LOWER)
    if not text.isascii():
        lower = lower.translate(_AS_ASCII)
    yield from _named_values(text, lower)
    found = [*_ASSIGNED.finditer(text), *_PASSPHRASE.finditer(lower)]
    for searched, patterns in ((lower, _IN_CONTEXT), (text, _IN_COMMANDS)):
        for cue, pattern in patterns.items():
            # Compiled only when its cue turns up, which most hooks never see.
            found += re.finditer(pattern, searched) if cue in searched else ()
    for match in found:
        start, end = match.span(match.lastindex or 0)
        is_prose = match.re is _PASSPHRASE and not _PROSE.isdisjoint(match[1].split())
        if not (is_prose or _STAND_IN.fullmatch(text, start, end)):
            yield start, end


def _named_values(text: str, lower: str) -> Iterator[Span]:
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
        if lower[reach : name.start()].endswith(("?", "&")):  # A URL's parameter.
            end = start + len(text[start:end].partition("&")[0])
        marked = bool(_MARKED_KEY.search(lower, reach, name.start()))
        if _is_secret(name[0], whole_name, marked, found, text[start:end]):
            yield start, end
            done = end
        elif end - start > _NAME_REACH * 4:
            done = end - _NAME_REACH * 4  # Reading a long value once for each name is quadratic.


def _is_secret(word: str, name: str, marked: bool, found: re.Match[str], value: str) -> bool:
    if _STAND_IN.fullmatch(value) or value.isspace():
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
        is_given = is_variable or found["sign"] == "=" or found["quote"] or found["verb"]
        is_id = _UUID.fullmatch(value) and not is_variable
        return len(value) >= (16 if is_variable else 24) and opaque and bool(is_given) and not is_id
    # Words joined by hyphens or underscores name something, such as a token's type.
    if _IDENTIFIER.fullmatch(value) and not (is_variable or found["quote"] or name[:2] == "--"):
        if word not in _PASSWORD_WORDS:
            return False
        if not _PROSE.isdisjoint(re.split("[_)-]", value)):
            return False
    is_flag = name.startswith("--")
    if not (found["sign"] or found["verb"] or is_flag):
        return mixed and one_word and len(value) >= (7 if word in _PASSWORD_WORDS else 20)
    is_literal = bool(found["quote"] and found["sign"]) or is_variable or is_flag
    if word in _PASSWORD_WORDS:
        is_setting = found["sign"] and found.end("sign") == found.start("bare")
        is_word = value.rstrip(".?!:)").replace("_", "").replace("-", "").isalpha()
        is_name = value.lower().strip("_)") in name.lower()
        return len(value) >= 3 and not is_name and bool(is_literal or is_setting or not is_word)
    if is_literal:
        is_constant = value.isupper() and value.isalpha()
        return one_word and len(value) >= 8 and not (value.isdigit() or is_constant)
    return one_word and ((mixed and len(value) >= 10) or (value.isalnum() and len(value) >= 32))
