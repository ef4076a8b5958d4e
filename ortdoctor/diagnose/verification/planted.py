"""Whether the doctor saw each planted fault: in the driver's answers, and in its diagnosis."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ortdoctor.diagnose.verdict import diagnose
from ortdoctor.facts.catalog import error_codes as errors
from ortdoctor.facts.catalog.providers import CUDA
from ortdoctor.facts.snapshot.gpu import DriverCall
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import CPU
from ortdoctor.facts.verification import Comparison, Scene

_CAUSES = {
    "hidden device": ("devices-hidden",),
    # Off the path, a library in an unusual folder cannot be found again.
    "library off the path": ("library-off-path", "library-missing"),
    "stub driver": ("driver-is-stub",),
    "broken driver": ("files-damaged", "driver-fails"),
}


def planted_faults(untouched: Snapshot, scenes: Sequence[Scene]) -> Iterator[Comparison]:
    cuda = untouched.run_of(CUDA)
    for scene in scenes:
        what = f"planted: {scene.name}"
        if scene.snapshot is None:
            yield Comparison(what, "skipped", scene.why_not or "")
        elif scene.name == "crash":
            yield _crash(what, scene.snapshot)
        else:
            yield from _driver(what, scene.name, scene.snapshot)
            if cuda and cuda.status == "works":
                yield _diagnosis(f"{what}, under ORT", _CAUSES[scene.name], scene.snapshot)


def _verdict(what: str, is_right: bool, seen: str, expected: str) -> Comparison:
    if is_right:
        return Comparison(what, "agrees", seen)
    return Comparison(what, "differs", f"{seen}, in place of {expected}")


def _driver(what: str, name: str, snapshot: Snapshot) -> Iterator[Comparison]:
    driver = (snapshot.gpu and snapshot.gpu.driver) or DriverCall("not-started")
    seen = "the driver does not load" if driver.load_error else "the driver gives no error"
    if driver.error:
        seen = f"the driver gives {errors.describe('CUDA', driver.error)}"
    if name == "broken driver":
        yield _verdict(what, bool(driver.load_error), seen, "a failure to load")
    elif number := {"hidden device": errors.NO_DEVICE, "stub driver": errors.STUB_LIBRARY}.get(
        name
    ):
        yield _verdict(what, driver.error == number, seen, f"error {number}")


def _diagnosis(what: str, causes: tuple[str, ...], snapshot: Snapshot) -> Comparison:
    findings = [each for each in diagnose(snapshot).findings if each.provider in (None, CUDA)]
    first = findings[0].code if findings else "no finding"
    return _verdict(what, first in causes, first, causes[0])


def _crash(what: str, snapshot: Snapshot) -> Comparison:
    run = snapshot.run_of(CPU)
    crash = run.child.crash if run else None
    if crash is None:
        return _verdict(what, False, run.status if run else "no run", "a crash")
    is_right = crash.signal in ("SIGSEGV", "STATUS_ACCESS_VIOLATION")
    stack = "with a stack" if crash.frames else "with no stack"
    return _verdict(what, is_right, f"{crash.signal}, {stack}", "a bad access")
