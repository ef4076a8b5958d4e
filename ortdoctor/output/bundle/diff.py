"""What differs between two diagnoses, with what explains a changed outcome first."""

from __future__ import annotations

import enum
import ntpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ortdoctor.diagnose.registry import all_codes
from ortdoctor.diagnose.rules.base import Layer
from ortdoctor.facts.catalog import providers
from ortdoctor.facts.report import Finding, Report
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import library_path_variable
from ortdoctor.output.bundle.comparable import AREAS, Area, neutral_paths
from ortdoctor.output.bundle.fact import Fact
from ortdoctor.support.paths import base_name, folder_of
from ortdoctor.support.record import record

# Where the cause of a finding of each layer can lie, though the finding does not name it.
_AREAS_OF = {
    Layer.PACKAGE: ("package", "file", "option"),
    Layer.FILES: ("file", "system"),
    Layer.LINKING: ("file", "library", "program"),
    Layer.LIBRARIES: ("library",),
    Layer.DRIVER: ("gpu",),
    Layer.DEVICE: ("gpu",),
    Layer.OPTION: ("program",),  # it names the option that matters
    Layer.MODEL: ("model",),
    Layer.UNEXPLAINED: (),
}
_SYSTEM_FOLDER = re.compile(r"(/usr)?(/local)?/(s?bin|lib\d*)")  # named in many a finding
# Facts that bring a finding about, though it speaks of them in other words.
_BEHIND = {
    "ort-not-installed": "onnxruntime onnxruntime-gpu",
    "executable-stack": "onnxruntime onnxruntime-gpu libc version GLIBC_TUNABLES",
    "macos-too-old": "system release",
    "under-rosetta": "system machine",
    "out-of-memory": "memory limit",
    "shell-missing": "shell ORT_DISABLE_TELEMETRY",
    "no-device": "VK_ICD_FILENAMES VK_DRIVER_FILES HIP_VISIBLE_DEVICES NVIDIA_VISIBLE_DEVICES "
    "devices",
    "plugin-unsupported": "onnxruntime onnxruntime-gpu",
    "session-after-fork": "release",
    "thread-affinity": "usable cores",
    "too-many-threads": "usable cores CPU quota",
}
# They tell other tools where something is. The loader does not read them.
_SIGNPOST = re.compile(r"\w+_(HOME|ROOT|PREFIX)|(CUDA|CUDNN|ROCM)_PATH\w*|VIRTUAL_ENV")


class Bearing(enum.IntEnum):
    """How a difference bears on a finding, closest first."""

    BRINGS_ITS_PROVIDER = enum.auto()  # which the good side never asks for
    NAMED = enum.auto()
    OF_ITS_KIND = enum.auto()
    ORT_RELEASE = enum.auto()  # any fault can come with one
    NONE = enum.auto()


@record
class Difference:
    area: str
    name: str
    good: str | None  # None: that side does not have it
    bad: str | None
    explains: str | None = None  # the code of a finding that only the bad side has


@record
class Comparison:
    differences: tuple[Difference, ...]
    outcomes: tuple[Difference, ...]
    not_compared: tuple[str, ...]  # areas that were collected on one side only

    @property
    def differ(self) -> bool:
        return bool(self.differences or self.outcomes)


def compare(good: Report, bad: Report) -> Comparison:
    known = {(f.code, f.provider) for f in good.findings if f.severity != "note"}
    news = [f for f in bad.findings if f.severity != "note" and (f.code, f.provider) not in known]
    neutral = neutral_paths(bad.snapshot)
    texts = [neutral(_text_of(finding)) for finding in news]
    ranked, skipped = [], []
    for area in AREAS:
        if bool(area.collected(good.snapshot)) != bool(area.collected(bad.snapshot)):
            skipped.append(area.name)
            continue
        for difference, terms in _differences(area, good.snapshot, bad.snapshot):
            rank = _rank(difference, terms, news, texts, good.snapshot)
            explains = news[rank[0]].code if rank[0] < len(news) else None
            ranked.append((rank, replace(difference, explains=explains)))
    ranked.sort(key=lambda pair: pair[0])
    differences = tuple(difference for _, difference in ranked)
    return Comparison(differences, tuple(_outcomes(good, bad)), tuple(dict.fromkeys(skipped)))


