"""A failure that goes away when a part of the target's surroundings is left out."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ortdoctor.diagnose.factors import leaving_out
from ortdoctor.diagnose.failures import failures
from ortdoctor.diagnose.leave_out import Reduction, Reproduction, reduce_failure
from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.diagnose.rules.common.path_lists import entries_for
from ortdoctor.diagnose.rules.common.phrases import how_it_ends, limit_text, shortened
from ortdoctor.diagnose.rules.common.queries import run_for
from ortdoctor.diagnose.rules.common.shell import drop_entry_fix, file_fix, variable_fix
from ortdoctor.diagnose.rules.python.standard_library import MODULE_SHADOWED
from ortdoctor.diagnose.rules.symptoms.option_failure import OPTION_CAUSES_FAILURE, options_text
from ortdoctor.facts.catalog import providers
from ortdoctor.facts.quotes import quoted
from ortdoctor.facts.report import Finding, Fix, Subject
from ortdoctor.facts.snapshot.change import Change
from ortdoctor.facts.snapshot.model_change import ModelChange
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.runs import ProviderRun
from ortdoctor.facts.snapshot.surroundings import Factor
from ortdoctor.facts.snapshot.target import Gap
from ortdoctor.support.paths import base_name, folder_of
from ortdoctor.support.words import listed

VARIABLE_CAUSES_FAILURE = Code(
    "variable-causes-failure",
    Layer.OPTION,
    "it fails with an environment variable, and works without",
    """
    The failure went away in a fresh process that lacked this variable, or this one entry of a list
    such as LD_LIBRARY_PATH, LD_PRELOAD or PYTHONPATH. It came back when the variable did.

    Look for where it is set: a shell's profile, a Dockerfile, a service's unit, or an activation
    script. If another program needs it, set it for that program alone. The report holds its value
    only if it is one of the few that are known to hold no secret.
    """,
)
FILE_CAUSES_FAILURE = Code(
    "file-causes-failure",
    Layer.OPTION,
    "it fails with a file that Python runs unasked, and works without",
    """
    As it starts, Python runs sitecustomize.py, usercustomize.py and the `import` lines of every
    .pth file in site-packages. It also prefers a module's cached .pyc file to its source. The
    failure went away in a fresh process from which this file was hidden.

    A cached file can be deleted. For any other, find the package or the person that put it there.
    """,
)
LIMIT_CAUSES_FAILURE = Code(
    "limit-causes-failure",
    Layer.OPTION,
    "it fails under a resource limit, and works without",
    """
    The failure went away in a fresh process that had the usual value of this limit. Limits come
    from `ulimit` in a script, /etc/security/limits.conf, a service's unit, a batch scheduler, or a
    container's `--ulimit`.
    """,
)
IMPORT_CAUSES_FAILURE = Code(
    "import-causes-failure",
    Layer.OPTION,
    "it fails after another module is imported, and works without",
    """
    The failure went away in a fresh process that did not import this module before ORT. A module
    can load its own copy of a library that ORT needs, or change how later ones are loaded.
    """,
)
_CODES = {
    "module": MODULE_SHADOWED,
    "bytecode": FILE_CAUSES_FAILURE,
    "startup": FILE_CAUSES_FAILURE,
    "entry": VARIABLE_CAUSES_FAILURE,
    "variable": VARIABLE_CAUSES_FAILURE,
    "limit": LIMIT_CAUSES_FAILURE,
    "import": IMPORT_CAUSES_FAILURE,
    "option": OPTION_CAUSES_FAILURE,
    "provider-option": OPTION_CAUSES_FAILURE,
}


def reproductions(snapshot: Snapshot) -> Iterator[tuple[str, Reproduction]]:
    """Each failure that a probe can make again, by its id."""
    if snapshot.surroundings is None:
        return
    whole = run_for(snapshot, None)
    if whole and whole.failed:  # Every other failure is then likely to be the same one.
        for failure in failures(snapshot):
            if failure.source == "probe" and failure.provider in (None, whole.provider):
                yield failure.id, Reproduction(whole.provider, whole)
        return
    for failure in failures(snapshot):
        if failure.provider not in snapshot.required or failure.ending == "unavailable":
            continue
        if failure.source == "probe" and (run := snapshot.run_of(failure.provider)):
            yield failure.id, Reproduction(run.provider, run)
        elif failure.source == "model" and snapshot.model:
            model_run = snapshot.model.run_of(failure.provider)
            if model_run and failure.ending in ("error", "crash", "hang"):
                base = Change(model=ModelChange())
                yield failure.id, Reproduction(failure.provider, model_run.outcome, base)
                return  # One search is enough for a model.


def what_was_ruled_out(snapshot: Snapshot, failure: str) -> list[str]:
    """Evidence for a failure that the search did not explain."""
    for each, reproduction in reproductions(snapshot):
        reduction = reduce_failure(snapshot, reproduction) if each == failure else None
        if reduction and reduction.fails_when_bare and reduction.candidates > 1:
            things = f"all {reduction.candidates} variables, start-up files and settings"
            return [f"it fails in the same way without {things} around it"]
    return []


def unsteady_failures(snapshot: Snapshot) -> Iterator[Gap]:
    for _, reproduction in reproductions(snapshot):
        if reduce_failure(snapshot, reproduction).is_unsteady:
            why = "it does not fail every time, so no trial can show that"
            yield Gap("whether a variable, file or limit causes the failure", why)


@rule(by_experiment=True)
def left_out_and_it_works(snapshot: Snapshot) -> Iterator[Finding]:
    for failure, reproduction in reproductions(snapshot):
        reduction = reduce_failure(snapshot, reproduction)
        if reproduction.base.model and reduction.cured:
            yield from findings_of(snapshot, reproduction, reduction, failure, "model")
        elif reproduction.base.model is None:
            yield from findings_of(snapshot, reproduction, reduction, failure, "install")


def findings_of(
    snapshot: Snapshot,
    reproduction: Reproduction,
    reduction: Reduction,
    failure: str,
    subject: Subject,
) -> Iterator[Finding]:
    """One for each culprit, with a fix that is marked as tried."""
    run, provider = reproduction.failed, reproduction.provider
    is_whole = subject == "install" and run is run_for(snapshot, None)
    for culprit in reduction.culprits:
        name = _named(snapshot, provider, culprit)
        others = [_named(snapshot, provider, f) for f in reduction.culprits if f != culprit]
        evidence = [*_loaded_from(snapshot, culprit, run), *how_it_ends(run), *_last_words(run)]
        if others:
            evidence.append(f"it works only once it is also without {listed(others)}")
        if reduction.accomplices:
            partners = listed(_named(snapshot, provider, each) for each in reduction.accomplices)
            name += f", together with {partners}"
        fix = _fix(snapshot, provider, culprit)
        fix = replace(fix, tried="worked" if reduction.cured and not others else "helped")
        if others or subject != "install":
            fix = replace(fix, change=None)  # No trial has made this change alone.
        yield _CODES[culprit.kind].finding(
            f"{_what_fails(run, subject, is_whole)} because of {name}",
            confidence="observed",
            about=[*(each.name for each in reduction.accomplices), *_about(snapshot, culprit, run)],
            explains=[failure],
            provider=None if is_whole else provider,
            evidence=evidence,
            fixes=[*_instead(snapshot, provider, reduction), fix],
            subject=subject,
        )


def _instead(snapshot: Snapshot, provider: str, reduction: Reduction) -> Iterator[Fix]:
    """A variable that a file of the install objects to is easier to do without than the file."""
    if len(reduction.accomplices) == 1 and reduction.accomplices[0].kind == "variable":
        yield replace(
            _fix(snapshot, provider, reduction.accomplices[0]), tried="worked", change=None
        )


def _what_fails(run: ProviderRun, subject: Subject, is_whole: bool) -> str:
    verb = {"crash": "crashes", "hang": "hangs"}.get(run.status, "fails")
    if subject != "install":
        return f"the {subject} {verb}"
    if run.child.stage is None and run.status != "hang":
        return "the process does not start"
    if run.stage == "import":
        return f"loading ORT {verb}"
    return f"{'ORT' if is_whole else providers.title(run.provider)} {verb}"


def _last_words(run: ProviderRun) -> list[str]:
    return quoted(run, r"(?i)error(:| while)\s*\S|warning: ") or quoted(run)


def _named(snapshot: Snapshot, provider: str, factor: Factor) -> str:
    name = shortened(snapshot, factor.name)
    if factor.kind == "variable":
        value = (snapshot.environment or {}).get(factor.name)
        return f"the variable {factor.name}" + ("" if value is None else f"={value}")
    if factor.kind == "entry":
        return f"{name or 'the empty entry'} on {factor.within}"
    if factor.kind == "module":
        return f"{name}, which is imported in place of another module"
    if factor.kind == "startup":
        return f"{name}, which Python runs as it starts"
    if factor.kind == "bytecode":
        return f"the cached file {name}"
    if factor.kind == "import":
        return "preload_dlls()" if name == "ort" else f"importing {name} first"
    if factor.kind == "limit":
        return limit_text(snapshot, factor.name)[0]
    return f"the option {options_text(snapshot, provider, leaving_out(snapshot, [factor]))}"


def _about(snapshot: Snapshot, factor: Factor, run: ProviderRun) -> list[str | None]:
    if factor.kind == "entry":
        return [*_libraries_in(snapshot, factor, run)[:3], factor.name, factor.within]
    added = snapshot.program.added_folders if snapshot.program else ()
    if factor.within and folder_of(factor.name) not in added:
        return [factor.name, folder_of(factor.name), factor.within]
    return [factor.name]


def _libraries_in(snapshot: Snapshot, entry: Factor, run: ProviderRun) -> list[str]:
    """The libraries that the failing run took from that folder, with any it complained of first."""
    paths = list(run.child.trace.loaded if run.child.trace else ())
    for closure in snapshot.closures or ():
        if closure.provider in (None, run.provider):
            paths += (link.chosen.path for link in closure.links if link.chosen)
    paths += (word.rstrip(":") for word in run.said.split() if ".so" in word and "/" in word)
    inside = [
        path
        for path in dict.fromkeys(paths)
        if entry.name in entries_for(snapshot, entry.within or "", folder_of(path))
    ]
    blamed = run.said + ((run.child.crash.module or "") if run.child.crash else "")
    return sorted(inside, key=lambda path: path not in blamed)


def _loaded_from(snapshot: Snapshot, factor: Factor, run: ProviderRun) -> list[str]:
    libraries = _libraries_in(snapshot, factor, run) if factor.kind == "entry" else []
    if not libraries:
        return []
    return [f"that folder supplies {listed(map(base_name, libraries), most=3)}"]


def _fix(snapshot: Snapshot, provider: str, factor: Factor) -> Fix:
    name = shortened(snapshot, factor.name)
    if factor.kind == "variable":
        fix = variable_fix(snapshot, f"unset {factor.name}", factor.name, None)
    elif factor.kind == "entry":
        fix = drop_entry_fix(snapshot, factor.within or "", factor.name) or Fix(f"drop {name}")
    elif factor.kind == "limit":
        fix = Fix(limit_text(snapshot, factor.name)[1])
    elif factor.kind == "import":
        fix = Fix(f"do without {_named(snapshot, provider, factor)}")
    elif factor.kind in ("option", "provider-option"):
        fix = Fix(f"leave out {_named(snapshot, provider, factor)}")
    else:
        summary = f"rename {base_name(factor.name)}"
        fix = file_fix(snapshot, summary, "move", factor.name, f"{factor.name}.off")
    return replace(fix, change=leaving_out(snapshot, [factor]))
