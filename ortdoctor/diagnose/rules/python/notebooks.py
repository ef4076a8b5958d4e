"""A check that was started from a notebook's cell."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.diagnose.rules.common.phrases import shortened
from ortdoctor.diagnose.rules.common.shell import command_fix
from ortdoctor.facts.report import Finding
from ortdoctor.facts.snapshot.root import Snapshot

KERNEL_DIFFERS = Code(
    "kernel-differs",
    Layer.PACKAGE,
    "the Python that was checked is not the notebook's",
    """
    In a notebook, a line that starts with `!` runs in a shell, and that shell may have another
    Python than the kernel that runs your cells. The report is then about an install that the
    notebook does not use. `!pip install` goes astray in the same way, and `%pip install` does not.

    Name the kernel's Python as the target, or call `ortdoctor.check()` in a cell.
    """,
)


@rule()
def kernel_differs(snapshot: Snapshot) -> Iterator[Finding]:
    kernel, python = snapshot.target.other_kernel, snapshot.python
    if kernel is None or python is None:
        return
    yield KERNEL_DIFFERS.finding(
        "this report is about the shell's Python, and the notebook's kernel runs another",
        confidence="observed",
        about=[kernel],
        evidence=[
            f"the kernel runs {shortened(snapshot, kernel)}",
            f"the shell has {shortened(snapshot, python.executable)}",
        ],
        fixes=[command_fix(snapshot, "check the kernel's", ["ortdoctor", "check", kernel])],
        severity="warning",
    )
