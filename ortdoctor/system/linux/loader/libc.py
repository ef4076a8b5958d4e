"""Which C library a binary is built for, and which release of it the target has."""

from __future__ import annotations

import posixpath
import re
from typing import NamedTuple

from ortdoctor.facts.snapshot.linking import Binary
from ortdoctor.system.files import Files

LARGEST_LIBC = 32 << 20

# The ABI fixes these paths. A library names no interpreter, so its machine's is assumed.
_GLIBC_INTERPRETERS = {
    ("x86-64", 64): "/lib64/ld-linux-x86-64.so.2",
    ("x86", 32): "/lib/ld-linux.so.2",
    ("aarch64", 64): "/lib/ld-linux-aarch64.so.1",
    ("arm", 32): "/lib/ld-linux-armhf.so.3",
    ("ppc64", 64): "/lib64/ld64.so.2",
    ("s390", 64): "/lib/ld64.so.1",
    ("riscv", 64): "/lib/ld-linux-riscv64-lp64d.so.1",
}
_MUSL_MACHINES = {"x86-64": "x86_64", "x86": "i386", "arm": "armhf"}


class Libc(NamedTuple):
    name: str | None  # "glibc", "musl" or "bionic"; None if the file does not tell
    version: str | None  # None too if that C library is not there


def libc_wanted(binary: Binary) -> str | None:
    """From the file's own headers."""
    interpreter = posixpath.basename(binary.interpreter or "")
    versions = [version for names in binary.versions_needed.values() for version in names]
    if interpreter.startswith("ld-musl-"):
        return "musl"
    if interpreter.startswith("linker") or "LIBC" in binary.versions_needed.get("libc.so", ()):
        return "bionic"
    if "libc.so.6" in binary.needed or any(name.startswith("GLIBC_") for name in versions):
        return "glibc"
    if any(name == "libc.so" or name.startswith("libc.musl-") for name in binary.needed):
        return "musl"
    return "glibc" if interpreter.startswith(("ld-linux", "ld64.so")) else None


def glibc_interpreter(binary: Binary) -> str | None:
    return binary.interpreter or _GLIBC_INTERPRETERS.get((binary.machine or "", binary.bits or 0))


def musl_machine(binary: Binary) -> str | None:
    return _MUSL_MACHINES.get(binary.machine or "", binary.machine)


def musl_interpreter(binary: Binary) -> str:
    return binary.interpreter or f"/lib/ld-musl-{musl_machine(binary)}.so.1"


def libc_of(files: Files, executable: str) -> Libc:
    """The C library that would run this file. Nothing is executed."""
    binary = files.binary(executable)
    name = libc_wanted(binary)
    if name == "musl":
        return _musl(files, musl_interpreter(binary))
    interpreter = glibc_interpreter(binary)
    if name != "glibc" or interpreter is None:
        return Libc(name, None)
    real = files.realpath(interpreter)
    if posixpath.basename(real).startswith("ld-musl-"):  # Alpine's libc6-compat
        return _musl(files, real)
    return Libc(name, glibc_version(files, real, files.read_bytes(real, LARGEST_LIBC) or b""))


def has_musl(files: Files) -> bool:
    return any(name.startswith("ld-musl-") for name in files.listdir("/lib"))


def glibc_version(files: Files, interpreter: str, content: bytes) -> str | None:
    """ld.so states its release from 2.33 on; before that, the libc beside it does."""
    banner = re.compile(rb"release version (\d{1,3}\.\d{1,3})")
    found = banner.search(content)
    if content and not found:
        libc = posixpath.join(posixpath.dirname(files.realpath(interpreter)), "libc.so.6")
        found = banner.search(files.read_bytes(libc, LARGEST_LIBC) or b"")
    return found[1].decode() if found else None


def _musl(files: Files, interpreter: str) -> Libc:
    content = files.read_bytes(interpreter, LARGEST_LIBC) or b""
    found = re.search(rb"\0(1\.\d{1,2}\.\d{1,2})(?:[-_][!-~]{1,40})?\0", content)
    return Libc("musl", found[1].decode() if found else None)
