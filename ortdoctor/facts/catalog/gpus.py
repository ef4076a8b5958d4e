"""NVIDIA's GPUs and drivers by name.

The figures are those of NVIDIA's list of CUDA GPUs and of the toolkit's release notes, at second
hand. A machine that is checked is asked itself, so they serve only one that is described.
"""

from __future__ import annotations

import re

from ortdoctor.facts.catalog.releases import Release, release

# The first match wins, so a name that holds another comes before it.
_NAMES = (
    ("12.1", r"GB10|DGX SPARK"),
    ("12.0", r"RTX 50[5-9]0|RTX PRO \d{3,4}"),
    ("11.0", r"THOR"),
    ("10.3", r"G?B300"),
    ("10.0", r"G?B[12]00"),
    ("9.0", r"G?H[128]00|H20"),
    ("8.9", r"RTX 40[5-9]0|L4|L40|L20|\d{3,4} (SFF )?ADA"),
    ("8.7", r"ORIN"),
    ("8.6", r"RTX 30[5-9]0|RTX 2050|RTX A \d{3,4}|A2|A10|A16|A40|A[2-6][05]00"),
    ("8.0", r"A100|A800|A30"),
    ("7.5", r"RTX 20[6-8]0|GTX 16[3-6]0|T4|TITAN RTX|QUADRO RTX \d{4}|T[46]00|T[12][02]00"),
    ("7.2", r"XAVIER"),
    ("7.0", r"G?V100|TITAN V"),
    ("6.2", r"TX2"),
    ("6.1", r"GTX? 10[1-8]0|P40?|P[1-6][02]00|TITAN XP|MX [123][35]0"),
    ("6.0", r"G?P100"),
    ("5.3", r"JETSON NANO|TX1"),
    ("5.2", r"GTX 9[5-8]0|M40?|M60|M[456]000|GTX TITAN X"),
    ("5.0", r"GTX 7[45][05]|M10|K620|K2200"),
    ("3.7", r"K80"),
    ("3.5", r"K[24]0|GTX 780"),
)
JETSONS = ((5, 3), (6, 2), (7, 2), (8, 7), (11, 0))

# By capability, the first CUDA that knows the GPU. No older driver runs it at all.
_FIRST_CUDA: dict[Release, Release] = {
    **dict.fromkeys([(3, 5), (3, 7), (5, 0), (5, 2), (5, 3), (6, 0), (6, 1), (6, 2)], (8, 0)),
    **dict.fromkeys([(7, 0), (7, 2), (7, 5)], (10, 0)),
    (8, 0): (11, 0),
    (8, 6): (11, 1),
    (8, 7): (11, 4),
    (8, 9): (11, 8),
    (9, 0): (11, 8),
    (10, 0): (12, 8),
    (10, 3): (12, 9),
    (11, 0): (13, 0),
    (12, 0): (12, 8),
    (12, 1): (12, 9),
}
CAPABILITIES = tuple(_FIRST_CUDA)

# By a driver's branch, the newest CUDA that it runs.
DRIVERS: dict[int, Release] = {
    410: (10, 0),
    418: (10, 1),
    440: (10, 2),
    450: (11, 0),
    455: (11, 1),
    460: (11, 2),
    465: (11, 3),
    470: (11, 4),
    495: (11, 5),
    510: (11, 6),
    515: (11, 7),
    520: (11, 8),
    525: (12, 0),
    530: (12, 1),
    535: (12, 2),
    545: (12, 3),
    550: (12, 4),
    555: (12, 5),
    560: (12, 6),
    570: (12, 8),
    575: (12, 9),
    580: (13, 0),
    590: (13, 1),
}


def _words(name: str) -> str:
    """Letters and digits apart, so that "RTX4090" and "rtx-4090" read alike."""
    return " ".join(re.findall(r"[A-Z]+|\d+", name.upper()))


def capability_of(name: str) -> Release | None:
    """For a name as people or nvidia-smi write it, such as "Tesla V100-SXM2-16GB"."""
    words = _words(name)
    if re.search(r"\bGTX 9[56][05] M\b", words):  # these laptop GPUs are a generation older
        return (5, 0)
    for capability, pattern in _NAMES:
        spaced = re.sub(r"(?<=[A-Z])(?=[\d\[])", " ", pattern)
        if re.search(rf"\b({spaced})\b", words):
            return release(capability)
    return None


def first_cuda(capability: Release) -> Release:
    """Empty for a GPU that is not listed."""
    return _FIRST_CUDA.get(capability, ())


def cuda_of_driver(version: str | None) -> Release:
    """(12, 2) for "535.104.05". Empty for a driver that is older than all of these."""
    branch = release(version)[:1]
    return max((cuda for first, cuda in DRIVERS.items() if (first,) <= branch), default=())


def driver_for(cuda: Release) -> int | None:
    """The first branch that runs that CUDA."""
    return next((branch for branch, runs in DRIVERS.items() if runs >= cuda), None)
