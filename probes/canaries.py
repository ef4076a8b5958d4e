"""Three one-node models whose right answers are computed without ORT.

Each reaches another dependency of a GPU provider: Add its own kernels, MatMul cuBLAS, Conv cuDNN.
The values are multiples of 1/8, so that TF32 and fp16 devices get the same answers, and the first
operand is an input, so that nothing is folded.
"""

from __future__ import annotations

import math
import re
import struct
from itertools import product
from typing import NamedTuple

from .backend import FLOAT, Tensor
from .onnx_file import initializer, value_info
from .protobuf import field

TOLERANCE = 0.02


class Canary(NamedTuple):
    name: str
    model: bytes
    feeds: dict[str, Tensor]
    shape: tuple[int, ...]
    expected: list[float]

    def largest_error(self, output: Tensor | None) -> float | None:
        """None if the output has the wrong form or holds a value that is not finite."""
        if output is None or (output.element_type, tuple(output.shape)) != (FLOAT, self.shape):
            return None
        assert isinstance(output.data, bytes)
        values = struct.unpack(f"<{len(self.expected)}f", output.data)
        errors = [abs(value - expected) for value, expected in zip(values, self.expected)]
        return max(errors) if all(map(math.isfinite, errors)) else None


def _values(count: int, step: int) -> list[float]:
    return [((index * step + 3) % 17 - 7) / 8 for index in range(count)]


def _tensor(shape: tuple[int, ...], values: list[float]) -> Tensor:
    return Tensor(FLOAT, shape, struct.pack(f"<{len(values)}f", *values))


def _canary(
    operator: str, x: Tensor, w: Tensor, shape: tuple[int, ...], expected: list[float]
) -> Canary:
    # The numbers are those of onnx.proto's fields.
    # Several providers take MatMul and Conv only with constant weights.
    feeds = {"x": x, "w": w} if operator == "Add" else {"x": x}
    node = field(1, "x") + field(1, "w") + field(2, "y") + field(3, operator) + field(4, operator)
    graph = (
        field(1, node) + field(2, "canary") + field(12, value_info("y", _tensor(shape, expected)))
    )
    graph += b"".join(field(11, value_info(name, feed)) for name, feed in feeds.items())
    if "w" not in feeds:
        graph += field(5, initializer("w", w))
    return Canary(operator, field(7, graph), feeds, shape, expected)


def _add() -> Canary:
    x, w = _values(32, 5), _values(32, 7)
    total = [left + right for left, right in zip(x, w)]
    return _canary("Add", _tensor((4, 8), x), _tensor((4, 8), w), (4, 8), total)


def _matmul() -> Canary:
    x, w = _values(32, 5), _values(48, 7)
    expected = [
        sum(x[row * 8 + k] * w[k * 6 + column] for k in range(8))
        for row, column in product(range(4), range(6))
    ]
    return _canary("MatMul", _tensor((4, 8), x), _tensor((8, 6), w), (4, 6), expected)


def _conv() -> Canary:
    x, w = _values(72, 5), _values(54, 7)
    expected = [
        sum(
            x[channel * 36 + (row + i) * 6 + column + j] * w[out * 18 + channel * 9 + i * 3 + j]
            for channel, i, j in product(range(2), range(3), range(3))
        )
        for out, row, column in product(range(3), range(4), range(4))
    ]
    return _canary(
        "Conv", _tensor((1, 2, 6, 6), x), _tensor((3, 2, 3, 3), w), (1, 3, 4, 4), expected
    )


def canaries(ort_version: str = "") -> list[Canary]:
    """IR 7 with opset 13 loads on every release from 1.6."""
    release = [int(part) for part in re.findall(r"\d+", ort_version)[:2]]
    ir_version, opset = (6, 11) if release and release < [1, 6] else (7, 13)
    head, tail = field(1, ir_version), field(8, field(1, "") + field(2, opset))
    return [each._replace(model=head + each.model + tail) for each in (_add(), _matmul(), _conv())]
