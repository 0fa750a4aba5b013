"""Access lists, written in the Security Descriptor Definition Language."""

import msvcrt
from contextlib import suppress
from functools import cache
from typing import Any

import win32api
import win32security as security

from backtrail.platform.windows.calls import READ_CONTROL, WRITE_DAC, as_os_error, opened

_DACL = security.DACL_SECURITY_INFORMATION


def _parse(text: str) -> Any:
    return security.ConvertStringSecurityDescriptorToSecurityDescriptor(text, 1)


@cache
def _own(kind: int) -> str:
    token = security.OpenProcessToken(win32api.GetCurrentProcess(), security.TOKEN_QUERY)
    return str(security.ConvertSidToStringSid(security.GetTokenInformation(token, kind)[0]))


def for_owner_alone() -> Any:
    """For a new pipe. The label keeps an ordinary process out of one run as administrator."""
    user, level = _own(security.TokenUser), _own(security.TokenIntegrityLevel)
    attributes = security.SECURITY_ATTRIBUTES()
    attributes.SECURITY_DESCRIPTOR = _parse(f"D:P(A;;FA;;;{user})S:(ML;;NWNR;;;{level})")
    attributes.bInheritHandle = False
    return attributes


def close_folder(path: str) -> None:
    """To all but this user and the system, with everything that it holds."""
    wanted = own_entries(_parse(f"D:P(A;OICI;FA;;;{_own(security.TokenUser)})(A;OICI;FA;;;SY)"))
    with opened(path, READ_CONTROL | WRITE_DAC) as descriptor:
        if read(descriptor) != wanted:
            # FAT has no access lists, and answers with a code that is no refusal.
            try:
                write(descriptor, wanted)
            except PermissionError:
                raise
            except OSError:
                return


def own_entries(descriptor: Any) -> str:
    """What someone has set on a file itself. Empty if it has only what its folder gives."""
    control, entries = (
        descriptor.GetSecurityDescriptorControl()[0],
        descriptor.GetSecurityDescriptorDacl(),
    )
    is_protected = control & security.SE_DACL_PROTECTED
    # Without either flag, inherited entries are not marked as such.
    if entries is None or not (is_protected or control & security.SE_DACL_AUTO_INHERITED):
        return ""
    for index in reversed(range(entries.GetAceCount())):
        # pywin32 cannot read conditional entries, which then count as the file's own.
        with suppress(NotImplementedError):
            if not is_protected and entries.GetAce(index)[0][1] & security.INHERITED_ACE:
                entries.DeleteAce(index)
    if not (is_protected or entries.GetAceCount()):
        return ""
    own = security.SECURITY_DESCRIPTOR()
    own.SetSecurityDescriptorDacl(True, entries, False)
    text = security.ConvertSecurityDescriptorToStringSecurityDescriptor(own, 1, _DACL)
    return ("D:P" if is_protected else "D:") + str(text).removeprefix("D:")


def read(descriptor: int) -> str:
    with as_os_error():
        return own_entries(
            security.GetKernelObjectSecurity(msvcrt.get_osfhandle(descriptor), _DACL)
        )


def write(descriptor: int, text: str) -> None:
    """Takes what `read` gives."""
    inheritance = (
        security.PROTECTED_DACL_SECURITY_INFORMATION
        if text.startswith("D:P")
        else security.UNPROTECTED_DACL_SECURITY_INFORMATION
    )
    with as_os_error():
        # No list at all would let everyone in.
        entries = (_parse(text).GetSecurityDescriptorDacl() if text else None) or security.ACL()
        handle, kind = msvcrt.get_osfhandle(descriptor), security.SE_FILE_OBJECT
        security.SetSecurityInfo(handle, kind, _DACL | inheritance, None, None, entries, None)
