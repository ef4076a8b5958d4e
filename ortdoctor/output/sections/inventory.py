"""What is installed and what was loaded, as titled lists of lines. The lines are not yet plain."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.diagnose.rules.common.phrases import crash_stack
from ortdoctor.diagnose.rules.common.waits import stack_lines
from ortdoctor.facts.catalog import providers
from ortdoctor.facts.snapshot.linking import Closure
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.runs import ProviderRun
from ortdoctor.output.sections.gpu import gpu_lines
from ortdoctor.output.sections.windows import windows_lines
from ortdoctor.support.paths import base_name


def inventory(snapshot: Snapshot) -> list[tuple[str, list[str]]]:
    sections = [
        ("System", list(_system(snapshot))),
        ("Packages", list(_packages(snapshot))),
        ("NVIDIA", gpu_lines(snapshot)),
        ("Windows", windows_lines(snapshot)),
        ("Variables", [f"{key}={value}" for key, value in (snapshot.environment or {}).items()]),
        ("Loaded in the process", list(_examined_libraries(snapshot))),
        *((f"Loaded for {base_name(c.root)}", _libraries(c)) for c in snapshot.closures or ()),
        *((f"{providers.title(run.provider)} probe", list(_probe(run))) for run in snapshot.runs),
    ]
    for stacks in snapshot.program.stacks if snapshot.program else ():
        title = f"Stacks of {base_name(stacks.executable or '?')}, process {stacks.pid}"
        sections.append((title, stack_lines(snapshot, stacks)))
    model_runs = (run.outcome for run in snapshot.model.runs) if snapshot.model else ()
    for run in (*snapshot.runs, *model_runs):
        if run.child.stacks:
            title = f"Stacks of the {providers.title(run.provider)} probe"
            sections.append((title, stack_lines(snapshot, run.child.stacks)))
    return [(title, lines) for title, lines in sections if lines]


def _system(snapshot: Snapshot) -> Iterator[str]:
    platform, python = snapshot.target.platform, snapshot.python
    libc = " ".join(filter(None, (platform.libc, platform.libc_version)))
    bits = f"{platform.bits}-bit" if platform.bits else None
    yield ", ".join(
        filter(None, (platform.release or platform.system, platform.machine, bits, libc))
    )
    if python:
        yield f"Python {python.version} ({python.kind}, {python.installer}): {python.executable}"
    if snapshot.runtime:
        yield f"ORT {snapshot.ort_version or 'of unknown version'}: {snapshot.runtime.binary}"
        for plugin in snapshot.runtime.plugins:
            yield f"plugin: {plugin.library}"
    if origin := snapshot.origin:
        memory = origin.memory and f"{origin.memory / 2**30:.1f} GiB of memory"
        facts = (origin.label, origin.date, origin.kernel and f"kernel {origin.kernel}")
        yield ", ".join(each for each in (*facts, origin.processor, memory) if each)
    yield f"ortdoctor {snapshot.doctor_version}"


def _packages(snapshot: Snapshot) -> Iterator[str]:
    for package in snapshot.python.packages if snapshot.python else ():
        yield f"{package.name} {package.version}"


def _examined_libraries(snapshot: Snapshot) -> Iterator[str]:
    program = snapshot.program
    if program is None or program.examined is None:
        return
    versions = {copy.path: copy.version for copy in snapshot.copies or ()}
    if snapshot.runtime:
        versions[snapshot.runtime.binary] = snapshot.ort_version
    changed = {each.path: f"{each.how} on the disk" for each in program.examined.changed}
    for path in dict.fromkeys(x for each in program.processes for x in each.libraries or ()):
        notes = (program.examined.versions.get(path), changed.get(path) or versions.get(path))
        note = ", ".join(dict.fromkeys(filter(None, notes)))
        yield f"{path} ({note})" if note else path


def _libraries(closure: Closure) -> list[str]:
    lines = {}
    for link in closure.links:
        if link.chosen is None:
            lines[link.name] = f"{link.name}: {link.state.replace('-', ' ')}"
        elif link.chosen.rule not in ("already loaded", "path", "API set"):
            lines[link.name] = f"{link.name} => {link.chosen.path} ({link.chosen.rule})"
    return list(lines.values())


def _probe(run: ProviderRun) -> Iterator[str]:
    yield f"{run.status} in {run.child.seconds:.2f} s"
    yield from run.devices or ()
    for canary in run.canaries:
        where = ", ".join(map(providers.title, canary.nodes or ())) or "an unknown provider"
        verdict = "correct" if canary.correct else "WRONG"
        yield f"{canary.name} on {where}: {verdict}, largest error {canary.largest_error}"
    if run.child.crash:
        yield from crash_stack(run.child.crash.frames, most=None)
    for line in run.said.splitlines()[-20:]:
        yield f"| {line}"
