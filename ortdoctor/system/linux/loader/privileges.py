"""Whether the kernel starts a program with more rights, which makes the loader distrust it."""

from __future__ import annotations

import os
import stat
import sys

from ortdoctor.system.files import Files


def raised_privileges(files: Files, program: str) -> str | None:
    """In words, for this user. Who would start a program in an image is not known."""
    status = files.stat(program)
    if sys.platform != "linux" or files.root or status is None:
        return None
    if not files.binary(program).is_program or os.statvfs(program).f_flag & os.ST_NOSUID:
        return None
    if status.st_mode & stat.S_ISUID and status.st_uid != os.getuid():
        return "is set-user-ID"
    if status.st_mode & stat.S_ISGID and status.st_gid != os.getgid():
        return "is set-group-ID"
    try:
        os.getxattr(program, "security.capability")
    except OSError:
        return None
    return "has capabilities from setcap" if os.getuid() else None
