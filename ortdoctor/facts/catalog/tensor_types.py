"""The element types that a probe can feed, numbered as in ONNX's TensorProto."""

# NumPy's name for each, and the bytes of one element. A string counts as its pointer.
TYPES = {
    1: ("float32", 4), 2: ("uint8", 1), 3: ("int8", 1), 4: ("uint16", 2), 5: ("int16", 2),
    6: ("int32", 4), 7: ("int64", 8), 8: ("string", 8), 9: ("bool", 1), 10: ("float16", 2),
    11: ("float64", 8), 12: ("uint32", 4), 13: ("uint64", 8),
}  # fmt: skip
FLOATS = (1, 10, 11)
FEW = 8  # a probe reports every value of an integer tensor that has no more elements than this


def type_name(element_type: int) -> str:
    return TYPES[element_type][0] if element_type in TYPES else f"type {element_type}"


def width(element_type: int) -> int:
    return TYPES[element_type][1]
