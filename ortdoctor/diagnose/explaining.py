"""Which finding accounts for which failure.

A rule may name the failures that it explains. For the others it follows from what the finding is
about, and from whether a probe failed as the program did.
"""

from __future__ import annotations

from collections.abc import Iterable

from ortdoctor.diagnose.program_failures import program_failures
from ortdoctor.diagnose.registry import all_codes
from ortdoctor.diagnose.rules.base import Layer
from ortdoctor.diagnose.rules.common.queries import run_for
from ortdoctor.diagnose.rules.program.api_calls import error_behind_crash
from ortdoctor.diagnose.rules.program.queries import error_id
from ortdoctor.facts.failure import Failure
from ortdoctor.facts.report import Finding
from ortdoctor.facts.snapshot.program import ProgramFacts
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import CPU
from ortdoctor.support.paths import base_name

_NOT_IN_BUILD = "provider-not-in-build"
_ABORTS = ("SIGABRT", "STATUS_STACK_BUFFER_OVERRUN")


def explains(finding: Finding, failure: Failure, snapshot: Snapshot) -> bool:
    """`finding` is as its rule gave it, before it is weighed."""
    if failure.id in finding.explains:
        return True
    if failure.source == "probe":
        return _explains_probe(finding, failure, snapshot)
    if failure.source == "model":
        # The CPU's finding stands for every provider on which the model fails alike.
        return finding.subject == "model" and finding.provider in (None, CPU, failure.provider)
    is_optional = finding.provider not in (None, failure.provider, *snapshot.required)
    if finding.subject == "install" and is_optional:
        return False  # nothing shows that the program wanted that provider
    if failure.ending == "fallback":
        is_own = finding.subject == "program" or _stops_probe(finding, snapshot)
        return is_own and finding.provider == failure.provider
    if failure.ending in ("error", "printed"):
        return _explains_message(finding, failure, snapshot)
    if finding.severity != "error":
        return False
    if failure.ending == "crash":
        return _explains_crash(finding, failure, snapshot)
    if failure.ending == "hang" and failure.pid is not None:
        return _explains_hang(finding, snapshot)
    return _explains_ending(finding, failure, snapshot)


def _explains_probe(finding: Finding, failure: Failure, snapshot: Snapshot) -> bool:
    if finding.subject != "install" or finding.severity != "error":
        return False
    is_about_files = all_codes()[finding.code].layer <= Layer.FILES
    if failure.ending == "unavailable" and is_about_files and finding.code != _NOT_IN_BUILD:
        return True  # another package's files have replaced those that had the provider
    if finding.provider is not None:
        return finding.provider == failure.provider
    # A fault of ORT as a whole explains nothing while ORT runs on the CPU.
    cpu = snapshot.run_of(CPU)
    return cpu is None or cpu.failed


def _stops_probe(finding: Finding, snapshot: Snapshot) -> bool:
    """Whether it is a fault of the install, which no probe was seen to get past."""
    if finding.subject != "install" or finding.severity != "error":
        return False
    run = run_for(snapshot, finding.provider)
    return run is None or run.status != "works"


def _explains_message(finding: Finding, failure: Failure, snapshot: Snapshot) -> bool:
    from ortdoctor.diagnose.signatures.reading import symptoms_of

    symptoms = symptoms_of(failure.text)
    fits = any(finding.code in symptom.causes for symptom in symptoms)
    says_more = any(not (symptom.vague or symptom.warning) for symptom in symptoms)
    if finding.subject == "model":
        is_sure = _is_sure(finding) or (finding.confidence != "suspected" and not failure.stops)
        return is_sure and _has_tried(snapshot, failure) and (fits or not says_more)
    if finding.subject == "program":
        if finding.explains and failure.ending == "error":
            return False  # it is about other errors, perhaps of other models
        return fits or (failure.provider is not None and finding.provider == failure.provider)
    if fits and finding.severity != "note" and failure.ending == "printed":
        return True
    if not _stops_probe(finding, snapshot):
        return False
    if finding.provider in (None, CPU) or fits:
        return True
    run = run_for(snapshot, finding.provider)
    if run and run.raised and run.raised.message and run.raised.message.strip() in failure.text:
        return True
    if finding.provider in (failure.provider, *(symptom.provider for symptom in symptoms)):
        return True
    return not says_more and _never_got(snapshot, failure, finding.provider)


