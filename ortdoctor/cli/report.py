from __future__ import annotations

from dataclasses import replace
from typing import Any

import click

from ortdoctor.cli.options import PATH, check_options, settings_from
from ortdoctor.cli.output import output_from, output_options
from ortdoctor.diagnose.verdict import diagnose
from ortdoctor.output.saved_reports import read_snapshot


@click.command()
@click.argument("file", type=PATH)
@check_options("ignore")
@output_options
def report(file: str, **values: Any) -> int:
    """Diagnose a bundle or a JSON report again, with today's rules.

    Nothing that FILE names is touched. Exits as `check` does.
    """
    ignore = settings_from(None, values).request.ignore
    output = output_from(values, [file])
    snapshot = read_snapshot(file)
    request = replace(snapshot.request, ignore=(*snapshot.request.ignore, *ignore))
    diagnosis = diagnose(replace(snapshot, request=request))
    output.write(diagnosis)
    return diagnosis.exit_code
