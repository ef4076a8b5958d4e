"""Makes probes start in the folder, and as the user, of a process that is being examined.

Another user's interpreter and variables must never run with root's rights. So this holds for every
probe of that check, and does not rest on each caller passing it along.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple


class Owner(NamedTuple):
    user: int
    group: int
    groups: tuple[int, ...]


_in_force: ContextVar[dict[str, Any]] = ContextVar("options of probes")


@contextmanager
def standing_in(folder: str | None, owner: Owner | None) -> Iterator[None]:
    options: dict[str, Any] = {"cwd": folder}
    if owner:
        options.update(user=owner.user, group=owner.group, extra_groups=owner.groups)
    token = _in_force.set(options)
    try:
        yield
    finally:
        _in_force.reset(token)


def start_options() -> dict[str, Any]:
    """For subprocess.Popen."""
    return _in_force.get({})
