"""Tries ORT's own settings on a crash, an error or a hang, and finds the fewest that cure it."""

from __future__ import annotations

from ortdoctor.diagnose.leave_out import Reduction, Reproduction, reduce_failure
from ortdoctor.facts.catalog.session_options import ATTRIBUTES
from ortdoctor.facts.report import Fix
from ortdoctor.facts.snapshot.change import Change
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.surroundings import Factor
from ortdoctor.support.words import listed

THREADS, LEVEL = "intra_op_num_threads", "graph_optimization_level"
# None changes what a model computes. Those that cost the least speed come first.
_SWITCHED_OFF = {
    "session.intra_op.allow_spinning": "0",
    "enable_mem_pattern": "false",
    "enable_cpu_mem_arena": "false",
    "session.disable_prepacking": "1",
}
_MEANINGS = {
    THREADS: "ORT's own choice of threads",
    "session.intra_op.allow_spinning": "the spinning of ORT's idle threads",
    "enable_mem_pattern": "ORT's planning of memory",
    "enable_cpu_mem_arena": "ORT's memory arena",
    "session.disable_prepacking": "ORT's pre-packing of weights",
    LEVEL: "ORT's graph optimisation",
}
_ONLY_MOVE_MEMORY = ("enable_mem_pattern", "enable_cpu_mem_arena")


def sweep(snapshot: Snapshot, reproduction: Reproduction, optimization: bool = True) -> Reduction:
    """One trial has all the settings at once, so a failure that none cures costs two at most."""
    settings = {**_SWITCHED_OFF, **({LEVEL: "none"} if optimization else {})}
    given = snapshot.request.options
    # Any number at all keeps ORT from pinning its threads, so the fast one is tried first.
    counts = [str(snapshot.target.usable_cores or 1), "1"]
    if given.get(THREADS, "0") != "0":
        counts = ["1"]
    reduction = Reduction(0, 0)
    for count in dict.fromkeys(counts):
        pairs = {**settings, THREADS: count} if count == "1" else {THREADS: count, **settings}
        factors = [Factor("setting", k, v) for k, v in pairs.items() if given.get(k) != v]
        reduction = reduce_failure(snapshot, reproduction, factors, persist=False)
        if reduction.wanted or reduction.cured or reduction.suspects:
            break
    return reduction


def settings_of(reduction: Reduction) -> dict[str, str]:
    return {each.name: each.within or "" for each in reduction.culprits}


def settings_text(settings: dict[str, str]) -> str:
    return listed(f"{key}={value}" for key, value in settings.items())


def what_is_at_fault(settings: dict[str, str]) -> str:
    if settings.get(THREADS) == "1" and len(settings) == 1:
        return "ORT's use of several threads"
    return listed(_MEANINGS[key] for key in settings)


def caveats(settings: dict[str, str], is_crash: bool) -> list[str]:
    if is_crash and all(key in _ONLY_MOVE_MEMORY for key in settings):
        return ["this only moves things in memory, so it may hide the fault rather than avoid it"]
    return []


def settings_fix(snapshot: Snapshot, settings: dict[str, str], change: Change | None) -> Fix:
    code = "\n".join(_python_line(key, value) for key, value in settings.items())
    return Fix(
        f"create the session with {settings_text(settings)}",
        tried="worked",
        code=code if snapshot.python else None,
        change=change,
    )


def _python_line(key: str, value: str) -> str:
    if key == LEVEL:
        return f"options.{key} = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL"
    if key in ATTRIBUTES:
        return f"options.{key} = {ATTRIBUTES[key](value)}"
    return f'options.add_session_config_entry("{key}", "{value}")'
