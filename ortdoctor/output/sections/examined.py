"""What was read from a live process or from a dump."""

from __future__ import annotations

from ortdoctor.diagnose.rules.common.phrases import crash_stack, shortened
from ortdoctor.diagnose.rules.common.waits import python_text
from ortdoctor.diagnose.rules.program.queries import how_program_ends, loaded_providers, titles
from ortdoctor.facts.report import Report
from ortdoctor.facts.snapshot.examined import Examined
from ortdoctor.facts.snapshot.program import ProgramFacts
from ortdoctor.support.paths import base_name
from ortdoctor.support.words import counted, listed


def examined_lines(report: Report, program: ProgramFacts, examined: Examined) -> list[str]:
    first = program.processes[0]
    if examined.source == "live":
        return [f"process {first.pid} ({program.name}) is running", *_workers(program, examined)]
    snapshot = report.snapshot
    lines = [
        f"{shortened(snapshot, examined.path or '')}: {program.name} {how_program_ends(program)}"
    ]
    frames = crash_stack(first.crash.frames, most=3) if first.crash else []
    if not any(line in finding.evidence for finding in report.findings for line in frames):
        lines += (f"  {line}" for line in frames)
    for stacks in program.stacks[:1]:
        lines += (f"  in {python_text(snapshot, frame)}" for frame in stacks.threads[0].python[:2])
    if first.uses_ort:
        lines.append(f"  it had loaded {_loaded(loaded_providers(first))}")
    for path, version in examined.versions.items():
        if "onnxruntime" in base_name(path).lower():
            lines.append(f"  {base_name(path)} was {version}")
    return lines


def _loaded(names: list[str]) -> str:
    return f"ORT and {titles(names)}" if names else "ORT, and no provider's library"


def _workers(program: ProgramFacts, examined: Examined) -> list[str]:
    alike: dict[str, list[str]] = {}
    for each in examined.live:
        text = _loaded(loaded_providers(program.process(each.pid)))
        if each.threads and each.cpus:
            text += f"; {counted(each.threads, 'thread')} on {counted(each.cpus, 'CPU')}"
        if each.cpu_quota:
            text += f", with the time of {each.cpu_quota:g}"
        alike.setdefault(text, []).append(str(each.pid))
    return [f"  {listed(pids, most=3)} loaded {text}" for text, pids in alike.items()]
