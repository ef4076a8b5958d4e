import struct

import numpy
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from probes.backend import FLOAT, Tensor
from probes.canaries import TOLERANCE, canaries
from probes.provider import needed_options

each_canary = pytest.mark.parametrize("canary", canaries(), ids=lambda canary: canary.name)


def tensor(canary, values):
    return Tensor(FLOAT, canary.shape, struct.pack(f"<{len(values)}f", *values))


@each_canary
def test_the_model_is_valid_and_onnx_computes_the_expected_answer(canary):
    model = onnx.load_from_string(canary.model)
    onnx.checker.check_model(model, full_check=True)
    feeds = {
        name: numpy.frombuffer(feed.data, "<f4").reshape(feed.shape)
        for name, feed in canary.feeds.items()
    }
    (answer,) = ReferenceEvaluator(model).run(None, feeds)
    assert answer.shape == canary.shape
    assert answer.ravel().tolist() == canary.expected


@each_canary
def test_sixteen_bit_floats_pass(canary):
    rounded = numpy.array(canary.expected, "float16").tolist()
    assert canary.largest_error(tensor(canary, rounded)) <= TOLERANCE


@each_canary
def test_zeros_and_a_single_wrong_value_fail(canary):
    assert canary.largest_error(tensor(canary, [0] * len(canary.expected))) > TOLERANCE
    one_off = [*canary.expected[:-1], canary.expected[-1] + 0.125]
    assert canary.largest_error(tensor(canary, one_off)) > TOLERANCE


@each_canary
def test_nan_and_a_wrong_shape_have_no_error_to_compare(canary):
    assert canary.largest_error(tensor(canary, [*canary.expected[:-1], float("nan")])) is None
    assert canary.largest_error(tensor(canary, canary.expected)._replace(shape=(1,))) is None
    assert canary.largest_error(None) is None


def test_only_an_old_qnn_is_given_a_backend():
    assert "QnnHtp" in needed_options("QNNExecutionProvider", "1.21.0")["backend_path"]
    assert needed_options("QNNExecutionProvider", "1.22.0") == {}
    assert needed_options("CUDAExecutionProvider", "1.21.0") == {}
