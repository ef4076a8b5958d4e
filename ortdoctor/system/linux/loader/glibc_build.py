"""What was compiled into the target's ld.so: its folders, its cache and its release."""

from __future__ import annotations

import re

from ortdoctor.facts.snapshot.linking import Binary
from ortdoctor.support.record import record
from ortdoctor.system.files import Files
from ortdoctor.system.linux.loader.libc import LARGEST_LIBC, glibc_interpreter, glibc_version

# ld.so keeps its default folders as one run of strings, each with a slash at both ends.
_FOLDER_RUN = re.compile(rb"/[\w.+/-]{2,200}/\0(?:/[\w.+/-]{2,200}/\0){0,15}")
_CACHE_PATH = re.compile(rb"/[\w.+/-]{1,200}/ld\.so\.cache(?=\0)")
_TRIPLETS = {
    "x86-64": "x86_64-linux-gnu",
    "x86": "i386-linux-gnu",
    "aarch64": "aarch64-linux-gnu",
    "arm": "arm-linux-gnueabihf",
}
_UNKNOWN_IS_RECENT = "2.99"


@record
class GlibcBuild:
    interpreter: str | None
    version: tuple[int, ...]
    default_folders: tuple[str, ...]
    cache_path: str

    @property
    def lib(self) -> str:
        """What $LIB stands for: lib64, or on Debian lib/x86_64-linux-gnu."""
        first = self.default_folders[0]
        return first[first.rindex("/lib") + 1 :]


def glibc_build(files: Files, executable: Binary) -> GlibcBuild:
    interpreter = glibc_interpreter(executable)
    content = (interpreter and files.read_bytes(interpreter, LARGEST_LIBC)) or b""
    version = glibc_version(files, interpreter or "", content) or _UNKNOWN_IS_RECENT
    cache = _CACHE_PATH.search(content)
    return GlibcBuild(
        interpreter,
        tuple(map(int, version.split("."))),
        _compiled_folders(content) or _usual_folders(files, executable),
        cache[0].decode() if cache else "/etc/ld.so.cache",
    )


def _compiled_folders(content: bytes) -> tuple[str, ...]:
    for run in _FOLDER_RUN.finditer(content):
        folders = tuple(run[0].decode().split("/\0")[:-1])
        if all("/lib" in folder for folder in folders):
            return folders
    return ()


def _usual_folders(files: Files, executable: Binary) -> tuple[str, ...]:
    """With no ld.so to ask: Debian's layout if its folders are there, else glibc's own."""
    triplet = _TRIPLETS.get(executable.machine or "")
    debian = (f"/lib/{triplet}", f"/usr/lib/{triplet}")
    if triplet and any(map(files.is_dir, debian)):
        return (*debian, "/lib", "/usr/lib")
    if executable.bits == 64 and any(map(files.is_dir, ("/lib64", "/usr/lib64"))):
        return ("/lib64", "/usr/lib64")
    return ("/lib", "/usr/lib")
