from __future__ import annotations

from typing import Any

import click

from ortdoctor.cli.grouped_help import GroupedHelp
from ortdoctor.cli.options import PATH, check_options, input_files, settings_from
from ortdoctor.cli.output import output_from, output_options
from ortdoctor.cli.terminal import progress_line


@click.command(cls=GroupedHelp)
@click.argument("target", required=False, type=PATH)
@check_options()
@output_options
def check(target: str | None, **values: Any) -> int:
    """Find out whether ONNX Runtime (ORT) works, and if it does not, why.

    It runs small test models on each provider, such as CUDA or the CPU, and changes nothing.

    TARGET is a Python environment, a project's folder, a program, an ORT library, an archive, a
    saved container image or a core file. With none, it is the active environment.

    Exits 0 for a pass, 1 for a failure, 2 for bad usage, and 3 if it could not tell.
    """
    settings = settings_from(target, values)
    output = output_from(values, input_files(settings))
    from ortdoctor.engine.check import take_snapshot

    with progress_line() as progress:
        snapshot = take_snapshot(settings, progress)
    from ortdoctor.diagnose.verdict import diagnose

    report = diagnose(snapshot)
    output.write(report)
    return report.exit_code
