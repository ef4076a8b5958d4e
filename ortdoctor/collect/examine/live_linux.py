"""The facts of a live Linux process and of its workers. Nothing is written to any of them."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace

from ortdoctor.collect.examine import live_memory
from ortdoctor.collect.examine.mapped_files import MappedProcess
from ortdoctor.collect.examine.sighting import Sighting
from ortdoctor.collect.examine.stuck import (
    is_orts_own,
    never_resting,
    spinning_stacks,
    standing_still,
)
from ortdoctor.collect.native.contents import holds_ort
from ortdoctor.facts.snapshot.examined import ChangedFile, Examined, LiveProcess
from ortdoctor.facts.snapshot.process import ProcessStacks
from ortdoctor.facts.snapshot.program import ProgramFacts, WatchedProcess
from ortdoctor.facts.snapshot.target import Gap
from ortdoctor.support.deadline import Deadline
from ortdoctor.support.errors import InputError
from ortdoctor.support.paths import base_name
from ortdoctor.system.children.stand_in_for import Owner
from ortdoctor.system.files import Files
from ortdoctor.system.linux.cpus import cpu_quota
from ortdoctor.system.linux.process import procfs
from ortdoctor.system.linux.process.live_stacks import read_process
from ortdoctor.system.linux.process.memory import Memory

if sys.platform == "win32":
    raise ImportError("not for Windows")

MOST_PROCESSES = 64

_MOST_DESCENDANTS = 2000
_MOST_SCANNED = 3


def read_live(pid: int, use_ptrace: bool, deadline: Deadline) -> Sighting:
    first = _open(pid)
    family = [first, *_descendants(first.pid)]
    users = [each for each in family if each.ort]
    if not users and holds_ort(Files(), f"/proc/{first.pid}/exe"):
        users = [each for each in family if each.executable == first.executable]
    gaps = []
    if len(users) > MOST_PROCESSES:
        gaps.append(Gap(f"{len(users) - MOST_PROCESSES} more workers", "give the pid of one"))
        del users[MOST_PROCESSES:]
    glimpses = {each.pid: read_process(each.pid, use_ptrace=False) for each in users}
    on_device = {each.pid for each in users if each.has_provider}
    stacks = tuple(standing_still(glimpses, on_device, use_ptrace, deadline))
    # A master that only forks has less to tell than a worker that has a provider.
    aim = max(reversed(users), key=lambda each: each.has_provider, default=first)
    if len({(each.executable, each.ort and os.path.dirname(each.ort)) for each in users}) > 1:
        gaps.append(Gap("every ORT of its processes", f"only that of {aim.pid} is followed up"))
    if any(not (each and each.threads[0].frames) for each in glimpses.values()) and not stacks:
        gaps += _unseen_stacks(users)
    files = _files_of(aim)
    scanned = [each.pid for each in users if not each.has_provider][-_MOST_SCANNED:]
    live = {x.pid: _live(x, glimpses[x.pid], x.pid in scanned) for x in users}
    bereft = [x.pid for x in live.values() if x.inherited_ort and not x.ort_threads]
    for busy in never_resting([x for x in map(glimpses.get, bereft) if x], deadline):
        if not use_ptrace:
            why = "it has computed without a break; --no-ptrace leaves open whether it only spins"
            gaps.append(Gap(f"whether process {busy} is stuck", why, required=True))
        elif spinning := spinning_stacks(busy):
            stacks += (spinning,)
            live[busy] = replace(live[busy], spins=True)
    processes = {each.pid: _watched(each, live.get(each.pid)) for each in (first, *users)}
    changed = dict.fromkeys(x for each in users for x in _changed(each, files))
    program = ProgramFacts(
        name=base_name(first.executable),
        processes=tuple(processes.values()),
        coverage="loads",
        stacks=stacks,
        examined=Examined("live", changed=tuple(changed), live=tuple(live.values())),
        cpu_allowance=_allowance(list(live.values())),
    )
    variables, executed = live_memory.start_of(aim.pid)
    if not os.path.exists(f"/proc/{aim.pid}/exe"):
        raise InputError(f"process {aim.pid} ended while it was being read")
    if not variables:
        why = "it has written over them, as setproctitle does; give them with --env"
        gaps.append(Gap("the process's variables", why))
    first_word = os.fsdecode(procfs.read(f"/proc/{aim.pid}/cmdline").partition(b"\0")[0])
    return Sighting(
        program,
        processes[aim.pid],
        files,
        variables,
        (first_word, executed),
        _owner(aim.pid),
        gaps=tuple(gaps),
    )


def _open(pid: int) -> MappedProcess:
    if not procfs.available():
        raise InputError("--pid reads /proc, and this one is not mounted or is another container's")
    status = procfs.status(pid)
    if not status:
        raise InputError(f"there is no process {pid}; it may have ended, or be in a container")
    try:
        return MappedProcess(int(status[b"Tgid"]))
    except PermissionError:
        user = status[b"Uid"].split()[1].decode()
        how = "as that user or as root; in a container, root needs --cap-add SYS_PTRACE"
        raise InputError(f"process {pid} is not ours to read (user {user}): run {how}") from None
    except OSError:
        raise InputError(f"process {pid} has ended, or is a thread of the kernel") from None


def _descendants(pid: int) -> Iterator[MappedProcess]:
    """Our own process is none of them, though a shell that started us is a fair target."""
    children: dict[int, list[int]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        fields = procfs.read(f"/proc/{name}/stat").rpartition(b")")[2].split()
        if fields and int(name) != os.getpid():
            children.setdefault(int(fields[1]), []).append(int(name))
    found = children.pop(pid, [])
    for child in found:
        if len(found) < _MOST_DESCENDANTS:
            found += children.pop(child, [])
        with suppress(OSError):
            yield MappedProcess(child)


def _allowance(live: Sequence[LiveProcess]) -> float | None:
    """The CPUs of them all, since each worker may be pinned to its own."""
    cpus = set[int]()
    for each in live:
        with suppress(OSError):
            cpus |= os.sched_getaffinity(each.pid)
    quotas = [each.cpu_quota for each in live if each.cpu_quota]
    return min([len(cpus), *quotas]) or None


def _watched(process: MappedProcess, live: LiveProcess | None) -> WatchedProcess:
    return WatchedProcess(
        process.pid,
        process.executable,
        libraries=tuple(process.starts),
        uses_ort=live is not None,
        # The thread that calls ORT works beside those of its pool.
        ort_threads=live.ort_threads + 1 if live and live.ort_threads else 0,
        forked=procfs.is_fork(process.pid),
    )


def _files_of(process: MappedProcess) -> Files:
    """A service with a private /tmp has mounts of its own too, so the files themselves decide."""
    root, folder = f"/proc/{process.pid}/root", "/"
    with suppress(OSError):
        folder = process.path(os.readlink(f"/proc/{process.pid}/cwd")) or "/"
    is_ours = True
    for path in ("/", folder, *process.starts):
        with suppress(OSError):
            theirs = os.stat(root + path)
            is_ours &= os.path.exists(path) and os.path.samestat(theirs, os.stat(path))
    files = Files(None if is_ours else root)
    files.working_folder = folder if files.is_dir(folder) else "/"
    return files


def _changed(process: MappedProcess, files: Files) -> Iterator[ChangedFile]:
    """A file that was installed again as it was has not changed."""
    for path in sorted(process.unlinked):
        page = files.read_bytes(path, 4096)
        if page is None:
            yield ChangedFile(path, "deleted")
        elif page != live_memory.peek(process.pid, process.starts[path], len(page) or 1):
            yield ChangedFile(path, "replaced")


def _owner(pid: int) -> Owner | None:
    """None where it is our own."""
    status = procfs.status(pid)
    user, group = (int(status[key].split()[1]) for key in (b"Uid", b"Gid"))
    groups = tuple(map(int, status.get(b"Groups", b"").split()))
    return None if user == os.geteuid() else Owner(user, group, groups)


def _unseen_stacks(users: Sequence[MappedProcess]) -> Iterator[Gap]:
    try:
        Memory(users[0].pid).close()
    except PermissionError:
        why = "only root may read its memory here (kernel.yama.ptrace_scope); run this with sudo"
        yield Gap("whether it is stuck", why, required=True)
    except OSError:
        pass


def _live(process: MappedProcess, stacks: ProcessStacks | None, scans: bool) -> LiveProcess:
    pid, threads = process.pid, stacks.threads if stacks else ()
    own = [each for each in threads if is_orts_own(each, pid)]
    allowed, pinned, inherited = set[int](), set[int](), False
    with suppress(OSError):
        allowed = os.sched_getaffinity(pid)
        if own:
            for name in os.listdir(f"/proc/{pid}/task"):
                cpus = os.sched_getaffinity(int(name))
                if len(cpus) <= 2:  # a core, or its two threads
                    pinned |= cpus - allowed
    with suppress(OSError, KeyError):
        parent = MappedProcess(int(procfs.status(pid)[b"PPid"]))
        is_same = process.ort and parent.starts.get(process.ort) == process.starts[process.ort]
        inherited = bool(is_same) and procfs.is_fork(pid)
    refused: tuple[str, ...] = ()
    if scans and "pybind11_state" in "".join(process.starts):
        with suppress(OSError), closing(Memory(pid)) as memory:
            refused = live_memory.refused_providers(memory)
    return LiveProcess(
        pid,
        threads=sum(each.count for each in threads) or None,
        ort_threads=sum(x.count for x in own) if any(x.frames for x in threads) else None,
        cpus=len(allowed) or None,
        cpu_quota=cpu_quota(Files(), pid),
        stray_cpus=tuple(sorted(pinned)),
        inherited_ort=inherited,
        refused=refused,
    )