def _rank(
    difference: Difference,
    terms: set[str],
    news: Sequence[Finding],
    texts: Sequence[str],
    good: Snapshot,
) -> tuple[int, Bearing]:
    """By the first finding that it bears on."""
    is_ort = difference.area == "package" and re.match(r"(?i)onnx ?runtime", difference.name)
    for index, (finding, text) in enumerate(zip(news, texts, strict=True)):
        if finding.provider in terms and finding.provider not in good.required:
            return index, Bearing.BRINGS_ITS_PROVIDER
        if any(_mentions(text, term) for term in terms):
            return index, Bearing.NAMED
        if difference.area in _AREAS_OF[all_codes()[finding.code].layer]:
            return index, Bearing.OF_ITS_KIND
        if is_ort:
            return index, Bearing.ORT_RELEASE
    return len(news), Bearing.NONE


def _text_of(finding: Finding) -> str:
    changes = [fix.change for fix in finding.fixes if fix.change and fix.tried != "failed"]
    changed = (name for c in changes for name in (*c.environment, *c.options, *c.provider_options))
    return "\n".join((finding.summary, *finding.evidence, *changed, _BEHIND.get(finding.code, "")))


def _mentions(text: str, term: str) -> bool:
    """A name counts as a word or as a file's name, and not as a folder on the way to another."""
    if len(term) < 3:
        return False
    end = r"(?![\w-])" if re.search(r"[\\/]", term) else r"(?![\w\\/-]|\.\w)"
    flags = 0 if term.isupper() else re.IGNORECASE  # PATH is not any path
    return bool(re.search(rf"(?<![\w.-]){re.escape(term)}{end}", text, flags))


def facts_of(area: Area, snapshot: Snapshot) -> dict[str, Fact]:
    neutral, facts = neutral_paths(snapshot), dict[str, Fact]()
    for name, value, terms in area.facts(snapshot):
        fact = Fact(neutral(name.strip()), neutral(value), tuple(map(neutral, terms)))
        if fact.name not in facts or fact.value == "missing":
            facts[fact.name] = fact
    return facts


def _differences(
    area: Area, good: Snapshot, bad: Snapshot
) -> Iterator[tuple[Difference, set[str]]]:
    before, after = facts_of(area, good), facts_of(area, bad)
    for name in {**after, **before}:
        old, new = before.get(name), after.get(name)
        difference = Difference(area.name, name, old and old.value, new and new.value)
        if difference.good != difference.bad:
            terms = {term for fact in (old, new) if fact for term in fact.terms}
            if area.name == "variable" and not _SIGNPOST.fullmatch(name):
                terms |= _reach(good, difference.good, difference.bad)
                terms |= _reach(bad, difference.bad, difference.good)
            yield difference, terms


def _reach(snapshot: Snapshot, value: str | None, other: str | None) -> set[str]:
    """The entries that only this side has in a list of paths, and the libraries that they give."""
    _, separator = library_path_variable(snapshot.target.platform.system)
    entries = set((value or "").split(separator)) - set((other or "").split(separator))
    paths = {entry.rstrip("/\\") for entry in entries if base_name(entry) != entry}
    neutral = neutral_paths(snapshot)
    links = (link for closure in snapshot.closures or () for link in closure.links)
    chosen = (neutral(link.chosen.path) for link in links if link.chosen)
    named = {path for path in paths if not _SYSTEM_FOLDER.fullmatch(path)}
    spelt = ntpath.normcase if snapshot.target.platform.system == "windows" else str
    given = set(map(spelt, paths))
    return named | {base_name(p) for p in chosen if given & {spelt(p), spelt(folder_of(p))}}


def _outcomes(good: Report, bad: Report) -> Iterator[Difference]:
    before, after = _results(good), _results(bad)
    for key in {**after, **before}:
        if before.get(key) != after.get(key):
            yield Difference(*key, before.get(key), after.get(key))


def _results(report: Report) -> dict[tuple[str, str], str]:
    results: dict[tuple[str, str], str] = {("overall", "verdict"): report.verdict}
    if report.snapshot.program:
        results["program", "exit code"] = str(report.snapshot.program.exit_code)
    for each in report.providers:
        results["provider", providers.title(each.name)] = each.status
    for finding in report.findings:
        owner = f" ({providers.title(finding.provider)})" if finding.provider else ""
        results.setdefault(("finding", finding.code + owner), finding.severity)
    return results
