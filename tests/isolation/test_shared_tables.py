"""The doctor and its probes do not import each other, so these tests keep their tables alike."""

from ortdoctor.facts.catalog import session_options, tensor_types
from probes import tensors, watch_setup


def test_the_watcher_records_every_attribute_that_a_probe_can_set():
    assert {*watch_setup.ATTRIBUTES, "disabled_optimizers"} == set(session_options.ATTRIBUTES)


def test_the_tensor_types_agree():
    theirs = {number: (name, tensors.width(number)) for number, (name, _) in tensors.TYPES.items()}
    assert theirs == tensor_types.TYPES
    assert (tensors.FLOATS, tensors.FEW) == (tensor_types.FLOATS, tensor_types.FEW)
