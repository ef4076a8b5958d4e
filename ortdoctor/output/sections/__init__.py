"""What every format for people shows between the providers and the findings."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ortdoctor.facts.report import Report
from ortdoctor.output.sections.image import image_lines


def subject_sections(report: Report, *, in_full: bool = True) -> Iterator[list[str]]:
    """Blocks of lines that are not yet plain."""
    if report.snapshot.image and (lines := image_lines(report.snapshot.image)):
        yield lines
    # Under `run`, what the program did matters more than how it found ORT.
    if report.snapshot.native and (in_full or not report.snapshot.program):
        from ortdoctor.output.sections.native import native_lines

        yield native_lines(report.snapshot, in_full)
    if report.snapshot.model:
        from ortdoctor.output.sections.model import model_lines

        yield model_lines(report, in_full)
        for view in report.snapshot.model_views():
            yield model_lines(replace(report, snapshot=view), in_full)
    program = report.snapshot.program
    if program and program.examined:
        from ortdoctor.output.sections.examined import examined_lines

        yield examined_lines(report, program, program.examined)
    elif program:
        from ortdoctor.output.sections.program import program_lines

        yield program_lines(report, in_full)
