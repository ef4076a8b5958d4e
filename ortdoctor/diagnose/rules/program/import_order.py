"""A program that fails where a probe does not, because of the native code that it had imported."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from ortdoctor.diagnose.program_failures import program_failures
from ortdoctor.diagnose.rules.base import rule
from ortdoctor.diagnose.rules.common.phrases import how_it_ends, shortened
from ortdoctor.diagnose.rules.common.shell import variable_fix
from ortdoctor.diagnose.rules.libraries.versions import LIBRARY_SHADOWED
from ortdoctor.diagnose.rules.model.trials import gist
from ortdoctor.diagnose.rules.symptoms.surroundings import IMPORT_CAUSES_FAILURE
from ortdoctor.diagnose.search import Experiment, Untried, smallest_set
from ortdoctor.facts.catalog import providers
from ortdoctor.facts.failure import Failure
from ortdoctor.facts.queries import is_same_code
from ortdoctor.facts.quotes import quoted
from ortdoctor.facts.report import Finding, Fix, Tried
from ortdoctor.facts.snapshot.change import Change
from ortdoctor.facts.snapshot.program import ORT_IMPORT, NativeImport, WatchedProcess
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.runs import ProviderRun
from ortdoctor.support.paths import base_name
from ortdoctor.support.words import listed

_INSTALLED = re.compile(r"[/\\](site|dist)-packages[/\\]")
_PLAIN_LIBRARY = re.compile(r"(?!libonnxruntime|libpython)lib[^/]*\.so[.\d]*")
_REPEATABLE = ("error", "crash", "hang", "fallback")


@dataclass
class ImportReplay:
    """What the trials so far have shown of one failure."""

    failure: Failure
    provider: str
    candidates: list[NativeImport]
    culprits: list[NativeImport] = field(default_factory=list)
    run: ProviderRun | None = None  # with the culprits alone
    fixes: list[Fix] = field(default_factory=list)
    wanted: Experiment | None = None


def import_replays(snapshot: Snapshot) -> Iterator[ImportReplay]:
    """For the first failure of each provider that a probe, with nothing imported, does not have."""
    if snapshot.program is None or snapshot.python is None:
        return
    seen = set()
    for failure in program_failures(snapshot.program):
        provider = failure.provider or snapshot.required[0]
        plain = snapshot.run_of(provider)
        if failure.pid is None or failure.ending not in _REPEATABLE or provider in seen:
            continue
        process = snapshot.program.process(failure.pid)
        if plain is None or plain.status != "works" or not process.sessions_watched:
            continue
        seen.add(provider)
        replay = ImportReplay(failure, provider, _candidates(process, failure))
        try:
            _search(snapshot, replay)
        except Untried as untried:
            replay.wanted = untried.experiment
        yield replay


def _candidates(process: WatchedProcess, failure: Failure) -> list[NativeImport]:
    """Libraries come after the modules, so that a module is blamed for what it brings in."""
    found = [each for each in process.imports if each.module != ORT_IMPORT]
    if failure.stage == "import":  # so all that it had loaded came first, as through ctypes
        paths = (x for x in process.libraries or () if _PLAIN_LIBRARY.fullmatch(base_name(x)))
        found += (NativeImport("", path) for path in paths)
    return found


def _search(snapshot: Snapshot, replay: ImportReplay) -> None:
    assert snapshot.program and replay.failure.pid is not None
    order = list(snapshot.program.process(replay.failure.pid).imports)
    ort = next((each for each in order if each.module == ORT_IMPORT), NativeImport(ORT_IMPORT, ""))
    place = order.index(ort) if ort in order else len(order)
    order[place : place + 1] = [*(each for each in replay.candidates if not each.module), ort]

    def in_order(imports: Sequence[NativeImport]) -> Change:
        return _importing([each for each in order if each in imports or each == ort])

    def reproduces(imports: Sequence[NativeImport]) -> bool:
        change = replace(in_order(imports), brief=True)
        return _is_alike(_run(snapshot, replay.provider, change), replay.failure)

    if not (replay.candidates and reproduces(replay.candidates)):
        return
    fewest = smallest_set(replay.candidates, reproduces)
    failing = in_order(fewest)
    run = _run(snapshot, replay.provider, failing)
    if not _is_alike(run, replay.failure):
        return
    replay.culprits, replay.run = [each for each in order if each in fewest], run
    names = listed(_name(each) for each in replay.culprits)
    if order.index(replay.culprits[0]) < order.index(ort):
        swaps = [(Fix(f"import onnxruntime before {names}"), _importing([ort, *replay.culprits]))]
    else:
        swaps = [(Fix(f"import {names} before onnxruntime"), _importing([*replay.culprits, ort]))]
    for _, own in _other_copies(snapshot, replay)[:1]:
        if snapshot.target.platform.system == "linux" and " " not in own:
            preloads = ":".join(filter(None, (own, (snapshot.environment or {}).get("LD_PRELOAD"))))
            fix = variable_fix(
                snapshot, f"load ORT's {base_name(own)} first", "LD_PRELOAD", preloads
            )
            swaps.append((fix, failing.then(fix.change or Change())))
    for fix, change in swaps:
        trial = _run(snapshot, replay.provider, replace(change, brief=True, needs_imports=True))
        tried: Tried = "worked" if trial and trial.status == "works" else "failed"
        replay.fixes.append(replace(fix, tried=tried, change=None))
    if all(fix.tried == "failed" for fix in replay.fixes):  # The plain probe was that trial.
        replay.fixes.append(Fix(f"keep {names} out of the process that runs ORT", tried="worked"))


def _importing(imports: Sequence[NativeImport]) -> Change:
    """Only an installed package is imported. Of the user's own, the file is loaded and no code."""
    names = []
    for each in imports:
        is_installed = each.module == ORT_IMPORT or _INSTALLED.search(each.path)
        names.append(each.module if each.module and is_installed else each.path)
    return Change(imports=tuple(names))


