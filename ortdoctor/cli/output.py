"""The options that say where a report goes, and the writing of it."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Mapping
from dataclasses import field
from typing import TYPE_CHECKING, Any, TextIO

import click

from ortdoctor.cli.options import PATH, Command, settings_from
from ortdoctor.cli.terminal import show, style_for
from ortdoctor.output.formats import FILE_FORMATS, FORMATS, rendered
from ortdoctor.output.style import Style
from ortdoctor.support.errors import InputError
from ortdoctor.support.record import record
from ortdoctor.support.saving import check_writable, write_whole

if TYPE_CHECKING:
    from ortdoctor.facts.report import Report


def output_options(command: Command) -> Command:
    options = (
        click.option(
            "--format", type=click.Choice(FORMATS), help="The format of the report. [default: text]"
        ),
        click.option("-o", "--output", type=PATH, metavar="FILE", help="Write the report here."),
        click.option(
            "--also",
            multiple=True,
            metavar="FORMAT=FILE",
            help="Write another format as well, as junit=out.xml or bundle=ort.zip.",
        ),
        click.option(
            "-v",
            "--verbose",
            is_flag=True,
            help="Show all evidence, notes and fixes, and what is installed.",
        ),
        click.option("-q", "--quiet", is_flag=True, help="Print one line."),
        click.option(
            "--no-github",
            is_flag=True,
            help="On GitHub Actions, write no annotations or job summary.",
        ),
    )
    for option in reversed(options):
        command = option(command)
    return command


@record
class Output:
    destinations: tuple[tuple[str, str | None], ...]  # a format, and a file or else the stream
    verbose: bool = False
    quiet: bool = False
    github: bool = False
    variables: Mapping[str, str] = field(default_factory=dict)  # of --env, for a bundle to redact

    def write(self, report: Report, stream: TextIO | None = None) -> None:
        """One destination that fails does not cost the others."""
        errors = []
        for index, (name, path) in enumerate(self.destinations):
            quiet = self.quiet and index == 0  # what --also writes is always whole
            try:
                if path:
                    self._save(report, name, path, quiet)
                else:
                    self._show(report, name, stream or sys.stdout, quiet)
            except InputError as error:
                errors.append(str(error))
        if self.github:
            from ortdoctor.cli.github import publish

            publish(report)
        if errors:
            raise InputError("; ".join(errors))

    def _save(self, report: Report, name: str, path: str, quiet: bool) -> None:
        from ortdoctor.cli.inspected import check_not_inspected

        check_not_inspected(path, report.snapshot)
        if name == "bundle":
            _write_bundle(report, path, self.variables)
        else:
            text = rendered(report, name, Style(self.verbose, quiet))
            write_whole(path, text.encode("utf-8", "backslashreplace"))

    def _show(self, report: Report, name: str, stream: TextIO, quiet: bool) -> None:
        style = style_for(stream, verbose=self.verbose, quiet=quiet)
        show(rendered(report, name, style), stream, force_utf8=name != "text")


def _write_bundle(report: Report, path: str, variables: Mapping[str, str]) -> None:
    """The bundle is of this very run, which a second run of `bundle` might not repeat."""
    from ortdoctor.output.bundle.contents import contents
    from ortdoctor.output.bundle.stamp import stamped
    from ortdoctor.output.bundle.write import write_bundle
    from ortdoctor.output.redaction.identity import local_identity
    from ortdoctor.output.redaction.report import redact

    shared = redact(report, local_identity(variables)).report
    if click.get_current_context().command.name != "report":  # that one is of another time
        shared = stamped(shared, label=None)
    write_bundle(path, contents(shared), {}, redacted=True, overwrite=True)


def output_from(values: dict[str, Any], inputs: Iterable[str] = ()) -> Output:
    """Refuses a bad destination now, before the work is done."""
    if values["verbose"] and values["quiet"]:
        raise InputError("-v and -q exclude each other")
    destinations = _destinations(values)
    paths = [path for _, path in destinations if path is not None]
    taken = [*inputs, *filter(None, [values["project"].path])] if paths else []
    for index, path in enumerate(paths):
        check_writable(path, spare=[*taken, *paths[:index]])
    github = os.environ.get("GITHUB_ACTIONS") == "true" and not values["no_github"]
    variables = settings_from(None, values).environment if "bundle" in dict(destinations) else {}
    return Output(tuple(destinations), values["verbose"], values["quiet"], github, variables)


def _destinations(values: dict[str, Any]) -> list[tuple[str, str | None]]:
    # Other commands must not write over what the project's check has written.
    is_check = click.get_current_context().command.name == "check"
    stored = values["project"].values if is_check else {}
    path = None if values["output"] == "-" else values["output"]
    given = [(values["format"] or stored.get("format", "text"), path), *map(_also, values["also"])]
    files = {os.path.realpath(path) for _, path in given if path}
    return given + [
        (name, path)
        for name, path in map(_also, stored.get("also", ()))
        if name not in dict(given[1:]) and os.path.realpath(path) not in files
    ]


def _also(text: str) -> tuple[str, str]:
    name, _, path = text.partition("=")
    if name not in FILE_FORMATS or path in ("", "-"):
        formats = ", ".join(FILE_FORMATS)
        raise InputError(f"--also {text}: expected FORMAT=FILE, with one of {formats}")
    return name, path
