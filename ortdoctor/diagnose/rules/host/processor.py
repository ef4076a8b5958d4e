"""Code that this processor cannot execute, or that cannot learn what processor it is."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.diagnose.rules.common.installer import install_fix
from ortdoctor.diagnose.rules.common.phrases import how_it_ends
from ortdoctor.diagnose.rules.common.queries import run_for, said, seen_if
from ortdoctor.diagnose.rules.host.confinement import CPU_INFO_MISSING
from ortdoctor.diagnose.signatures.imports import BASELINE
from ortdoctor.diagnose.signatures.runtime import NO_CPUINFO, NO_LOGGER
from ortdoctor.facts.quotes import quoted
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.root import Snapshot

CPU_UNSUPPORTED = Code(
    "cpu-unsupported",
    Layer.DEVICE,
    "the processor lacks instructions that a package was built for",
    """
    NumPy's x86 wheels need SSE4.2 and POPCNT (x86-64-v2) from 2.4, and ORT imports NumPy. Real
    processors have had them since about 2010, but a virtual machine's default type, such as
    QEMU's kvm64 or qemu64, hides them.
    """,
)

_ILLEGAL_INSTRUCTION = ("SIGILL", "STATUS_ILLEGAL_INSTRUCTION")


@rule()
def cpu_unsupported(snapshot: Snapshot) -> Iterator[Finding]:
    run = run_for(snapshot, None)
    if run is None or not run.failed:
        return
    crash, trace = run.child.crash, run.child.trace
    places = [crash.module if crash else None]
    places += [trace.last_initialiser] if trace and trace.ends_in_initialiser else []
    in_numpy = any("_multiarray_umath" in place for place in places if place)
    traps = crash is not None and crash.signal in _ILLEGAL_INSTRUCTION and in_numpy
    if traps or said(run, BASELINE.pattern):
        yield CPU_UNSUPPORTED.finding(
            "NumPy, which ORT imports, needs instructions that this processor lacks",
            confidence=seen_if(said(run, BASELINE.pattern)),
            about=["numpy"],
            evidence=["it dies of an illegal instruction while NumPy is being loaded"]
            if traps
            else quoted(run, "your machine doesn't support"),
            fixes=[
                Fix("in a virtual machine, set the processor type to that of the host"),
                install_fix(snapshot, "use an older NumPy", ["numpy<2.4"], conda=["numpy<2.4"]),
            ],
        )


@rule()
def proc_missing(snapshot: Snapshot) -> Iterator[Finding]:
    run = run_for(snapshot, None)
    # Later releases print the first message and carry on.
    if not (run and run.failed and said(run, NO_CPUINFO.pattern) and said(run, NO_LOGGER)):
        return
    newer = [f"{(snapshot.runtime and snapshot.runtime.package) or 'onnxruntime'}>=1.27"]
    yield CPU_INFO_MISSING.finding(
        "ORT aborts because it cannot read /proc/cpuinfo",
        confidence="observed",
        about=["/proc/cpuinfo"],
        evidence=[*quoted(run, NO_CPUINFO.pattern), *how_it_ends(run)],
        fixes=[
            Fix("mount /proc in this sandbox or chroot"),
            install_fix(snapshot, "upgrade ORT", newer, conda=newer),
        ],
    )
