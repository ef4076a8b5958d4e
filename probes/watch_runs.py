"""Notes the runs that fail, and that a session has run at all.

As with bindings, each method gets a shortcut with its own parameters, since *args is slow.
"""

from __future__ import annotations

from typing import Any, Callable

from .watch_notes import guarded
from .watch_wrap import disguised, hide_frame, parameters

_METHODS = (
    "run", "run_with_iobinding", "run_with_ort_values", "run_async", "run_with_ortvaluevector",
)  # fmt: skip
_MOST_INPUTS = 200
_NUMPY_NAMES = {"float": "float32", "double": "float64", "string": "str"}


class RunWatcher:
    def __init__(
        self,
        ran: Callable[[Any], None],
        failed: Callable[[Any, BaseException, Any, Any], object],
        feeding: Callable[[Any, Any, Any], bool],
    ) -> None:
        """`ran` is called at a session's first success. `failed` gets its feed and output names.

        `feeding` is given each feed or binding before its run, until it returns False.
        """
        self._ran, self._failed, self._feeding = ran, failed, feeding
        self._tells_of_feeds = False
        self._unrun: set[int] = set()  # the ids of sessions
        self.awaits_any = False  # testing this is faster than testing the set

    def wrap(self, session_class: Any) -> None:
        for name in _METHODS:
            owner = next((each for each in session_class.__mro__ if name in vars(each)), None)
            if owner:
                setattr(owner, name, _wrapped(vars(owner)[name], self))

    def add(self, identity: int) -> None:
        self._unrun.add(identity)
        self.awaits_any = self._tells_of_feeds = True

    def forget(self, identity: int) -> None:
        self._unrun.discard(identity)
        # In this order, a session that another thread adds meanwhile is not missed.
        self.awaits_any = False
        if self._unrun or self._tells_of_feeds:
            self.awaits_any = True

    def starting(self, session: Any, feed: Any, binding: Any = None) -> None:
        if self._tells_of_feeds and not guarded(self._feeding, session, feed, binding):
            self._tells_of_feeds = False
            self.forget(0)

    def succeeded(self, session: Any, result: Any) -> Any:
        if id(session) in self._unrun:
            self.forget(id(session))
            guarded(self._ran, session)
        return result

    def failed(self, session: Any, error: BaseException, feed: Any, outputs: Any = None) -> object:
        return guarded(self._failed, session, hide_frame(error), feed, outputs)


def _wrapped(original: Any, runs: RunWatcher) -> Any:
    def run(self: Any, output_names: Any, input_feed: Any, run_options: Any = None) -> Any:
        try:
            if runs.awaits_any:
                runs.starting(self, input_feed)
                return runs.succeeded(self, original(self, output_names, input_feed, run_options))
            return original(self, output_names, input_feed, run_options)
        except BaseException as error:
            _witness = runs.failed(self, error, input_feed, output_names)
            raise

    def run_bound(self: Any, iobinding: Any, run_options: Any = None) -> Any:
        try:
            if runs.awaits_any:
                runs.starting(self, None, iobinding)
                return runs.succeeded(self, original(self, iobinding, run_options))
            return original(self, iobinding, run_options)
        except BaseException as error:
            _witness = runs.failed(self, error, None)
            raise

    def run_any(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        named = kwargs.get("input_feed", kwargs.get("input_dict_ort_values"))
        feed = args[1] if len(args) > 1 else named
        runs.starting(self, feed)
        try:
            result = original(self, *args, **kwargs)
        except BaseException as error:
            # This method's second argument is no feed.
            is_fed = original.__name__ != "run_with_ortvaluevector"
            _witness = runs.failed(self, error, feed if is_fed else None)
            raise
        # run_async has only submitted the work.
        return result if original.__name__ == "run_async" else runs.succeeded(self, result)

    for shortcut in run, run_bound:
        if parameters(shortcut) == parameters(original):
            return disguised(shortcut, original, keeps_link=False)
    return disguised(run_any, original, keeps_link=True)


def describe_feed(feed: Any) -> list[dict[str, Any]] | None:
    """Only a dict is looked into, since another mapping would run the program's code."""
    feed = getattr(feed, "__dict__", {}).get("data", feed)  # a UserDict, as tokenizers return
    if not isinstance(feed, dict) or len(feed) > _MOST_INPUTS:
        return None
    return [{"name": str(name)[:200], **_describe_value(v)} for name, v in dict.items(feed)]


def _describe_value(value: Any) -> dict[str, Any]:
    kinds = [each.__name__ for each in type(value).__mro__]
    if "ndarray" in kinds:
        element = "str" if value.dtype.kind in "OSU" else value.dtype.name
        return {"type": element, "shape": [str(size) for size in value.shape]}
    if "OrtValue" in kinds and value.is_tensor():
        return {"type": _type_name(value.data_type()), "shape": [str(n) for n in value.shape()]}
    if type(value) is list:
        shape: list[str] = []
        while type(value) is list and len(shape) < 32:
            shape.append(str(len(value)))
            value = value[0] if value else None
        # A list of arrays is a sequence, and one of numbers becomes a tensor of the declared type.
        return {"type": "list", "shape": None if hasattr(type(value), "shape") else shape}
    module = type(value).__module__.split(".")[0]
    return {"type": kinds[0] if module == "builtins" else f"{module}.{kinds[0]}"}


def describe_inputs(session: Any) -> list[dict[str, Any]] | None:
    inputs = getattr(session, "_inputs_meta", None)
    initializers = getattr(session, "_overridable_initializers", None) or ()
    if inputs is None or len(inputs) > _MOST_INPUTS:
        return None
    described = [_describe_input(each, each.type.startswith("optional")) for each in inputs]
    return described + [_describe_input(each, True) for each in initializers[:_MOST_INPUTS]]


def _describe_input(declared: Any, is_optional: bool) -> dict[str, Any]:
    kind = declared.type
    if kind.startswith("optional("):
        kind = kind[len("optional(") : -1]
    # ORT gives no dimensions both for a scalar and for an unknown rank, and takes any rank then.
    shape = ["?" if size is None else str(size) for size in declared.shape or ()] or None
    name = declared.name
    return {"name": name, "type": _type_name(kind), "shape": shape, "is_optional": is_optional}


def _type_name(kind: str) -> str:
    if not kind.startswith("tensor("):
        return kind
    element = kind[len("tensor(") : -1]
    return _NUMPY_NAMES.get(element, element)
