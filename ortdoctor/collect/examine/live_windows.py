"""What can be read of a live Windows process with no debugger: its modules and its variables."""

from __future__ import annotations

import ntpath
import sys
from contextlib import suppress

from ortdoctor.collect.examine.sighting import Sighting
from ortdoctor.collect.program.observed import ORT_FILE
from ortdoctor.facts.snapshot.examined import Examined, LiveProcess
from ortdoctor.facts.snapshot.program import ProgramFacts, WatchedProcess
from ortdoctor.facts.snapshot.target import Gap
from ortdoctor.support.errors import InputError
from ortdoctor.system.files import Files
from ortdoctor.system.windows.process import running

if sys.platform != "win32":
    raise ImportError("for Windows only")

MOST_PROCESSES = 64


def read_live(pid: int) -> Sighting:
    listed = running.all_processes()
    if pid not in listed:
        raise InputError(f"there is no process {pid}; it may have ended")
    try:
        read = {pid: running.read_process(pid)}
    except OSError as error:
        how = "run as its user or as an administrator, from a Python with as many bits"
        raise InputError(f"process {pid} is not ours to read ({error.strerror}): {how}") from None
    family = [pid]
    for parent in family:  # the python.exe of a virtual environment only starts the real one
        family += [x for x, entry in listed.items() if entry.parent == parent and x not in family]
    for child in family[1:MOST_PROCESSES]:
        with suppress(OSError):
            read[child] = running.read_process(child)
    processes = [
        WatchedProcess(
            each,
            seen.modules[0],
            libraries=seen.modules,
            uses_ort=any(map(ORT_FILE.search, seen.modules)),
        )
        for each, seen in read.items()
    ]
    users = [each for each in processes if each.uses_ort]
    aim = users[-1] if users else processes[0]
    live = tuple(LiveProcess(x.pid, listed[x.pid].threads, cpus=read[x.pid].cpus) for x in users)
    program = ProgramFacts(
        name=ntpath.basename(read[pid].modules[0]),
        processes=tuple(dict.fromkeys((processes[0], *users))),
        coverage="loads",
        examined=Examined("live", live=live),
    )
    gaps = [Gap("whether it is stuck", "on Windows, stacks are read only under `ortdoctor run`")]
    variables = read[aim.pid].variables
    if variables is None:
        gaps.append(Gap("the process's variables", "they cannot be read; give them with --env"))
    files = Files(working_folder=read[aim.pid].folder)
    return Sighting(program, aim, files, variables or {}, gaps=tuple(gaps))
