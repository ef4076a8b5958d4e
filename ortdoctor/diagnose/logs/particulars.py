"""The sizes that a failing kernel or allocator gives, and what they say about the cause."""

from __future__ import annotations

import re
from collections.abc import Iterator

_SHAPE = r"(\{[-\d,]{0,80}\})"
# The text has no white space. Source: the CPU provider's kernels, whose checks the others share.
_SIZES = (
    (
        rf"Inputshape:{_SHAPE},requestedshape:{_SHAPE}",
        "a Reshape gets a tensor of shape {0}, and the graph asks for {1}",
    ),
    (
        r"dimensionotherthan1\.(\d+)by(\d+)",
        "an axis of size {0} meets one of size {1}, so they cannot broadcast",
    ),
    (
        rf"LeftShape:{_SHAPE},RightShape:{_SHAPE}",
        "the shapes {0} and {1} cannot broadcast",
    ),
    (
        r"Axis(\d+)hasmismatcheddimensionsof(\d+)and(\d+)",
        "a Concat gets tensors of sizes {1} and {2} along axis {0}",
    ),
    (
        r"C:(\d+)kernelchannels:(\d+)group:1(?!\d)",
        "a Conv gets {0} channels and takes {1}; see that the input is NCHW, with no alpha channel",
    ),
    (
        r"idx=(-?\d+)mustbewithintheinclusiverange\[-?\d+,(\d+)\]",
        "a Gather gets the index {0}, and its table ends at {1}",
    ),
    (rf"re-usebuffer\.{_SHAPE}!={_SHAPE}", "the model declares the shapes {0} and {1} to be equal"),
)


def sizes_in(words: str) -> Iterator[str]:
    for pattern, sentence in _SIZES:
        if match := re.search(pattern, words):
            yield sentence.format(*match.groups())
    if match := re.search(r"requested(?:bufferofsize|bytesof)(\d{7,20})", words):
        yield f"one tensor asks for {int(match[1]) / 2**20:,.0f} MiB"
