import pytest
import secret_samples as samples
from hypothesis import given, settings
from hypothesis import strategies as st

from backtrail.privacy.redaction import MASK, redact

# Put together here, so that secret scanners do not take this file for a leak.
RANDOM = "q7Zp2LxV9" + "tB4mK8wR1cY6nH3" + "dF5gJ0sXa2Ue"
HEX = "9f86d081884c7d65" + "9a2feaa0c55ad015"
KEY_LINE = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC" * 2
BEGIN, END = (f"-----{edge} RSA PRIVATE" + " KEY-----" for edge in ("BEGIN", "END"))

SECRETS = [
    ("use {} for this", "sk-" + "ant-api03-" + RANDOM),
    ("用这个{}试试", "sk-" + HEX),
    ("use {}", "sk-" + "a" * 24),
    ("git push with {}", "ghp" + "_" + "a1" * 18),
    ("id {}", "AKIA" + "IOSFODNN7EXAMPLE"),
    ("here: {}", "wJalrXUtnFEMI/K7MDENG/" + "bPxRf1CYz8q2Lk9xT4"),
    ("slack {}", "xoxb" + "-1234567890-abcdefghij"),
    ("jwt {}", "eyJ" + "hbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl"),
    ("try {} now", RANDOM),
    ("postgres://app:{}@db.example/app", "p@ss-word"),
    ("curl -H 'Authorization: Bearer {}' x", "abcdefgh"),
    ("Authorization: Basic {}", "dXNlcjpwYXNz"),
    ("curl -u admin:{} x", "letmein"),
    ("mysql -u root -p{} app", "letmein"),
    ("export DB_PASSWORD={}", "letmein"),
    ("DB_PASS={} ./run", "letmein"),
    ("AWS_SECRET_ACCESS_KEY={}", "abcdefghijklmnop"),
    ("STRIPE_KEY={}", HEX),
    ('{{"apiKey": "{}"}}', "abcdefghij"),
    ('{{\\"password\\": \\"{}\\"}}', "letmein"),
    ("password = '{}'", "correct horse battery"),
    ("password: {}", "hunter2"),
    ("Server=x;Password={};Port=1", "letmein"),
    ("login --password {} --verbose", "letmein"),
    ("deploy --token={}", "abcdefghij"),
    ("my password is {}", "hunter2"),
    ("the API key is {}", HEX),
    ("use the token {} please", HEX),
    ("数据库密码是{}，别改", "Abc12345"),
    ("密钥：{}", HEX),
    ("İİİ password: {} end", "hunter2"),
    *(
        (template, "Tr0ub4dor9xQ")
        for template in [
            "**Password:** {}",
            "**Password**: `{}`",
            "| password | {} |",
            "| **API_KEY**   | `{}` | staging |",
            "密码：“{}”，别改",
            "密码是「{}」",
            "密码＝{}",
            "密码：\u3000{}",
            "把密码改成{}",
            'password: str = "{}"',
            'const apiKey: string = "{}";',
            'password = b"{}"',
            'password="""{}"""',
            'os.getenv("DB_PASSWORD", "{}")',
            "os.environ.get('API_TOKEN', '{}')",
            'process.env.DB_PASSWORD || "{}"',
            "<password>{}</password>",
            "- name: DB_PASSWORD\n  value: {}",
            'PASSWORD          = "{}"',
            "docker login -u me -p {} registry.example",
            "redis-cli -h db -a {} ping",
            "password is “{}”",
            "the password for the admin user is {} now",
            "change the password to {}",
            "password:\xa0{}",
        ]
    ),
    *(("DB_PASSWORD={}; make", secret) for secret in ["Abc(Tr0ub", "*Tr0ub", "ab;Tr0ub"]),
    ("Cookie: {}", "sid=abc; theme=dark"),
    ("a b\n{}\nc d", f"{BEGIN}\n{KEY_LINE}\nabc=\n{END}"),
    ("head of it:\n{}", f"{BEGIN}\n{KEY_LINE}\n{KEY_LINE}"),
    ("tail of it:\n{}\nc d", f"{KEY_LINE}\nabc=\n{END}"),
]
HARMLESS = [
    "token = get_token(request)",
    "max_tokens=4096, input_tokens: 123456789012",
    "password: str",
    "the password is wrong",
    "connect(password=password, token=self.token)",
    'api_key = os.environ["API_KEY"]',
    "API_KEY=$OPENAI_API_KEY PASSWORD=${DB_PASSWORD}",
    "commit 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b",
    "pi-session-2025-12-08T23-22-21-320Z_0db2eb3b-5ed8-4b70-88c6-a3f7104eb251.html",
    "id 123e4567-e89b-12d3-a456-426614174000",
    "packages/coding-agent/src/modes/Rpc2/TestBase64UrlEncoderForHttp2Frames.ts",
    "the task-runner-configuration-v2 and sk-learn",
    "https://example.com:8080/a?b=c and git@example.com:a/b.git",
    "12 passed, 1 failed; tests pass: 12/13",
    "PWD=/home/me/project key: value, sort key=name",
    "cache key is user_profile_v2",
    "USE_PASSWORD=true and PASSWORD=$(cat file)",
    "def login(user: str, password: str = None): pass the password to hash()",
    "| password | string | The user's password |",
    "cat /etc/passwd | base64",
    'fields = ["password", "username"]; os.getenv("TOKEN", "")',
    "<password>${DB_PASSWORD}</password>",
    "the password for admin is wrong",
    "**Password:** see the vault",
    "the login page; mkdir -p build",
    "修改密码页面，密钥管理",
]


@pytest.mark.parametrize(("template", "secret"), SECRETS + samples.SECRETS)
def test_a_secret_goes_and_its_surroundings_stay(template, secret):
    cleaned = redact(template.format(secret))
    assert cleaned == template.format(MASK)
    assert redact(cleaned) == cleaned


@pytest.mark.parametrize("text", HARMLESS + samples.HARMLESS)
def test_code_and_prose_stay_verbatim(text):
    assert redact(text) == text


@pytest.mark.timeout(60)
@pytest.mark.parametrize(
    "unit",
    [
        *("a", "key=", "sk-", "sk-a", "eyJ", "://a:", "token='", "mysql ", "aB3", "key:a."),
        *(BEGIN, END, "SECRET=", "token|", "<a</", " login ", "key for a ", "env('a"),
        *("password: a ", "password is ab ", "echo a ", "curl -u ", "zip -P", "ghp_", "a.1Q~"),
        *("sk-test-", "machine a login ", "?key=", "mongo -", "dt0c01.", "sk_a_", "a-B1-"),
    ],
)
def test_repetitive_text_is_not_quadratic(unit):
    assert redact(unit * (300_000 // len(unit)) + "\nthe last words").endswith("last words")


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text(), st.text())
def test_a_vendor_key_goes_whatever_surrounds_it(before, after):
    assert HEX not in redact(f"{before} sk-{HEX} {after}")


def test_the_documented_error_rates_hold():
    mangled = [text for text in samples.UNTUNED_HARMLESS if redact(text) != text]
    missed = [
        template
        for template, secret in samples.UNTUNED_SECRETS
        if redact(template.format(secret)) != template.format(MASK)
    ]
    assert len(mangled) <= 4 and len(missed) <= 8, (mangled, missed)