def _run(snapshot: Snapshot, provider: str, change: Change) -> ProviderRun | None:
    trial = snapshot.trial_of(provider, change)
    if trial is None:
        raise Untried(provider, change)
    return trial.run


def _is_alike(run: ProviderRun | None, failure: Failure) -> bool:
    if run is None or run.status != failure.ending:
        return False
    if failure.ending == "error":
        return run.raised is not None and gist(run.raised.message) in gist(failure.text)
    ours, theirs = run.child.crash, failure.crash
    if ours is None or theirs is None:
        return True
    modules = {base_name(each.module) for each in (ours, theirs) if each.module}
    return ours.signal == theirs.signal and len(modules) <= 1 and is_same_code(ours, theirs)


def _name(culprit: NativeImport) -> str:
    return culprit.module.partition(".")[0] or base_name(culprit.path)


def _other_copies(snapshot: Snapshot, replay: ImportReplay) -> list[tuple[str, str]]:
    """Each library that the failing run had in place of the copy that ORT gets by itself."""
    plain, run = snapshot.run_of(replay.provider), replay.run
    if not (plain and plain.child.trace and run and run.child.trace):
        return []
    own = {base_name(path): path for path in plain.child.trace.loaded}
    others = (path for path in run.child.trace.loaded if path not in plain.child.trace.loaded)
    pairs = [(path, own[name]) for path in others if (name := _soname(path, own))]
    return sorted(pairs, key=lambda pair: pair[0] not in run.said)


def _soname(path: str, names: dict[str, str]) -> str | None:
    """A file that is opened by its real name has more numbers than the name that others ask for."""
    return next((name for name in names if f"{base_name(path)}.".startswith(f"{name}.")), None)


@rule(by_experiment=True)
def an_import_breaks_ort(snapshot: Snapshot) -> Iterator[Finding]:
    for replay in import_replays(snapshot):
        if replay.run is None:
            continue
        failure, run = replay.failure, replay.run
        names = [_name(each) for each in replay.culprits]
        copies = _other_copies(snapshot, replay)[:2]
        evidence = [
            f"that brings in {shortened(snapshot, other)}, and a process has only one such "
            f"library; by itself ORT gets {shortened(snapshot, own)}"
            for other, own in copies
        ]
        what = "ORT cannot be imported" if run.stage == "import" else "ORT fails"
        if failure.ending == "fallback":
            what = f"{providers.title(replay.provider)} falls back to the CPU"
        if copies:
            what += f" with the {base_name(copies[0][1])} that it gets"
        yield (LIBRARY_SHADOWED if copies else IMPORT_CAUSES_FAILURE).finding(
            f"{what} once the program has loaded {listed(dict.fromkeys(names))}",
            confidence="proven" if failure.ending != "hang" else "observed",
            about=[*names, *(each.path for each in replay.culprits), *(x for x, _ in copies)],
            explains=[failure.id],
            provider=failure.provider,
            evidence=[*evidence, *how_it_ends(run), *quoted(run)],
            fixes=replay.fixes,
            severity="error" if failure.stops else "warning",
            subject="program",
        )
