"""Writing to stdout and stderr, which may or may not be a terminal."""

from __future__ import annotations

import contextlib
import errno
import os
import sys
from collections.abc import Callable, Iterator
from typing import TextIO

import click

from ortdoctor.output.inert import inert
from ortdoctor.output.safe import plain
from ortdoctor.output.style import Style
from ortdoctor.support.errors import InputError


def style_for(stream: TextIO, *, verbose: bool = False, quiet: bool = False) -> Style:
    if not _is_terminal(stream):
        return Style(verbose, quiet)
    width = max(40, min(Style().width, _columns(stream)))
    colour = not os.environ.get("NO_COLOR")
    if sys.platform == "win32":
        from ortdoctor.cli.windows_console import enable_colour

        colour = colour and enable_colour(stream)
    return Style(verbose, quiet, colour=colour, width=width)


def show(text: str, stream: TextIO | None = None, *, force_utf8: bool = False) -> None:
    """No character makes it fail, nor a reader that has gone away, such as `head`."""
    stream = stream or sys.stdout
    encoding = "utf-8" if force_utf8 else stream.encoding or "utf-8"
    data = inert(text).encode(encoding, "backslashreplace")
    try:
        if _is_terminal(stream):
            click.echo(data.decode(encoding), stream, nl=False)
        else:
            stream.flush()
            stream.buffer.write(data)
            stream.buffer.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # for the flush at exit
        # Windows' C runtime calls a closed pipe an invalid argument.
        is_closed = os.name == "nt" and error.errno == errno.EINVAL
        if not (is_closed or isinstance(error, BrokenPipeError)):
            raise InputError(f"the report cannot be written: {error.strerror}") from None


@contextlib.contextmanager
def progress_line() -> Iterator[Callable[[str], None]]:
    """One line on stderr that is rewritten and at last erased; nothing unless on a terminal."""
    shown = 0

    def update(message: str) -> None:
        nonlocal shown
        if _is_terminal(sys.stderr):
            line = plain(message)[: _columns(sys.stderr) - 1]
            click.echo(f"\r{line:<{shown}}\r{line}", err=True, nl=False)
            shown = len(line)

    try:
        yield lambda message: update(message and f"{message}...")
    finally:
        update("")


def _is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def _columns(stream: TextIO) -> int:
    try:
        return os.get_terminal_size(stream.fileno()).columns or 80
    except (OSError, ValueError):
        return 80
