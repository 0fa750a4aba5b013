"""What a private file's path says about how much of its content is secret."""

import re
from enum import IntEnum

from backtrail import os_path, paths

_SECRET_NAME = re.compile(
    rb"""\.env(\.(?!(example|sample|template|dist)$).*)? | .*\.env | \.envrc
    | \.netrc | \.npmrc | \.pypirc | \.pgpass | \.htpasswd | \.git-credentials | \.dev\.vars
    | id_(rsa|dsa|ecdsa|ed25519)(_sk)? | .*\.(pem|key|p12|pfx|jks|keystore|kdbx|tfvars|tfstate)
    | \.?(credentials|secrets?)(\.(json|ya?ml|toml|ini|txt))? | kubeconfig
    | (service[-_]?account|client[-_]secret).*\.json | settings\.local\.json""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
# The rest run on the lower-cased path.
_SECRET_WORD = re.compile(
    rb"(?<![a-z])(?:secrets?|credentials?|creds|passwords?|passwd|passphrase|token|(?:api)?keys?"
    rb"|private|vault|env|netrc|ssh|aws)(?![a-z])"
)
_OUTPUT_FOLDER = re.compile(
    rb"(?:^|/)\.?(?:dist|build|out|target|bin|obj|coverage|htmlcov|next|nuxt|logs?|vendor|git"
    rb"|_?site|_build|node_modules|site-packages|generated)/"
)
_NO_SETTINGS = re.compile(
    rb"\.(?:log(?:\.\d+)?|out|err|pid|lock|map|min\.js|html?|css|svg|diff|patch|orig|rej|jsonl"
    rb"|png|jpe?g|gif|webp|pdf|zip|gz|zst|db|sqlite3?|parquet|npy|pt|bin|wav|mp[34]"
    rb"|example|sample|template|dist)$"
)
_CODE = re.compile(
    rb"\.(?:py|[cm]?[jt]sx?|rb|php|go|rs|java|kt|swift|c|h|cc|cpp|cs|exs?|lua|sh|ps1|sql|vue)"
    rb"(?:\.bak|~)?$"
)
_SETTINGS_WORD = re.compile(rb"conf|settings|local")
_LOCAL_SETTINGS = re.compile(rb"(?<![a-z])local(?![a-z]).*\.(?:ya?ml|toml|json)$|\.(?:ini|cfg)$")


class Secrecy(IntEnum):
    NONE = 0
    """Logs, build output and code, which repeat ordinary source lines."""
    LABELLED = 1
    """Values with a name such as `password` are secret, and so is a file's only line."""
    ALL = 2
    """The file is there to hold secrets."""


MAX_BYTES = {Secrecy.NONE: 0, Secrecy.LABELLED: 64 << 10, Secrecy.ALL: 1 << 20}
"""A larger file is data, and gives no values."""


def has_secret_name(name: bytes) -> bool:
    return _SECRET_NAME.fullmatch(name) is not None


def is_named_for_secrets(name: bytes) -> bool:
    """Whatever folder it is in."""
    return secrecy_of(b"any/" + name) is Secrecy.ALL


def secrecy_of(path: bytes) -> Secrecy:
    folder, name = paths.split(path.lower())
    if has_secret_name(name):
        return Secrecy.ALL
    if os_path.isabs(path):
        # The folders further up, such as macOS's /private, say nothing about the file.
        folder = paths.split(folder)[1]
    if _NO_SETTINGS.search(name) or _OUTPUT_FOLDER.search(folder + b"/"):
        return Secrecy.NONE
    is_named = _SECRET_WORD.search(paths.join(folder, name))
    if _CODE.search(name):
        return Secrecy.LABELLED if is_named or _SETTINGS_WORD.search(name) else Secrecy.NONE
    is_local = not folder and _LOCAL_SETTINGS.search(name)
    return Secrecy.ALL if is_named or is_local else Secrecy.LABELLED
