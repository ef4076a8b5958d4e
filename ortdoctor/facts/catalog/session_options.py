"""The values of --option that are not plain text, as both of ORT's APIs number them."""

from __future__ import annotations

from collections.abc import Callable, Mapping

_BOOLEANS = {"true": 1, "1": 1, "on": 1, "yes": 1, "false": 0, "0": 0, "off": 0, "no": 0}
_MODES = {"sequential": 0, "parallel": 1}
_LEVELS = {"disable_all": 0, "none": 0, "basic": 1, "extended": 2, "layout": 3, "all": 99}


def _look_up(table: Mapping[str, int], value: str) -> int:
    word = value.lower().replace("ort_", "").replace("enable_", "")
    if word in table:
        return table[word]
    if word in map(str, table.values()):
        return int(word)
    raise ValueError(f"{value!r} is not one of {', '.join(table)}")


def as_bool(value: str) -> bool:
    return bool(_look_up(_BOOLEANS, value))


def execution_mode(value: str) -> int:
    return _look_up(_MODES, value)


def optimization_level(value: str) -> int:
    return _look_up(_LEVELS, value)


# Every SessionOptions attribute that --option can set, with its parser.
ATTRIBUTES: dict[str, Callable[[str], object]] = {
    "execution_mode": execution_mode,
    "graph_optimization_level": optimization_level,
    "enable_profiling": as_bool,
    "enable_mem_pattern": as_bool,
    "enable_mem_reuse": as_bool,
    "enable_cpu_mem_arena": as_bool,
    "use_deterministic_compute": as_bool,
    "intra_op_num_threads": int,
    "inter_op_num_threads": int,
    "log_severity_level": int,
    "log_verbosity_level": int,
    "disabled_optimizers": str,
}


def parsed(options: Mapping[str, str]) -> dict[str, object]:
    """Attributes become numbers and booleans, as a probe takes them. Config entries stay text."""
    return {key: ATTRIBUTES.get(key, str)(value) for key, value in options.items()}
