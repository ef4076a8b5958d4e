import pytest

from ortdoctor.facts.catalog import providers
from ortdoctor.facts.snapshot.target import CPU
from ortdoctor.options.settings import make_settings
from ortdoctor.support.errors import InputError


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"require": ","}, "--require needs a name"),
        ({"ignore": "library-mising"}, "Did you mean library-missing"),
        ({"env": "NOEQUALS"}, "expected KEY=VALUE"),
        ({"option": "execution_mod=parallel"}, "execution_mode"),
        ({"option": "execution_mode=both"}, "not one of sequential, parallel"),
        ({"option": "intra_op_num_threads=many"}, "--option intra_op_num_threads"),
        ({"deadline": float("inf")}, "--deadline"),
        ({"shrink": "out.onnx"}, "go with --model"),
        ({"model": "m.onnx", "static": True}, "--static"),
        ({"model": "m.onnx", "dim": "batch=-1"}, "whole number"),
        ({"target": ""}, "empty path"),
    ],
)
def test_bad_usage_names_its_cause(arguments, message):
    with pytest.raises(InputError, match=message):
        make_settings(**arguments)


def test_a_root_is_static_and_does_not_judge_the_host():
    request = make_settings(root="image").request
    assert (request.scope, request.ignores_host) == ("static", True)
    assert not make_settings(static=True).request.ignores_host


def test_provider_options_go_to_their_provider_and_never_by_default_to_the_cpu():
    request = make_settings(provider_option=["device_id=1", "X:device_id=2", "X:path=C:=x"]).request
    assert request.options_of("X") == {"device_id": "2", "path": "C:=x"}
    assert request.options_of("Y") == {"device_id": "1"}
    assert request.options_of(CPU) == {}


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("cuda", "CUDAExecutionProvider"),
        ("cudaexecutionprovider", "CUDAExecutionProvider"),
        ("TensorRT", "TensorrtExecutionProvider"),
        ("tensorrt-rtx", "NvTensorRTRTXExecutionProvider"),
        ("DirectML", "DmlExecutionProvider"),
        ("dml", "DmlExecutionProvider"),
        ("onednn", "DnnlExecutionProvider"),
    ],
)
def test_short_and_full_names_in_any_case(spelling, name):
    assert providers.find(spelling).name == name


def test_a_provider_outside_the_catalog_keeps_its_name():
    assert providers.find("NewExecutionProvider") is None
    assert providers.title("NewExecutionProvider") == "New"
    assert providers.same("new", "NewExecutionProvider")
