"""Questions that the rules for native targets share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ortdoctor.diagnose.rules.common.phrases import shortened
from ortdoctor.facts.catalog import providers
from ortdoctor.facts.snapshot.linking import Closure, Link, Place
from ortdoctor.facts.snapshot.native import OrtCopy
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.shared_process import OrtInProcess, SharedProcess
from ortdoctor.support.paths import base_name
from ortdoctor.support.words import listed

_APPENDER = "OrtSessionOptionsAppendExecutionProvider_"


def ort_link(snapshot: Snapshot) -> Link | None:
    """The request that brings ORT in. Unlike `snapshot.runtime`, it follows a trial's change."""
    links = _requests_for_ort(snapshot)
    return next(links, None) if snapshot.native else None


def _requests_for_ort(snapshot: Snapshot) -> Iterator[Link]:
    closures, native = snapshot.closures or (), snapshot.native
    if native and native.route == "linked":
        yield from (link for c in closures for link in c.links if link.name == native.asked_for)
    yield from (link for c in closures if c.role == "runtime" for link in c.links[:1])


def provider_requests(closure: Closure) -> list[Link]:
    """ORT's requests for the two libraries of a provider."""
    ort = closure.links[0].needed_by if closure.role == "provider" and closure.links else None
    requests = (link for link in closure.links if link.needed_by == ort)
    return [link for link in requests if providers.library_stem(base_name(link.name))]


def variable_naming_ort(snapshot: Snapshot) -> list[str]:
    is_named = snapshot.native is not None and snapshot.native.route == "ORT_DYLIB_PATH"
    return ["ORT_DYLIB_PATH"] if is_named else []


def build_that_exports(symbols: Sequence[str]) -> str | None:
    """Only a build that has a provider exports the function which appends it."""
    for symbol in symbols:
        if symbol.startswith(_APPENDER):
            title = providers.title(providers.describe(symbol.removeprefix(_APPENDER)).name)
            return f"supply the build of ORT that has {title}, which the program was linked with"
    return None


def rule_text(place: Place) -> str:
    return f"the {place.rule} of {base_name(place.source)}" if place.source else place.rule


def why_chosen(snapshot: Snapshot) -> str | None:
    native, link = snapshot.native, ort_link(snapshot)
    if native is None:
        return None
    user = base_name(native.user or native.entry or "")
    if native.route == "ORT_DYLIB_PATH":
        return "ORT_DYLIB_PATH names it"
    if native.route == "beside":
        return f"assumed, since it comes with {user}, which does not link it"
    if native.route == "given" and any(not copy.platform for copy in native.other_copies):
        return "the first that was found, since no program here chooses; give another to check it"
    if native.route not in ("linked", "opened"):
        return None
    asks = f"{user} {'links' if native.route == 'linked' else 'opens'}"
    if link is None or link.chosen is None or link.chosen.rule == "path":
        return f"{asks} it"
    return f"{asks} {link.name}, which is found through {rule_text(link.chosen)}"


def copy_text(snapshot: Snapshot, copy: OrtCopy) -> str:
    return shortened(snapshot, copy.path) + (f" ({copy.version})" if copy.version else "")


def shared_processes(snapshot: Snapshot) -> tuple[SharedProcess, ...]:
    """What was seen of a program counts for more than what was predicted."""
    if snapshot.program:
        return snapshot.program.shared
    return (snapshot.native.shared,) if snapshot.native and snapshot.native.shared else ()


def bringer_text(snapshot: Snapshot, process: SharedProcess, copy: OrtInProcess) -> str:
    """Where a copy of ORT is, and who brings it."""
    title = f"ORT {copy.version}" if copy.version else "an ORT"
    users = [base_name(user.path) for user in process.users if user.brings == copy.path]
    if copy.wanted_by:
        bringer = f"comes with {copy.package}, for {listed(copy.wanted_by, most=2)}"
    elif copy.package or users:
        bringer = f"comes with {copy.package or listed(users, most=2)}"
    else:
        bringer = "is opened by the program"
    return f"{title} {bringer}: {shortened(snapshot, copy.path)}"
