from __future__ import annotations

import sys
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import click

from ortdoctor.cli.options import PATH, check_options, settings_from
from ortdoctor.cli.output import Output, output_from, output_options
from ortdoctor.cli.terminal import progress_line, show, style_for
from ortdoctor.diagnose.verdict import diagnose
from ortdoctor.facts.report import Report
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.output.saved_files import Saved, find_saved
from ortdoctor.output.style import Style
from ortdoctor.support.errors import InputError, own_failure
from ortdoctor.support.saving import check_writable, write_whole


@click.command()
@click.argument("files", nargs=-1, required=True, type=PATH, metavar="FILE...|FOLDER")
@check_options("ignore")
@output_options
def report(files: tuple[str, ...], **values: Any) -> int:
    """Diagnose a bundle or a JSON report again. It can come from any machine.

    Several are grouped by cause, with the facts that set the failing machines apart. A FILE of -
    is standard input. Only the report is read, and none of the files that it names.

    Exits as `check` does. With several reports, the worst one decides.
    """
    ignore = settings_from(None, values).request.ignore
    output = output_from(values, files)
    found = chain.from_iterable(map(find_saved, dict.fromkeys(files)))
    first = list(islice(found, 2))
    if len(first) > 1:
        return _report_fleet(chain(first, found), ignore, output)
    if isinstance(first[0].content, InputError):
        raise first[0].content
    for _, path in output.destinations:
        if path:
            check_writable(path, spare=[first[0].name])
    diagnosis = _diagnosed(first[0].content, ignore)
    output.write(diagnosis)
    return diagnosis.exit_code


def _diagnosed(snapshot: Snapshot, ignore: tuple[str, ...]) -> Report:
    request = replace(snapshot.request, ignore=(*snapshot.request.ignore, *ignore))
    return diagnose(replace(snapshot, request=request))


def _report_fleet(found: Iterable[Saved], ignore: tuple[str, ...], output: Output) -> int:
    from ortdoctor.output.fleet.group import Grouper
    from ortdoctor.output.fleet.render import FLEET_FORMATS, render_fleet

    for name, _ in output.destinations:
        if name not in FLEET_FORMATS:
            raise InputError(f"several reports are grouped as text, json or html, and not {name}")
    grouper, inputs = Grouper(), []
    with progress_line() as progress:
        for file, content in found:
            inputs.append(file)
            progress(f"reading report {len(inputs)}")
            if isinstance(content, InputError):
                grouper.add_unread(file, str(content))
                continue
            try:
                grouper.add(file, _diagnosed(content, ignore))
            except Exception as error:  # one odd report must not cost the rest
                grouper.add_unread(file, f"{file}: {own_failure(error)}")
    fleet = grouper.fleet()
    if not fleet.groups:
        raise InputError(f"none of {len(inputs)} files can be read; {fleet.unread[0].why}")
    for index, (name, path) in enumerate(output.destinations):
        quiet = output.quiet and index == 0
        if path:
            check_writable(path, spare=inputs)
            text = render_fleet(fleet, name, Style(output.verbose, quiet))
            write_whole(path, text.encode("utf-8", "backslashreplace"))
        else:
            style = style_for(sys.stdout, verbose=output.verbose, quiet=quiet)
            show(render_fleet(fleet, name, style), force_utf8=name != "text")
    return fleet.exit_code
