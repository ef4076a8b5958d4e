from __future__ import annotations

import os
import signal
import sys
from contextlib import suppress
from typing import Any

import click

from ortdoctor.cli.grouped_help import GroupedHelp
from ortdoctor.cli.options import check_options, input_files, settings_from
from ortdoctor.cli.output import output_from, output_options
from ortdoctor.cli.terminal import progress_line
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.options.flags import FLAGS
from ortdoctor.support.errors import InputError


@click.command(cls=GroupedHelp, context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
@check_options(*(name for name in FLAGS if name not in ("static", "root", "pid", "platform")))
@click.option(
    "--rerun", is_flag=True, help="Allow the program to be run again, many times, to find a cause."
)
@output_options
def run(command: tuple[str, ...], rerun: bool, **values: Any) -> int:
    """Run your own program, and explain what ONNX Runtime did in it.

    For example: ortdoctor run -- python serve.py

    The report goes to stderr, and the exit code is the program's. If the program succeeds without
    a provider that --require names, the exit code is 1, or 3 if that could not be seen.
    """
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115 - None if it is closed
    settings = settings_from(None, values)
    output = output_from(values, [*input_files(settings), *command])
    from ortdoctor.engine.watch_program import exit_code_of, watch

    with progress_line() as progress:
        snapshot = watch(settings, command, progress, debug=settings.use_ptrace, rerun=rerun)
    from ortdoctor.diagnose.verdict import diagnose

    exit_code = exit_code_of(snapshot)
    try:
        output.write(diagnose(snapshot), sys.stderr)
    except InputError as error:
        if not exit_code:
            raise
        click.echo(f"ortdoctor: {error}", err=True)
    _pass_on_ctrl_c(snapshot)
    return exit_code


def _pass_on_ctrl_c(snapshot: Snapshot) -> None:
    """A shell ends its loop or script only if the command died of the signal."""
    program = snapshot.program
    if sys.platform == "win32" or program is None or program.interrupted != "SIGINT":
        return
    from ortdoctor.engine.watch_program import CUT_SHORT

    crash = program.processes[0].crash
    if (crash and crash.signal in ("SIGINT", "SIGKILL")) or CUT_SHORT in snapshot.gaps:
        with suppress(OSError, ValueError):
            sys.stderr.flush()
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