def _is_sure(finding: Finding) -> bool:
    """A model that fails on generated inputs may fail otherwise on the program's."""
    return finding.severity == "error" and finding.confidence != "suspected"


def _has_tried(snapshot: Snapshot, failure: Failure) -> bool:
    if snapshot.model is None:
        return False
    if snapshot.program and snapshot.model.session is not None and failure.source == "session":
        errors = enumerate(snapshot.program.errors)
        if failure.id in (error_id(n) for n, x in errors if x.session == snapshot.model.session):
            return True
    return failure.model == snapshot.model.path or failure.source == "program"


def _never_got(snapshot: Snapshot, failure: Failure, provider: str | None) -> bool:
    """Whether the failure may have come while its process was asking for that provider."""
    program = snapshot.program or ProgramFacts()
    if failure.pid is None:
        watched = any(each.sessions_watched and each.uses_ort for each in program.processes)
    else:
        watched = program.process(failure.pid).sessions_watched
    if not watched:
        return True
    unfinished = (each for each in program.sessions if each.registered is None)
    return any(provider in each.asked and failure.pid in (None, each.pid) for each in unfinished)


def _explains_crash(finding: Finding, failure: Failure, snapshot: Snapshot) -> bool:
    assert snapshot.program and failure.crash and failure.pid is not None
    index = error_behind_crash(snapshot.program, failure.pid)
    if index is not None and explains(finding, program_failures(snapshot.program)[index], snapshot):
        return True
    if finding.subject == "model":
        return _is_sure(finding)
    if finding.subject == "program":
        # An error that nobody catches aborts a native program, or leaves it a null pointer.
        is_watched = snapshot.program.process(failure.pid).sessions_watched
        is_printed = any(each.startswith("output:") for each in finding.explains)
        return is_printed and (failure.crash.signal in _ABORTS or not is_watched)
    if _was_otherwise_in_dump(finding, failure, snapshot.program):
        return False
    run = run_for(snapshot, finding.provider)
    if finding.provider is None or (run and run.status == "crash"):
        return True
    return _never_got(snapshot, failure, finding.provider)


def _was_otherwise_in_dump(finding: Finding, failure: Failure, program: ProgramFacts) -> bool:
    """A dump may be read on another machine, whose lack of a file or a GPU is not what it met."""
    if program.examined is None:
        return False

    def stems(paths: Iterable[str]) -> set[str]:
        return {base_name(path).lower().partition(".")[0] for path in paths}

    if finding.at_fault == "host" and stems(failure.libraries) & {"libcuda", "nvcuda"}:
        return True
    return bool(stems(finding.about) & stems(each.path for each in program.examined.changed))


def _explains_hang(finding: Finding, snapshot: Snapshot) -> bool:
    """Only what made a probe hang too. A rule about the program names its own hangs."""
    if finding.subject == "model":
        run = snapshot.model.run_of(finding.provider or CPU) if snapshot.model else None
        return run is not None and run.outcome.status == "hang"
    probe = run_for(snapshot, finding.provider)
    return finding.subject == "install" and probe is not None and probe.status == "hang"


def _explains_ending(finding: Finding, failure: Failure, snapshot: Snapshot) -> bool:
    if failure.ending == "killed":
        return False
    if finding.subject == "model":
        return _is_sure(finding)
    if finding.subject == "program":
        return finding.code != "silent-fallback"
    return finding.provider is None or _never_got(snapshot, failure, finding.provider)
