"""What the models of the loaders have in common."""

from __future__ import annotations

from typing import Protocol

from ortdoctor.facts.snapshot.linking import Closure


class Process(Protocol):
    """A modelled process: it remembers what is loaded, since that wins over any search."""

    @property
    def program(self) -> Closure:
        """What is loaded before main."""

    def open(self, name: str, caller: str) -> Closure:
        """As ORT opens a library, from the loaded binary `caller`. The role is "preload"."""

    def copy(self) -> Process:
        """An independent twin, so that each provider is predicted in a fresh process."""
