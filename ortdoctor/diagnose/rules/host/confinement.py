"""An intact ORT in a container or sandbox that withholds something it takes for granted."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.diagnose.rules.common.installer import install_fix
from ortdoctor.diagnose.rules.common.phrases import how_it_ends
from ortdoctor.diagnose.rules.common.queries import run_for, said
from ortdoctor.diagnose.rules.common.shell import variable_fix
from ortdoctor.diagnose.signatures.runtime import NO_CPU_LIST, NO_LOGGER, NO_THREAD
from ortdoctor.facts.catalog import releases
from ortdoctor.facts.quotes import quoted
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.change import NO_CHANGE
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.runs import ProviderRun

THREADS_REFUSED = Code(
    "threads-refused",
    Layer.OPTION,
    "the system refuses to start another thread",
    """
    Each session starts a thread for every core of the host, and NumPy's OpenBLAS does the same as
    it is imported. "Resource temporarily unavailable" means that a limit is reached: `ulimit -u`,
    a container's `--pids-limit`, or systemd's `TasksMax`. "Operation not permitted" comes from a
    seccomp profile that refuses `clone3`, as Docker's did before 20.10.10.

    Lift the restriction, or ask for fewer threads.
    """,
)
CPU_INFO_MISSING = Code(
    "cpu-info-missing",
    Layer.DEVICE,
    "ORT cannot read the list of processors",
    """
    On Arm, ORT learns about the processor from /sys/devices/system/cpu, which AWS Lambda and some
    build sandboxes do not have. Before 1.26 it then aborts as it is loaded, with a message about
    a DefaultLogger that has nothing to do with the cause. Later releases warn and carry on.

    On x86 it reads /proc/cpuinfo, and up to 1.24 aborts in the same way where /proc is not mounted.
    """,
)

_COMPLAINT = rf"(?:{NO_THREAD.pattern}).{{0,200}}"
_FROM_OPENBLAS = r"blas_thread_init: pthread_create failed"
_FORBIDDEN = rf"({NO_THREAD.pattern}).*(Operation not permitted|error code: 1\b)"
_FIRST_TO_DO_WITHOUT_CPU_LIST = (1, 26)


@rule()
def threads_refused(snapshot: Snapshot) -> Iterator[Finding]:
    refused = [run for run in snapshot.runs if run.failed and _lacks_thread(snapshot, run)]
    whole = run_for(snapshot, None)
    if whole and whole in refused:
        refused = [whole]
    for run in refused:
        is_numpy = said(run, _FROM_OPENBLAS) and run.stage == "import"
        who = "NumPy's OpenBLAS" if is_numpy else "ORT"
        lift = (
            "let the container's seccomp profile allow clone3, as Docker 20.10.10 and later do"
            if said(run, _FORBIDDEN)
            else "raise the limit on threads: ulimit -u, or the container's --pids-limit"
        )
        yield THREADS_REFUSED.finding(
            f"the system does not let {who} start its threads",
            confidence="observed",
            provider=None if run is whole else run.provider,
            evidence=[f"it said: {line}" for line in re.findall(_COMPLAINT, run.said)[:1]],
            fixes=[Fix(lift), _one_thread(snapshot, is_numpy)],
        )


def _one_thread(snapshot: Snapshot, for_numpy: bool) -> Fix:
    """What refuses NumPy's threads will refuse ORT's next."""
    fix = Fix("keep each session to one thread")
    if for_numpy:
        summary = "keep OpenBLAS and each session to one thread"
        fix = variable_fix(snapshot, summary, "OPENBLAS_NUM_THREADS", "1")
    return replace(
        fix,
        code="options.intra_op_num_threads = 1" if snapshot.python else None,
        change=replace(fix.change or NO_CHANGE, options={"intra_op_num_threads": "1"}),
    )


def _lacks_thread(snapshot: Snapshot, run: ProviderRun) -> bool:
    """Under ulimit -v the same error means that there is no room for the thread's stack."""
    return said(run, _FORBIDDEN if snapshot.target.memory_limit else NO_THREAD.pattern)


@rule()
def cpu_info_missing(snapshot: Snapshot) -> Iterator[Finding]:
    run = run_for(snapshot, None)
    # The first message alone is harmless, on x86 and in later releases.
    if not (run and run.failed and said(run, NO_CPU_LIST.pattern) and said(run, NO_LOGGER)):
        return
    package = (snapshot.runtime.package if snapshot.runtime else None) or "onnxruntime"
    newer = [f"{package}>={releases.dotted(_FIRST_TO_DO_WITHOUT_CPU_LIST)}"]
    yield CPU_INFO_MISSING.finding(
        "ORT aborts because /sys/devices/system/cpu does not list the processors",
        confidence="observed",
        about=["/sys/devices/system/cpu"],
        evidence=[*quoted(run, NO_CPU_LIST.pattern), *how_it_ends(run)],
        fixes=[
            install_fix(snapshot, "upgrade ORT", newer, conda=newer),
            Fix("give the sandbox /sys/devices/system/cpu/possible and present"),
        ],
    )
