"""A process that tried to load ORT, and did not get it."""

from __future__ import annotations

from ortdoctor.facts.snapshot.linking import Binary
from ortdoctor.support.record import record


@record
class OpenAttempt:
    path: str
    error: str | None = None  # as errno names it, such as ENOENT; None if the file opened
    by_loader: bool = True  # or else the program only looked whether the file was there
    file: Binary | None = None  # as it was then, since a program may unpack it and remove it
    exists: bool = False  # the doctor saw a file there, even if the program could not open it


@record
class FailedLoad:
    pid: int
    program: Binary  # the process's executable
    attempts: tuple[OpenAttempt, ...] = ()  # in their order
    # What the last file that opened needs, and the loader then looked for in vain.
    missing_dependencies: tuple[str, ...] = ()
    nearby: tuple[Binary, ...] = ()  # other files with ORT's name, in and near the folders tried
    plugin: str | None = None  # the library that needed ORT, if the program only asked for that
