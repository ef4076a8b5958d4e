"""Notes each ORT session of the user's program. `run` is not wrapped, so it costs nothing."""

from __future__ import annotations

import atexit
import itertools
import os
import sys
import weakref
from typing import Any, Mapping

from .watch_bindings import BindingWatcher
from .watch_errors import note_uncaught
from .watch_fork import ForkWatcher
from .watch_notes import note
from .watch_wrap import Afterwards, describe_error, guarded, observe

# The attributes of SessionOptions that --option can set, so that a probe can repeat them.
ATTRIBUTES = (
    "execution_mode", "graph_optimization_level", "enable_profiling", "enable_mem_pattern",
    "enable_mem_reuse", "enable_cpu_mem_arena", "use_deterministic_compute",
    "intra_op_num_threads", "inter_op_num_threads", "log_severity_level", "log_verbosity_level",
)  # fmt: skip
_SECRET_WORDS = ("key", "token", "secret", "password", "auth", "uri")
# Importing these loads libraries that a provider then gets in place of those it would find.
_LOAD_LIBRARIES = ("torch", "openvino")


class _Session:
    """What is remembered of a live session, without keeping it alive."""

    def __init__(self, key: str) -> None:
        self.key = key
        self.pid = os.getpid()
        self.allowed: set[int] = set()
        self.threads: set[str] = set()
        self.references: list[Any] = []

    def check_affinity(self) -> None:
        """Workers pin themselves once they are scheduled, so this is asked more than once."""
        if self.threads and self.pid == os.getpid():
            masks = [_affinity(int(thread)) for thread in self.threads]
            stray = {cpu for mask in masks if len(mask) <= 2 for cpu in mask} - self.allowed
            if stray:
                allowed = sorted(self.allowed)
                note("update", session=self.key, allowed_cpus=allowed, stray_cpus=sorted(stray))

    def after_fork(self, action: str, **fields: object) -> None:
        if self.pid != os.getpid():
            note("after-fork", session=self.key, action=action, **fields)

    def releasing(self, _: object) -> None:
        self.check_affinity()
        self.after_fork("release")

    def released(self, _: object) -> None:
        self.after_fork("release", returned=True)


class _Watcher:
    def __init__(self, ort: Any) -> None:
        self._defaults = _attributes(ort.SessionOptions())
        self._numbers = itertools.count(1)
        self._live: weakref.WeakKeyDictionary[Any, _Session] = weakref.WeakKeyDictionary()
        self._records: list[_Session] = []
        # ORT cannot list the entries and providers that were added to a SessionOptions.
        self._entries: weakref.WeakKeyDictionary[Any, dict[str, str]] = weakref.WeakKeyDictionary()
        self._added: weakref.WeakKeyDictionary[Any, list[str]] = weakref.WeakKeyDictionary()
        self._bindings = BindingWatcher()
        self._bindings.wrap(ort)
        extension = sys.modules[ort.InferenceSession.__module__].C
        self._forks = ForkWatcher(extension.InferenceSession, self._first_run)

    def add_entry(self, options: Any, key: str, value: str) -> None:
        self._entries.setdefault(options, {}).update(_public({key: value}))

    def add_provider(self, options: Any, provider: Any, *_: Any, **__: Any) -> None:
        names = [provider] if isinstance(provider, str) else [d.ep_name for d in provider[:1]]
        self._added.setdefault(options, []).extend(names)

    def create(
        self, session: Any, providers: Any, provider_options: Any, disabled_optimizers: Any = None
    ) -> Afterwards:
        record = self._live.get(session)
        given = session._sess_options
        wanted = _attributes(given) if given else self._defaults
        if record and providers is getattr(session, "_fallback_providers", ()):
            reason = describe_error(sys.exc_info()[1])
            note("update", session=record.key, fallback_reason=reason, error=None)
        else:
            record = self._live[session] = _Session(f"{os.getpid()}.{next(self._numbers)}")
            asked = _asked(providers, provider_options)
            options = {key: value for key, value in wanted.items() if value != self._defaults[key]}
            if given:
                options.update(self._entries.get(given, {}))
                asked = asked or {name: {} for name in self._added.get(given, ())}
            if isinstance(disabled_optimizers, (list, set, tuple)) and disabled_optimizers:
                options["disabled_optimizers"] = ",".join(sorted(disabled_optimizers))
            model = session._model_path and os.path.abspath(os.fsdecode(session._model_path))
            note("session", session=record.key, model=model, asked=asked, options=options)
            _note_surroundings()
        record.allowed = _affinity(0)
        restricted = 0 < len(record.allowed) < (os.cpu_count() or 0)
        earlier = _threads() if restricted and wanted["intra_op_num_threads"] == "0" else None
        return lambda error: self._created(session, record, wanted, earlier, error)

    def _created(
        self,
        session: Any,
        record: _Session,
        wanted: Mapping[str, str],
        earlier_threads: set[str] | None,
        error: BaseException | None,
    ) -> None:
        if error is not None:
            note("update", session=record.key, error=describe_error(error))
            return
        used = _attributes(session.get_session_options())
        overridden = {k: v for k, v in used.items() if v != wanted[k] != self._defaults[k]}
        registered = list(session.get_providers())
        note("update", session=record.key, registered=registered, overridden=overridden)
        self._bindings.add_session(session, record.key)
        if earlier_threads is not None:
            record.threads = _threads() - earlier_threads
            record.check_affinity()
        # The first is called before ORT's destructor, and the second after it.
        record.references = [
            weakref.ref(session, record.releasing),
            weakref.ref(session._sess, record.released),
        ]
        self._records = [each for each in self._records if each.references[1]() is not None]
        self._records.append(record)

    def check_affinity(self) -> None:
        for record in self._records:
            record.check_affinity()

    def forked(self) -> None:
        self._forks.forked([each._sess for each in self._live if getattr(each, "_sess", None)])

    def _first_run(self, compiled: Any) -> Afterwards:
        own = (r for each, r in self._live.items() if getattr(each, "_sess", None) is compiled)
        record = next(own, None)
        if record is None:
            return None
        record.after_fork("run")
        return lambda error: record.after_fork("run", returned=True, error=describe_error(error))


