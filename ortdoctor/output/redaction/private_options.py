"""Which of the user's options have no place in a public bug report."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ortdoctor.facts.catalog.session_options import ATTRIBUTES
from ortdoctor.facts.snapshot.change import Change
from ortdoctor.facts.snapshot.target import Request
from ortdoctor.output.redaction.labelled import labelled_secrets
from ortdoctor.output.redaction.shapes import SHAPES
from ortdoctor.support.secret_names import may_name_a_secret

_SWITCH = re.compile(r"(?i)\d{0,2}|true|false")
_NAMES_A_PLACE = re.compile(
    r"(?i)(^|[_.])(key|(file_?)?path|file(_?name)?|dir|folder|prefix|ur[il]|endpoint)s?($|[_.])"
)
# Numbers and short words, or lists of them: 2147483648, HEURISTIC, GPU.1, x:1x3x224x224.
_PLAIN = re.compile(r"(\w{1,24}(\.\d+)?([,;:] ?|$))*")


def is_private(key: str, value: str) -> bool:
    if key in ATTRIBUTES or _SWITCH.fullmatch(value):
        return False
    has_shape = any(shape.search(value) for _, shape in SHAPES) or any(labelled_secrets(value))
    is_named = may_name_a_secret(key) or _NAMES_A_PLACE.search(key)
    return bool(has_shape or is_named or not _PLAIN.fullmatch(value))


def without_private(request: Request, provider: str) -> Change:
    def dropped(options: Mapping[str, str]) -> dict[str, None]:
        return {key: None for key, value in options.items() if is_private(key, value)}

    own = request.options_of(provider)
    return Change(options=dropped(request.options), provider_options=dropped(own))
