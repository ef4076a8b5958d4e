"""What a bundle adds to a snapshot, so that one machine of many can be told from the rest."""

from __future__ import annotations

import time
from dataclasses import replace

from ortdoctor.collect.computer import this_computer
from ortdoctor.facts.report import Report
from ortdoctor.facts.snapshot.origin import Origin


def stamped(report: Report, label: str | None) -> Report:
    """It comes after redaction: the label is the user's own choice, even if it names a host."""
    # An image is not of the computer that reads it.
    computer = Origin() if report.snapshot.image else this_computer()
    origin = replace(computer, date=time.strftime("%Y-%m-%dT%H:%MZ", time.gmtime()), label=label)
    return replace(report, snapshot=replace(report.snapshot, origin=origin))