def _register_custom_ops(_options: Any, path: Any) -> Afterwards:
    def afterwards(error: BaseException | None) -> None:
        if error is not None:
            note("custom-ops", path=str(path), error=describe_error(error))

    return afterwards


def _attributes(options: Any) -> dict[str, str]:
    """As --option spells them: ExecutionMode.ORT_PARALLEL is `parallel`."""
    values = {name: getattr(options, name) for name in ATTRIBUTES if hasattr(options, name)}
    words = {name: str(getattr(value, "name", value)).lower() for name, value in values.items()}
    return {name: word.replace("ort_", "").replace("enable_", "") for name, word in words.items()}


def _asked(providers: Any, provider_options: Any) -> dict[str, dict[str, str]]:
    asked = {}
    listed = provider_options if isinstance(provider_options, (list, tuple)) else ()
    for index, entry in enumerate(providers if isinstance(providers, (list, tuple)) else ()):
        paired = isinstance(entry, tuple) and len(entry) == 2
        name, options = entry if paired else (entry, listed[index] if index < len(listed) else {})
        asked[str(name)] = _public(options) if isinstance(options, dict) else {}
    return asked


def _public(options: Mapping[Any, Any]) -> dict[str, str]:
    return {
        str(key): str(value)[:200]
        for key, value in options.items()
        if not any(word in str(key).lower() for word in _SECRET_WORDS)
    }


def _note_surroundings() -> None:
    """What the program has done by now that a probe must do too, to meet the same ORT."""
    variables = {
        name: value
        for name, value in os.environ.items()
        if name == "PATH" or name.startswith("CUDA_") or name.endswith("_VISIBLE_DEVICES")
    }
    note("setup", variables=variables, preload=[m for m in _LOAD_LIBRARIES if m in sys.modules])


def _affinity(thread: int) -> set[int]:
    if sys.platform != "linux":
        return set()
    try:
        return os.sched_getaffinity(thread)
    except OSError:
        return set()


def _threads() -> set[str]:
    try:
        return set(os.listdir("/proc/self/task"))
    except OSError:
        return set()


def watch(ort: Any) -> None:
    if not hasattr(ort, "InferenceSession"):  # a file of the user's, or a gutted install
        return
    if not hasattr(ort.InferenceSession, "_create_inference_session"):
        raise NotImplementedError("this ORT creates its sessions in an unknown way")
    watcher = _Watcher(ort)
    observe(ort.InferenceSession, "_create_inference_session", watcher.create)
    observe(ort.SessionOptions, "add_session_config_entry", watcher.add_entry)
    observe(ort.SessionOptions, "add_provider", watcher.add_provider)
    observe(ort.SessionOptions, "add_provider_for_devices", watcher.add_provider)
    observe(ort.SessionOptions, "register_custom_ops_library", _register_custom_ops)
    observe(ort, "preload_dlls", lambda *_, **__: note("setup", variables={}, preload=["ort"]))
    atexit.register(guarded, watcher.check_affinity)
    atexit.register(guarded, note_uncaught, ort)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: guarded(watcher.forked))
