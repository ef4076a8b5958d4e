from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

from ortdoctor.cli.grouped_help import GroupedHelp
from ortdoctor.cli.options import PATH, check_options, input_files, settings_from
from ortdoctor.cli.terminal import progress_line, show
from ortdoctor.facts.settings import Settings
from ortdoctor.output.safe import plain
from ortdoctor.support.errors import InputError
from ortdoctor.support.saving import check_absent, check_writable

if TYPE_CHECKING:
    from ortdoctor.facts.snapshot.root import Snapshot
    from ortdoctor.output.bundle.manifest import Manifest
    from ortdoctor.output.redaction.report import Redacted


class _WithProgram(GroupedHelp):
    """click drops the `--`, which here tells a target from a program."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        cut = args.index("--") if "--" in args else len(args)
        if args[cut:] == ["--"]:
            raise click.UsageError("a command must follow --", ctx)
        rest = super().parse_args(ctx, args[:cut])
        ctx.params["command"] = tuple(args[cut + 1 :])
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- COMMAND...]"]


@click.command(cls=_WithProgram)
@click.argument("target", required=False, type=PATH)
@click.option("-o", "--output", required=True, type=PATH, metavar="FILE.zip", help="The bundle.")
@click.option("--force", is_flag=True, help="Replace that file if it exists.")
@click.option("--include-model", is_flag=True, help="Add the file of --model, as it is.")
@click.option("--include-inputs", is_flag=True, help="Add the file of --inputs, as it is.")
@click.option(
    "--include-log", multiple=True, type=PATH, metavar="FILE", help="Add this log, redacted."
)
@click.option("--label", metavar="TEXT", help="Name this machine; it is not redacted.")
@click.option("--no-redact", is_flag=True, help="Keep names and credentials.")
@check_options()
def bundle(target: str | None, output: str, command: Sequence[str], **values: Any) -> int:
    """Write a support bundle: one redacted zip, which `ortdoctor report` diagnoses anywhere.

    It covers TARGET, as `check` does, or COMMAND, as `run` does. No model, input or output of
    yours goes in unless you ask. Exits 0 once it is written, whatever the verdict.
    """
    from ortdoctor.cli.inspected import check_not_inspected
    from ortdoctor.diagnose.verdict import diagnose
    from ortdoctor.output.bundle.contents import contents
    from ortdoctor.output.bundle.stamp import stamped
    from ortdoctor.output.bundle.write import check_attachments, write_bundle
    from ortdoctor.output.redaction.identity import local_identity
    from ortdoctor.output.redaction.report import Redacted, redact

    settings = settings_from(target, values)
    files = _attached_files(settings, values)
    if output == "-":
        raise InputError("-o needs a file name, since a bundle is a zip file")
    check_writable(output, spare=[*input_files(settings), *values["include_log"], *command])
    if not values["force"]:
        check_absent(output)
    check_attachments(files.values())
    logs = tuple(map(_log_text, values["include_log"]))

    report = diagnose(_snapshot(settings, command))
    check_not_inspected(output, report.snapshot)
    redacted = not values["no_redact"]
    identity = local_identity(settings.environment)
    shared = Redacted(report, logs)
    if redacted:
        sources = [path for each in settings.models for path in (each.path, each.inputs) if path]
        keep_values = set(sources) <= set(files.values())
        shared = redact(report, identity, logs, keep_values=keep_values)
    texts = contents(stamped(shared.report, values["label"]))
    texts |= {f"attached/log-{number}.txt": log for number, log in enumerate(shared.logs, 1)}
    written = write_bundle(output, texts, files, redacted=redacted, overwrite=values["force"])
    receipt = "".join(plain(line) + "\n" for line in _receipt(output, written, shared, files))
    show(receipt, sys.stderr if _is_stdout(output) else sys.stdout)
    return 0


def _is_stdout(path: str) -> bool:
    try:
        return os.path.samestat(os.stat(path), os.fstat(sys.stdout.fileno()))
    except OSError:
        return False


def _attached_files(settings: Settings, values: dict[str, Any]) -> dict[str, str]:
    choices = (
        ("model", "onnx", [each.path for each in settings.models]),
        ("inputs", "npz", [each.inputs for each in settings.models if each.inputs]),
    )
    files = {}
    for option, extension, paths in choices:
        if values[f"include_{option}"]:
            if not paths:
                raise InputError(f"--include-{option} goes with --{option}")
            for number, path in enumerate(dict.fromkeys(paths), 1):
                name = option if number == 1 else f"{option}-{number}"
                files[f"attached/{name}.{extension}"] = path
    return files


def _log_text(path: str) -> str:
    from ortdoctor.collect.log_text import whole_text
    from ortdoctor.output.bundle.manifest import LARGEST_LOG

    return whole_text(path, LARGEST_LOG)


def _snapshot(settings: Settings, command: Sequence[str]) -> Snapshot:
    with progress_line() as progress:
        if command:
            from ortdoctor.engine.watch_program import CannotStart, watch

            try:
                return watch(settings, command, progress, settings.use_ptrace)
            except CannotStart as error:  # only `run` exits as a shell would
                raise InputError(str(error)) from None
        from ortdoctor.engine.check import take_snapshot

        return take_snapshot(settings, progress)


def _receipt(
    path: str, written: Manifest, shared: Redacted, files: dict[str, str]
) -> Iterator[str]:
    from ortdoctor.output.wording import one_line

    yield one_line(shared.report)
    yield ""
    yield f"Wrote {path}, which holds manifest.json and:"
    width = max(len(member.name) for member in written.members)
    for member in written.members:
        source = f"  {files[member.name]}, NOT redacted" if member.name in files else ""
        yield f"  {member.name:<{width}}  {-(-member.size // 1000):>5} kB{source}"
    yield ""
    if written.redacted:
        yield "User and host names, GPU identifiers and credentials of known shapes are replaced."
        yield "Folder and file names remain: read report.html before you post it."
    else:
        yield "NOT redacted: it holds your user and host names, and credentials in paths and logs."
        if shared.report.snapshot.model:
            yield "If a node failed, it also holds up to 8 values of each of that node's inputs."
    for name in shared.spared:
        yield f"warning: {name!r} is also a word that the diagnosis reads, so it remains in places"
    if not shared.same_findings:
        yield "warning: redaction changed the findings; --no-redact gives an exact bundle"
    if preloaded := [name for name in shared.report.snapshot.request.preload if name != "ort"]:
        yield f"Whatever {', '.join(preloaded)} printed while being imported is included."
    elif not files and not shared.logs:
        yield "No model, inputs file or output of your own is included."
    if shared.report.snapshot.model:
        yield "If a node failed, its names and shapes are included, and what ORT said of it."
