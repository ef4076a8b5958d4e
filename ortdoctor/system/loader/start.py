"""Picks the model of the loader that would start a file."""

from __future__ import annotations

from collections.abc import Mapping

from ortdoctor.system.files import Files
from ortdoctor.system.linux.loader.libc import libc_of
from ortdoctor.system.loader.base import Process


def start_process(
    files: Files, executable: str, environment: Mapping[str, str], working_folder: str
) -> Process | None:
    """None where no model applies: Android, a static program, or not a binary."""
    binary = files.binary(executable)
    if binary.format == "pe":
        from ortdoctor.system.windows.loader.model import WindowsProcess

        return WindowsProcess(files, executable, environment, working_folder)
    if binary.format == "macho" and not binary.damage:
        from ortdoctor.system.macos.dyld import DyldProcess

        return DyldProcess(files, executable, environment, working_folder)
    if binary.format != "elf" or (binary.is_program and not binary.interpreter):
        return None
    libc = libc_of(files, executable)
    # Away from its system, nothing can be said of a musl program's libraries. Nor can it of one
    # that was built for glibc and given musl's loader, since single symbols decide that.
    is_at_home = libc.version is not None or files.root is not None
    if libc.name == "musl" and is_at_home and "libc.so.6" not in binary.needed:
        from ortdoctor.system.linux.loader.musl import MuslProcess

        return MuslProcess(files, executable, environment, working_folder)
    if libc.name not in ("glibc", None):
        return None
    from ortdoctor.system.linux.loader.glibc import GlibcProcess

    return GlibcProcess(files, executable, environment, working_folder)
