"""What is said of one cause."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ortdoctor.diagnose.logs.facts import LogFacts
from ortdoctor.diagnose.logs.ort_error import OrtError
from ortdoctor.diagnose.signatures.symptom import Symptom
from ortdoctor.facts.report import Fix


class Question(NamedTuple):
    symptom: Symptom
    facts: LogFacts
    error: OrtError | None

    @property
    def words(self) -> str:
        """The symptom's own text and what stands around it, with no white space."""
        return "".join(hit.around for hit in self.symptom.hits)

    @property
    def provider(self) -> str | None:
        return self.symptom.provider or (self.error.provider if self.error else None)


class Answer(NamedTuple):
    key_facts: Sequence[str] = ()
    fixes: Sequence[Fix] = ()
