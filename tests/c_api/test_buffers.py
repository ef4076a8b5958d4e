"""Guesses at what a buffer holds, which must stay silent on any real data."""

import math
import random
import struct
from types import SimpleNamespace

import pytest

from ortdoctor.collect.program.calls.buffers import likely_other_type

WAVE = [math.sin(n) for n in range(256)]


def packed(layout, numbers):
    return b"".join(struct.pack(layout, number) for number in numbers)


def guess(data):
    process = SimpleNamespace(read=lambda address, size: data[:size])
    return likely_other_type(0, len(data), SimpleNamespace(process=process))


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (packed("<d", WAVE), "doubles"),
        (packed(">f", WAVE), "big-endian"),
        (packed("<i", range(256)), "integers"),
        (random.Random(0).randbytes(1024), "another type"),
    ],
    ids=["doubles", "Java's ByteBuffer", "integers", "pixels"],
)
def test_another_type_is_told_from_floats(data, words):
    assert words in guess(data)


@pytest.mark.parametrize(
    "numbers",
    [
        WAVE,
        [0.0] * 256,
        [math.exp(-n / 2) for n in range(256)],
        [-3.4e38, 0.0, 1e-30, -math.inf] * 64,
        [math.nan] * 200 + WAVE,
        [1e30 * each for each in WAVE],
    ],
    ids=["ordinary", "zeros", "probabilities", "mask", "missing", "huge"],
)
def test_real_floats_are_left_alone(numbers):
    assert guess(packed("<f", numbers)) is None
