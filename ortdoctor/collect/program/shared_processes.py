"""The processes of a watched program in which copies of ORT met."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence

from ortdoctor.collect.native.contents import has_ort_name
from ortdoctor.collect.program.observed import Observed
from ortdoctor.facts.snapshot.shared_process import SharedProcess
from ortdoctor.system.files import Files
from ortdoctor.system.loader.start import start_process

_MOST_PROCESSES = 8
# A library that the loader refuses is mapped so briefly that it may not have been seen.
_REFUSED = re.compile(r"([^\s:]+): version `VERS_[\d.]+' not found \(required by (.+?)\)")


def shared_processes(observed: Observed, printed: Sequence[str]) -> Iterator[SharedProcess]:
    files = Files()
    seen: set[tuple[str, ...]] = set()
    refusals = _REFUSED.findall("\n".join(printed))
    for process in sorted(observed.processes, key=lambda each: each.crash is None):
        libraries = tuple(process.libraries or ())
        if not (process.executable and any(map(has_ort_name, libraries))) or libraries in seen:
            continue
        if len(seen) == _MOST_PROCESSES:
            return
        seen.add(libraries)
        from ortdoctor.collect.native.shared_process import shared_process

        environment = process.environment or {}
        refused = [user for ort, user in refusals if files.realpath(ort) in libraries]
        model = start_process(files, process.executable, environment, os.sep)
        shared = shared_process(
            files,
            (process.executable, *libraries, *refused),
            environment,
            pid=process.pid,
            at_start=model.program.binaries if model else (),
        )
        if shared:
            yield shared
