from __future__ import annotations

from typing import NamedTuple

from ortdoctor.output.safe import plain

_COLOURS = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}


class Style(NamedTuple):
    verbose: bool = False
    quiet: bool = False
    colour: bool = False
    width: int = 100

    def paint(self, text: str, colour: str) -> str:
        return f"\x1b[{_COLOURS[colour]}m{text}\x1b[0m" if self.colour else text

    def wrap(self, text: str, first: str = "", rest: str | None = None) -> list[str]:
        """Makes the text plain, and never breaks a path or a name."""
        import textwrap

        return textwrap.wrap(
            plain(text),
            self.width,
            initial_indent=first,
            subsequent_indent=" " * len(first) if rest is None else rest,
            break_long_words=False,
            break_on_hyphens=False,
        )
