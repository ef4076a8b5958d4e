from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field, replace

from ortdoctor.facts.snapshot.model_change import ModelChange
from ortdoctor.facts.snapshot.target import Request
from ortdoctor.support.record import record


@record
class Change:
    """What a trial does differently. Nothing here alters the install."""

    environment: Mapping[str, str | None] = field(default_factory=dict)  # None unsets
    library_folders: tuple[str, ...] = ()  # put first on LD_LIBRARY_PATH, or on Windows PATH
    preload_modules: tuple[str, ...] = ()  # as --preload
    preload_libraries: tuple[str, ...] = ()  # opened by path before ORT
    options: Mapping[str, str | None] = field(default_factory=dict)  # None drops the user's
    provider_options: Mapping[str, str | None] = field(default_factory=dict)
    skip_working_folder: bool = False  # as python -P
    model: ModelChange | None = None  # when set, the trial runs the user's model, not the canaries
    hidden_files: tuple[str, ...] = ()  # modules, .pth and .pyc files that Python is not to see
    skipped_modules: tuple[str, ...] = ()  # taken out of --preload
    limits: Mapping[str, int | None] = field(default_factory=dict)  # resource limits; None lifts
    brief: bool = False  # only the ending is wanted, with no stack, trace or prediction
    timeout: float | None = None  # where that is shorter than the user's
    attempt: int = 0  # tells apart the repeats of one trial
    # Modules to import and paths to load, in this order. One that is "onnxruntime" is ORT's place.
    imports: tuple[str, ...] = ()
    needs_imports: bool = False  # if not, those that fail are passed over
    in_program: bool = False  # the trial starts the user's program, and no probe

    def undoes(self, earlier: Change) -> bool:
        pairs = (
            (self.environment, earlier.environment),
            (self.options, earlier.options),
            (self.provider_options, earlier.provider_options),
        )
        return any(now[key] is None and before.get(key) for now, before in pairs for key in now)

    def then(self, later: Change) -> Change:
        return Change(
            environment={**self.environment, **later.environment},
            library_folders=(*later.library_folders, *self.library_folders),
            preload_modules=(*self.preload_modules, *later.preload_modules),
            preload_libraries=(*self.preload_libraries, *later.preload_libraries),
            options={**self.options, **later.options},
            provider_options={**self.provider_options, **later.provider_options},
            skip_working_folder=self.skip_working_folder or later.skip_working_folder,
            model=later.model or self.model,
            hidden_files=(*self.hidden_files, *later.hidden_files),
            skipped_modules=(*self.skipped_modules, *later.skipped_modules),
            limits={**self.limits, **later.limits},
            imports=later.imports or self.imports,
            in_program=self.in_program or later.in_program,
        )


NO_CHANGE = Change()


def overlaid(values: Mapping[str, str], changes: Mapping[str, str | None]) -> dict[str, str]:
    return {key: value for key, value in {**values, **changes}.items() if value is not None}


def changed_preload(request: Request, change: Change) -> tuple[str, ...]:
    modules = (*request.preload, *change.preload_modules)
    return tuple(name for name in modules if name not in change.skipped_modules)


def changed_request(request: Request, provider: str, change: Change) -> Request:
    """What the user would have asked, had they made this change for that provider."""
    options = overlaid(request.options_of(provider), change.provider_options)
    return replace(
        request,
        preload=changed_preload(request, change),
        options=overlaid(request.options, change.options),
        provider_options={provider: options} if options else {},
    )
