"""Picks the model of the loader that would start a file."""

from __future__ import annotations

from collections.abc import Mapping

from ortdoctor.system.files import Files
from ortdoctor.system.linux.loader.libc import libc_of
from ortdoctor.system.loader.base import Process


def start_process(
    files: Files, executable: str, environment: Mapping[str, str], working_folder: str
) -> Process | None:
    """None where no model applies: musl, Android, a static program, or not a binary."""
    binary = files.binary(executable)
    if binary.format == "pe":
        from ortdoctor.system.windows.loader.model import WindowsProcess

        return WindowsProcess(files, executable, environment, working_folder)
    if binary.format != "elf" or (binary.is_program and not binary.interpreter):
        return None
    if libc_of(files, executable).name not in ("glibc", None):
        return None
    from ortdoctor.system.linux.loader.glibc import GlibcProcess

    return GlibcProcess(files, executable, environment, working_folder)
