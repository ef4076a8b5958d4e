"""What a fix does, as data. No step holds shell text or an installer's syntax."""

from __future__ import annotations

from typing import Literal

from ortdoctor.support.record import record

StepKind = Literal["set", "unset", "prepend", "install", "uninstall", "link", "copy", "move", "run"]


@record
class Step:
    """Each kind uses the fields that name it. Paths are as the snapshot has them.

    A package step names no environment, so that it can be carried out on a copy of the target.
    """

    kind: StepKind
    variable: str | None = None  # set, unset, prepend
    value: str | None = None  # set
    # prepend: the folders that go first. link, copy, move: the sources. The source of a link may
    # be relative to the link, and the file name of any other may hold a `*`.
    paths: tuple[str, ...] = ()
    destination: str | None = None  # link, copy, move: a file or a folder
    packages: tuple[str, ...] = ()  # install: PyPI's requirements. uninstall: names
    conda_packages: tuple[str, ...] = ()  # install: the same on conda-forge, if it has them
    reinstall: bool = False  # install: lay the files down again, and leave dependencies alone
    words: tuple[str, ...] = ()  # run: a program and its arguments
    environment: tuple[str, ...] = ()  # run: NAME=VALUE, for that program
