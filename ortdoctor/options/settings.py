"""Checks the values of the flags, and puts them in one form."""

from __future__ import annotations

import math
import operator
import os
from typing import Any

from ortdoctor.facts.catalog.session_options import ATTRIBUTES
from ortdoctor.facts.settings import ModelSettings, Settings
from ortdoctor.facts.snapshot.target import Request, Scope
from ortdoctor.options.flags import Flags, Names, Pairs, PathText, as_pairs, as_paths
from ortdoctor.support.errors import InputError

_LONGEST_WAIT = 7 * 24 * 3600


def make_settings(target: PathText | None = None, **values: Any) -> Settings:
    """The arguments are the fields of `Flags`."""
    given = Flags(target, **values)
    _check_numbers(given)
    scope = _scope(given)
    models = _models(given, scope)
    request = Request(
        scope=scope,
        no_device=bool(given.no_device) or given.root is not None,
        require=_names("--require", given.require),
        ignore=_codes(given.ignore),
        preload=_names("--preload", given.preload),
        options=_session_options(given.option),
        provider_options=_provider_options(given.provider_option),
        trials=not given.no_trials,
        timeout=given.timeout or Request.timeout,
    )
    return Settings(
        target=_path("the target", target),
        request=request,
        root=_path("--root", given.root),
        environment=_pairs("--env", given.env),
        plugins=tuple(as_paths(given.plugin)),
        probe_python=_path("--probe-python", given.probe_python),
        model=models[0] if models else None,
        more_models=tuple(models[1:]),
        deadline=given.deadline,
        pid=_pid(given),
        use_ptrace=not given.no_ptrace,
        platform=given.platform,
    )


def _pid(given: Flags) -> int | None:
    if given.pid is None:
        return None
    if given.target is not None or given.root is not None:
        raise InputError("--pid is the target, and has its own root: give no other with it")
    if not 0 < operator.index(given.pid) < 1 << 32:
        raise InputError(f"--pid {given.pid} is not the number of a process")
    return given.pid


def _scope(given: Flags) -> Scope:
    if given.static or given.root:
        return "static"
    return "no-device" if given.no_device else "full"


def _check_numbers(given: Flags) -> None:
    for name, seconds in (("--timeout", given.timeout), ("--deadline", given.deadline)):
        if seconds is not None and not 0 < seconds < _LONGEST_WAIT:
            raise InputError(f"{name} must be a number of seconds above 0 and under a week")
    for name, tolerance in (("--rtol", given.rtol), ("--atol", given.atol)):
        if tolerance is not None and not 0 <= tolerance < math.inf:
            raise InputError(f"{name} must be 0 or more")


def _models(given: Flags, scope: Scope) -> list[ModelSettings]:
    paths, inputs = as_paths(given.model), as_paths(given.inputs)
    if not paths:
        for value in (tuple(inputs), given.dim, given.rtol, given.atol, given.shrink):
            if value not in (None, ()):
                raise InputError("--inputs, --dim, --rtol, --atol and --shrink go with --model")
        if given.time:
            raise InputError("--time times a model, so it goes with --model")
        return []
    if scope == "static":
        raise InputError("--model runs the model, which --static and --root rule out")
    if len(inputs) not in (0, 1, len(paths)):
        raise InputError("give --inputs once for all models, or once for each --model in its order")
    if len(paths) > 1 and given.shrink:
        raise InputError("--shrink writes one model, so it goes with one --model")
    models = []
    for index, path in enumerate(paths):
        own_inputs = inputs[index % len(inputs)] if inputs else None
        model = ModelSettings(
            path,
            _path("--inputs", own_inputs),
            _dimensions(given.dim),
            given.rtol,
            given.atol,
            _path("--shrink", given.shrink),
            time=bool(given.time),
        )
        if model not in models:
            models.append(model)
    return models


def _path(flag: str, path: PathText | None) -> str | None:
    if path == "":  # most likely a shell variable that is not set
        raise InputError(f"{flag} is an empty path")
    return None if path is None else os.fspath(path)


def _names(flag: str, values: Names | None) -> tuple[str, ...]:
    names: list[str] = []
    if isinstance(values, str):
        values = [values]
    for value in values or ():
        listed = [name.strip() for name in value.split(",") if name.strip()]
        if not listed:
            raise InputError(f"{flag} needs a name")
        names += listed
    return tuple(dict.fromkeys(names))


def _codes(values: Names | None) -> tuple[str, ...]:
    names = _names("--ignore", values)
    if not names:
        return ()
    from ortdoctor.diagnose.registry import find_code

    return tuple(find_code(name).name for name in names)


def _pairs(flag: str, values: Pairs | None) -> dict[str, str]:
    pairs = {}
    for text in as_pairs(() if values is None else values):
        key, equals, value = text.partition("=")
        if not (key and equals) or "\0" in text:
            raise InputError(f"{flag} {text}: expected KEY=VALUE")
        pairs[key] = value
    return pairs


def _session_options(values: Pairs | None) -> dict[str, str]:
    options = _pairs("--option", values)
    for key, value in options.items():
        # ORT takes any config entry without a word, so a misspelt attribute would pass as one.
        if key not in ATTRIBUTES and "." not in key:
            raise InputError(
                f"--option {key} is neither a config entry, such as session.use_env_allocators, "
                f"nor one of {', '.join(ATTRIBUTES)}"
            )
        try:
            ATTRIBUTES.get(key, str)(value)
        except ValueError as error:
            raise InputError(f"--option {key}: {error}") from None
    return options


def _provider_options(values: Pairs | None) -> dict[str, dict[str, str]]:
    options: dict[str, dict[str, str]] = {}
    for name, value in _pairs("--provider-option", values).items():
        provider, _, key = name.rpartition(":")
        options.setdefault(provider, {})[key] = value
    return options


def _dimensions(values: Pairs | None) -> dict[str, int]:
    sizes = _pairs("--dim", values)
    for name, size in sizes.items():
        if not (size.isascii() and size.isdecimal() and len(size) < 12):
            raise InputError(f"--dim {name}={size}: the size must be a whole number")
    return {name: int(size) for name, size in sizes.items()}
