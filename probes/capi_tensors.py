"""Tensors into and out of ORT's C API."""

from __future__ import annotations

import ctypes
import math
from ctypes import c_int, c_int64, c_size_t, c_void_p

from .backend import STRING, Tensor
from .capi import Api, c_texts, decoded

# By ONNX's element type. Those from 21 on pack several elements into a byte.
_BITS = {
    1: 32, 2: 8, 3: 8, 4: 16, 5: 16, 6: 32, 7: 64, 9: 8, 10: 16, 11: 64, 12: 32, 13: 64, 14: 64,
    15: 128, 16: 16, 17: 8, 18: 8, 19: 8, 20: 8, 21: 4, 22: 4, 23: 4,
}  # fmt: skip


def new_value(api: Api, tensor: Tensor) -> c_void_p:
    """An OrtValue to be filled, which the caller releases."""
    shape = (c_int64 * len(tensor.shape))(*tensor.shape)
    if tensor.in_place:
        return _value_over(api, tensor, shape)
    allocator = api.get("GetAllocatorWithDefaultOptions")
    value: c_void_p = api.get(
        "CreateTensorAsOrtValue", allocator, shape, c_size_t(len(shape)), tensor.element_type
    )
    return value


def _value_over(api: Api, tensor: Tensor, shape: ctypes.Array[c_int64]) -> c_void_p:
    where = api.get("CreateCpuMemoryInfo", 0, 0)  # no arena, and the default kind of memory
    data = tensor.in_place, c_size_t(len(tensor.in_place))
    try:
        value: c_void_p = api.get(
            "CreateTensorWithDataAsOrtValue",
            where,
            *data,
            shape,
            c_size_t(len(shape)),
            tensor.element_type,
        )
    finally:
        api.release("MemoryInfo", where)
    return value


def fill(api: Api, value: c_void_p, tensor: Tensor) -> None:
    if isinstance(tensor.data, list):
        api.call("FillStringTensor", value, c_texts(tensor.data), c_size_t(len(tensor.data)))
        return
    size = _size(tensor.element_type, tensor.shape)
    if len(tensor.data) != size:
        raise ValueError(f"a tensor of shape {tensor.shape} has {len(tensor.data)} bytes")
    if size and not tensor.in_place:
        ctypes.memmove(api.get("GetTensorMutableData", value), tensor.data, size)


def read(api: Api, value: c_void_p) -> Tensor | None:
    """None for a sequence, a map, an empty optional, or elements of a type unknown here."""
    if not value or not api.get("IsTensor", value, kind=c_int).value:
        return None
    info = api.get("GetTensorTypeAndShape", value)
    element_type = api.get("GetTensorElementType", info, kind=c_int).value
    rank = api.get("GetDimensionsCount", info, kind=c_size_t)
    dimensions = (c_int64 * rank.value)()
    api.call("GetDimensions", info, dimensions, rank)
    api.release("TensorTypeAndShapeInfo", info)
    shape = tuple(dimensions)
    if element_type == STRING:
        return Tensor(STRING, shape, _strings(api, value, math.prod(shape)))
    if element_type not in _BITS:
        return None
    size = _size(element_type, shape)
    data = ctypes.string_at(api.get("GetTensorMutableData", value), size) if size else b""
    return Tensor(element_type, shape, data)


def _size(element_type: int, shape: tuple[int, ...]) -> int:
    return (math.prod(shape) * _BITS[element_type] + 7) // 8


def _strings(api: Api, value: c_void_p, count: int) -> list[str]:
    if not count:
        return []
    size = api.get("GetStringTensorDataLength", value, kind=c_size_t)
    buffer, starts = ctypes.create_string_buffer(size.value + 1), (c_size_t * count)()
    api.call("GetStringTensorContent", value, buffer, size, starts, c_size_t(count))
    content = buffer.raw
    return [decoded(content[start:end]) for start, end in zip(starts, [*starts[1:], size.value])]
