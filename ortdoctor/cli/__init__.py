"""The command line: a file per command, each imported only when it is run."""

from __future__ import annotations

import gc
import importlib
import os
import signal
import sys
from typing import NoReturn

import click

from ortdoctor.cli.address_space import spare_address_space
from ortdoctor.support.errors import InputError, own_failure
from ortdoctor.support.version import __version__

# Listed here, so that --help imports none of them.
COMMANDS = {
    "check": "Find out whether ONNX Runtime works, and if not, why.",
    "run": "Run your own program, and explain what ONNX Runtime did in it.",
    "deps": "Show the libraries that a file needs, and where each is found.",
    "bundle": "Write a zip for a bug report, with private details removed.",
    "report": "Diagnose a bundle or a JSON report again, offline.",
    "diff": "Show what differs between a good and a bad report.",
    "explain": "Explain a finding code, or diagnose a pasted log.",
    "advise": "Say what to install, for this machine or another.",
    "fix": "Try the fix on a copy; with --apply, then carry it out.",
    "verify": "Test ortdoctor itself on this machine's hardware.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"{__name__}.{cmd_name}")
        command: click.Command = getattr(module, cmd_name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="ortdoctor %(version)s")
def commands() -> None:
    """Finds out why ONNX Runtime falls back to the CPU or crashes, and tries the fix.

    Start with `ortdoctor check`. If only your own program fails, use `ortdoctor run`.
    """
    _check_working_folder()


def main() -> NoReturn:
    """A command returns its exit code."""
    _open_closed_streams()
    gc.set_threshold(300_000)  # imports make many objects and no garbage
    sys.setswitchinterval(0.0005)  # a child waits for the thread that feeds it, while we import
    spare_address_space()
    for name in ("SIGTERM", "SIGHUP"):  # unwinding ends the children and removes what we unpacked
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda number, frame: sys.exit(128 + number))
    if sys.platform == "win32":
        from ortdoctor.cli.windows_console import use_utf8

        use_utf8()
    try:
        code = commands.main(
            prog_name="ortdoctor", standalone_mode=False, windows_expand_args=False
        )
    except click.ClickException as error:
        error.show()
        code = 2
    except InputError as error:
        code = _complain(str(error), error.exit_code)
    except (click.Abort, KeyboardInterrupt):
        code = _complain("interrupted", 130)
    except Exception as error:
        if os.environ.get("ORTDOCTOR_TRACEBACK"):
            raise
        code = _complain(own_failure(error), 3)
    gc.freeze()  # spares a last collection
    sys.exit(code)


def _open_closed_streams() -> None:
    """What is written to a stream that the caller has closed is dropped."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            # It takes the lowest free number, and no child inherits it.
            setattr(sys, name, open(os.devnull, "w", encoding="utf-8"))  # noqa: SIM115


def _check_working_folder() -> None:
    try:
        os.getcwd()
    except FileNotFoundError:
        raise InputError("the working folder has been deleted; `cd` to one that exists") from None


def _complain(message: str, code: int) -> int:
    from ortdoctor.output.inert import inert
    from ortdoctor.output.safe import plain

    click.echo(inert(f"ortdoctor: {plain(message)}"), err=True)
    return code
