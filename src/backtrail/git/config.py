"""Asks git for the settings that matter here, and learns which files they came from."""

import os
from typing import NamedTuple

from backtrail import os_path
from backtrail.git.answers import Watch
from backtrail.git.program import Git


class Config(NamedTuple):
    excludes_file: bytes | None = None
    ignore_case: bool = False
    is_sparse: bool = False
    overrides: tuple[tuple[bytes, bytes], ...] = ()
    """Settings that turn off each filter and hook that the configuration defines."""


def user_files(git: Git) -> list[bytes]:
    environment = git.environment
    files = [environment["XDG_CONFIG_HOME"] + "/git/config", environment["HOME"] + "/.gitconfig"]
    if "GIT_CONFIG_GLOBAL" in environment:
        files = [environment["GIT_CONFIG_GLOBAL"]]
    return list(map(os.fsencode, [*files, environment.get("GIT_CONFIG_SYSTEM", "/etc/gitconfig")]))


def ask_config(git: Git, watch: Watch, head_files: list[bytes]) -> Config:
    fields = git.run("config", "--list", "--show-origin", "-z").split(b"\0")
    keys = set()
    for origin, entry in zip(fields[::2], fields[1::2], strict=False):
        key, _, value = entry.partition(b"\n")
        keys.add(key)
        file = origin.removeprefix(b"file:")
        watch(file)
        # An included file that is empty or missing is no origin, but may become one.
        if key.startswith((b"include.", b"includeif.")):
            home = os.fsencode(git.environment["HOME"])
            included = home + value[1:] if value.startswith(b"~/") else value
            watch(os_path.join(os_path.dirname(file), included))
        if key.startswith(b"includeif.onbranch:"):
            watch(*head_files)

    def get(key: bytes, kind: str) -> bytes | None:
        return git.run("config", "-z", f"--type={kind}", key)[:-1] if key in keys else None

    return Config(
        get(b"core.excludesfile", "path"),
        get(b"core.ignorecase", "bool") == b"true",
        get(b"core.sparsecheckout", "bool") == b"true",
        tuple(sorted({override for key in keys for override in _overrides_for(key)})),
    )


def _overrides_for(key: bytes) -> list[tuple[bytes, bytes]]:
    section = key.rpartition(b".")[0]
    if section.startswith(b"filter."):
        return [(section + name, b"") for name in (b".clean", b".process", b".required")]
    return [(section + b".enabled", b"false")] if section.startswith(b"hook.") else []
