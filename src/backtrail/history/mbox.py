"""Writes commits as mail that plain `git am` takes, whatever the prompts and files hold."""

import base64
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from email.header import Header
from email.utils import format_datetime
from functools import partial
from pathlib import Path
from tempfile import SpooledTemporaryFile

from backtrail.history.export import Commit
from backtrail.history.patch_writer import write_patch
from backtrail.history.reader import Reader
from backtrail.text.display import plain

_SPOOL_BYTES = 8 << 20
_BLOCK_BYTES = 57 * 1024
"""Whole lines of base64."""
_UNTITLED = {
    "turn": "Turn",
    "outside": "Edits made outside the agent, entry",
    "rollback": "Rollback, entry",
    "restore": "Restore, entry",
    "redo": "Redo, entry",
}
# What git would take for the start of the patch, of another mail, or for a header.
_SPECIAL_LINE = re.compile(
    r"^(?=---|diff -|Index: |>?From[ :]|Subject:|Date:|\[PATCH\])", re.M | re.I
)
_STRIPPED_FROM_SUBJECT = re.compile(r"\[|:|re:", re.I)


def write_mailbox(reader: Reader, commits: Sequence[Commit], scratch: Path) -> Iterator[bytes]:
    for number, commit in enumerate(commits, 1):
        subject, body = _message(commit)
        with SpooledTemporaryFile(_SPOOL_BYTES, dir=str(scratch)) as spool:
            spool.write(f"{body}\n---\n".encode())
            has_returns = False
            for piece in write_patch(reader, commit.files()):
                has_returns = has_returns or b"\r" in piece
                spool.write(piece)
            # Git strips carriage returns from mail that is not encoded.
            encoding = "base64" if has_returns else "8bit"
            yield _headers(commit, f"[PATCH {number}/{len(commits)}]", subject, encoding)
            spool.seek(0)
            blocks = iter(partial(spool.read, _BLOCK_BYTES), b"")
            yield from map(base64.encodebytes, blocks) if has_returns else blocks
            yield b"\n"


def _message(commit: Commit) -> tuple[str, str]:
    origin = commit.origin
    if origin is None:
        return "Changes whose entries are no longer kept", ""
    text = plain(origin.text.replace("\r\n", "\n").strip(), keep="\n\t")
    title = f"{_UNTITLED[origin.kind]} {origin.entry}"
    if origin.kind != "turn" or not text:
        text = f"{title}\n{text}"
    subject, _, body = text.partition("\n")
    if _STRIPPED_FROM_SUBJECT.match(subject):
        subject = f'"{subject}"'
    if commit.continued:
        subject += " (continued)"
    return subject, _SPECIAL_LINE.sub(" ", body.strip("\n"))


def _headers(commit: Commit, counter: str, subject: str, encoding: str) -> bytes:
    origin = commit.origin
    host = re.sub(r"[^\w-]", "", origin.host or "", flags=re.ASCII) if origin else ""
    author = f"{host} via Backtrail" if host and origin and origin.kind == "turn" else "Backtrail"
    if not subject.isascii() or "=?" in subject:
        subject = Header(subject, "utf-8").encode()
    return (
        f"From {'0' * 40} Mon Sep 17 00:00:00 2001\n"
        f"From: {author} <backtrail@localhost>\n"
        f"Date: {format_datetime((origin.time if origin else datetime.now(UTC)).astimezone())}\n"
        f"Subject: {counter} {subject}\n"
        "MIME-Version: 1.0\n"
        "Content-Type: text/plain; charset=UTF-8\n"
        f"Content-Transfer-Encoding: {encoding}\n\n"
    ).encode()
