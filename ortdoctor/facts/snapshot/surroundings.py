"""What lies around a target, and can be left out of a trial without touching the install."""

from __future__ import annotations

from typing import Literal

from ortdoctor.support.record import record

FactorKind = Literal[
    "module",  # a file or package that an import may find in place of another
    "bytecode",  # a cached .pyc file
    "startup",  # a .pth file, sitecustomize or usercustomize
    "entry",  # of a variable that lists folders or libraries
    "variable",
    "limit",
    "import",  # a module that is imported before ORT
    "option",
    "provider-option",
    "setting",  # a default of ORT's, which a trial does without by giving the value in `within`
]


@record
class Factor:
    """One thing that a trial can do without. A variable's value is never part of it."""

    kind: FactorKind
    name: str  # a path, or the name of a variable, limit, module or option
    within: str | None = None  # the variable that lists this entry, or leads to this module


@record
class ResourceLimit:
    name: str  # such as RLIMIT_DATA
    value: int | None  # None is no limit
    usual: int | None  # the value that a trial gives it
    can_lift: bool = True  # False where the hard limit forbids that value


@record
class Surroundings:
    """Collected only after a failure."""

    variables: tuple[str, ...] = ()  # the names of all of them
    files: tuple[Factor, ...] = ()
    limits: tuple[ResourceLimit, ...] = ()  # those that are not as usual
