import pytest

from ortdoctor.facts.snapshot.codec import decode
from ortdoctor.facts.snapshot.root import Snapshot


@pytest.fixture
def snapshot_of(diagnosed):
    """The real snapshot of a recipe, for a test to alter one fact of."""
    return lambda name: decode(Snapshot, diagnosed(name).json["snapshot"])
