"""One file in, facts out."""

from __future__ import annotations

import errno
import os
import stat
import sys
from typing import BinaryIO

from ortdoctor.facts.snapshot.linking import Binary

if sys.platform == "win32":
    from ortdoctor.system.binaries.windows_alias import alias_target, is_alias

ELF_MAGIC = b"\x7fELF"


def is_macho(start: bytes) -> bool:
    """By eight bytes. A Java class begins as a universal file does, but with a larger number."""
    if start.startswith((b"\xca\xfe\xba\xbe", b"\xca\xfe\xba\xbf")):
        return 0 < int.from_bytes(start[4:8], "big") < 20
    return start.startswith((b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe"))


def open_regular(host_path: str) -> BinaryIO:
    """Open for reading. Anything but a regular file is an OSError, so a FIFO never blocks."""
    try:
        status = os.stat(host_path)
    except ValueError as error:  # a NUL, or a character that the file system cannot encode
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT)) from error
    mode = status.st_mode
    if sys.platform == "win32" and is_alias(status):
        return open(alias_target(host_path), "rb")
    if stat.S_ISDIR(mode):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
    if not stat.S_ISREG(mode):
        raise OSError(errno.EINVAL, "Not a regular file")
    return open(host_path, "rb")


def read_binary(host_path: str) -> Binary:
    """The headers of an ELF, PE or Mach-O file, recognised by content. It never raises."""
    try:
        with open_regular(host_path) as stream:
            return _read(stream, host_path, os.fstat(stream.fileno()).st_size)
    except IsADirectoryError:
        return Binary(host_path, "other", damage="a folder, not a file")
    except OSError as error:
        return Binary(host_path, "other", unreadable=error.strerror or str(error))


def _read(stream: BinaryIO, path: str, size: int) -> Binary:
    start = stream.read(256)
    stream.seek(0)
    if start.startswith(ELF_MAGIC):
        from ortdoctor.system.binaries.elf import read_elf

        return read_elf(stream, path, size)
    if start.startswith(b"MZ"):
        from ortdoctor.system.binaries.pe import read_pe

        return read_pe(stream, path, size)
    if is_macho(start):
        from ortdoctor.system.binaries.macho import read_macho

        return read_macho(stream, path, size)
    return Binary(path, "other", size, damage=_what_it_is_instead(start))


def _what_it_is_instead(start: bytes) -> str:
    if not start:
        return "an empty file"
    if start.startswith(b"version https://git-lfs"):
        return "a Git LFS pointer, not a library"
    if start.startswith(b"#!"):
        return "a script, not a binary"
    if start.startswith(b"\xca\xfe\xba\xbe"):
        return "a Java class, not a library"
    if start.startswith(b"!<arch>"):
        return "a static archive, not a shared library"
    if all(byte in b"\t\r\n" or 32 <= byte < 127 for byte in start):
        return "a text file, not a library"
    return "not an ELF or PE file"
