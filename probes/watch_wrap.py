"""Looks on at a method of ORT without changing what it takes, returns or raises."""

from __future__ import annotations

import functools
from typing import Any, Callable, Optional

from .watch_notes import note

Afterwards = Optional[Callable[[Optional[BaseException]], None]]
LONGEST_ERROR = 1500


def guarded(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """A fault in the watcher must never become the program's."""
    try:
        return function(*args, **kwargs)
    except Exception as error:
        note("incomplete", why=f"the watcher failed: {error!r}")
        return None


def observed(original: Any, before: Callable[..., Afterwards]) -> Any:
    """`before` gets the call's arguments. What it returns is called with the error, or None."""

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        afterwards = guarded(before, *args, **kwargs)
        if afterwards is None:
            return original(*args, **kwargs)
        try:
            result = original(*args, **kwargs)
        except Exception as error:
            guarded(afterwards, error)
            raise
        guarded(afterwards, None)
        return result

    return wrapper


def observe(owner: Any, name: str, before: Callable[..., Afterwards]) -> None:
    """Does nothing where this release of ORT has no such method."""
    if hasattr(owner, name):
        setattr(owner, name, observed(getattr(owner, name), before))


def describe_error(error: BaseException | None) -> str | None:
    return None if error is None else f"{type(error).__name__}: {error}"[:LONGEST_ERROR]
