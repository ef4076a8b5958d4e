"""A program that the doctor did not start: a live process, or the dump of a dead one."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field
from typing import Literal

from ortdoctor.support.record import record


@record
class ChangedFile:
    """A library that a process had loaded, where the disk no longer has that very file."""

    path: str
    how: Literal["replaced", "deleted"]


@record
class LiveProcess:
    pid: int
    threads: int | None = None
    ort_threads: int | None = None  # those that ORT started; None if stacks cannot be read
    cpus: int | None = None  # that it may run on
    cpu_quota: float | None = None  # the CPUs' worth of time that its control group allows
    stray_cpus: tuple[int, ...] = ()  # others, to which ORT's threads are pinned
    inherited_ort: bool = False  # it was forked from a process that had loaded ORT
    spins: bool = False  # a call of ORT's does nothing but wait in a loop
    refused: tuple[str, ...] = ()  # providers that ORT told it are not in the build


@record
class Examined:
    source: Literal["live", "core", "minidump"]
    path: str | None = None  # of the dump
    changed: tuple[ChangedFile, ...] = ()
    live: tuple[LiveProcess, ...] = ()
    versions: Mapping[str, str] = field(default_factory=dict)  # by path, where a dump tells
    # The fault's address is mapped with no access at all, as a GPU's memory is for the CPU.
    fault_in_reserved_memory: bool = False
