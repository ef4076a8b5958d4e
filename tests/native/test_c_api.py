"""The C API backend on a real ORT, and what is read from a program's code."""

import ctypes
import re
import struct

import pytest
from onnx import TensorProto, helper

from fixtures.cases import all_recipes
from fixtures.environments import shared_venv, site_packages
from fixtures.native_apps import NEW, OLD, SONAME, compile_app, linking, shared_release
from fixtures.tools import compile_c, only, run
from ortdoctor.collect.native.contents import requested_api
from ortdoctor.facts.catalog.session_options import ATTRIBUTES, parsed
from ortdoctor.system.files import Files
from probes import capi, capi_backend
from probes.backend import CPU, STRING, SessionSpec, Tensor

pytestmark = pytest.mark.wheels


@pytest.fixture(scope="module")
def backend():
    library = str(shared_release(OLD) / SONAME)
    return capi_backend.load({"library": library, "needs": {}, "preload_libraries": []})


def model_of(nodes, element_type=TensorProto.FLOAT, output=None):
    x, y = (helper.make_tensor_value_info(name, element_type, None) for name in "xy")
    graph = helper.make_graph(nodes, "graph", [x], [output or y])
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 19)])
    return model.SerializeToString()


def headers():
    (prefix,) = all_recipes()["native-conda"].build().arguments
    return only(prefix, "include/**/onnxruntime_c_api.h")


@pytest.mark.full
def test_each_slot_is_where_orts_header_has_it():
    members = run("gcc", "-E", "-P", headers()).split("struct OrtApi {")[1].split("\n};")[0]
    names = [re.search(r"\(\s*\*\s*(\w+)\)", member)[1] for member in members.split(";")[:-1]]
    assert {name: names[slot] for name, (slot, _) in capi.SLOTS.items()} == {
        n: n for n in capi.SLOTS
    }


@pytest.mark.parametrize(
    "tensor",
    [
        Tensor(TensorProto.FLOAT16, (2, 1), struct.pack("<2e", 1.5, -2)),
        Tensor(TensorProto.BFLOAT16, (1,), b"\x80\x3f"),
        Tensor(TensorProto.INT64, (), struct.pack("<q", -(2**40))),
        Tensor(TensorProto.BOOL, (3,), b"\1\0\1"),
        Tensor(TensorProto.DOUBLE, (0, 4), b""),
        Tensor(STRING, (3,), ["naïve", "", "日本"]),
        Tensor(STRING, (0,), []),
    ],
)
def test_a_tensor_comes_back_as_it_went_in(backend, tensor):
    model = model_of([helper.make_node("Identity", ["x"], ["y"])], tensor.element_type)
    assert backend.open(model, SessionSpec(CPU)).run({"x": tensor}) == {"y": tensor}


def test_an_output_that_is_no_tensor_is_none(backend):
    output = helper.make_tensor_sequence_value_info("y", TensorProto.FLOAT, None)
    model = model_of([helper.make_node("SequenceConstruct", ["x"], ["y"])], output=output)
    assert backend.open(model, SessionSpec(CPU)).run({"x": Tensor(1, (), bytes(4))}) == {"y": None}


def test_every_option_is_taken_and_leaves_no_file(backend, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = tmp_path / "modèle.onnx"
    model.write_bytes(model_of([helper.make_node("Neg", ["x"], ["y"])]))
    options = dict.fromkeys(ATTRIBUTES, "1") | {"log_severity_level": "3"}

    outputs = backend.open(str(model), SessionSpec(CPU, {}, parsed(options))).run(
        {"x": Tensor(1, (), struct.pack("<f", 2))}
    )

    assert outputs["y"].data == struct.pack("<f", -2)
    assert list(tmp_path.iterdir()) == [model]


def test_each_of_several_optimizers_is_turned_off(backend, capfd):
    def applied(names):
        options = {"disabled_optimizers": names, "log_severity_level": "0"}
        backend.open(
            model_of([helper.make_node("Neg", ["x"], ["y"])]), SessionSpec(CPU, {}, parsed(options))
        )
        return set(re.findall(r"GraphTransformer (\w+) modified", capfd.readouterr().err))

    assert applied("") - applied("ConstantFolding,GeluFusionL2") == {
        "ConstantFolding",
        "GeluFusionL2",
    }


def test_orts_error_is_raised_and_a_slot_beyond_its_table_is_never_called(backend, monkeypatch):
    with pytest.raises(capi.OrtError, match="protobuf"):
        backend.open(b"no model", SessionSpec(CPU))
    monkeypatch.setattr(backend.api, "number", 21)
    with pytest.raises(capi.OrtError, match=r"came with 1\.22"):
        backend.api.call("GetEpDevices", ctypes.c_void_p())


def test_a_plugin_runs_through_the_c_api(doctor):
    site = site_packages(shared_venv(NEW, "onnxruntime-ep-openvino==1.8.1"))
    plugin = only(site, "onnxruntime_ep_openvino/libonnxruntime_providers_openvino_plugin.so")
    native = doctor("check", shared_release(NEW), "--plugin", plugin, "--format", "json")
    python = doctor("check", site.parents[2], "--format", "json")
    assert native.json["providers"] == python.json["providers"]


@pytest.mark.parametrize("flags", [["-O0"], ["-O2"], ["-Os", "-fno-plt"], ["-O0", "-DOPEN_ORT"]])
def test_the_requested_api_is_read_however_it_was_compiled(flags, tmp_path):
    app = compile_app(tmp_path / "app", *flags, *linking(shared_release(OLD)), api=27)
    assert requested_api(Files(), str(app)) == 27


@pytest.mark.full
def test_the_requested_api_is_read_from_orts_own_binding_for_linux_and_windows():
    modules = all_recipes()["native-node"].build().arguments[0]
    bindings = [only(modules, f"**/{system}/x64/*.node") for system in ("linux", "win32")]
    assert [requested_api(Files(), str(binding)) for binding in bindings] == [31, 31]


def test_no_api_is_claimed_where_the_program_tries_several_or_none(tmp_path):
    head = "struct B { void *(*get)(int); } *OrtGetApiBase(void); void *api, *other(int);"
    for body in (
        "api = OrtGetApiBase()->get(30); if (!api) api = OrtGetApiBase()->get(17);",
        "api = OrtGetApiBase()->get(n); other(30);",
    ):
        library = compile_c(
            tmp_path / "lib.so", f"{head} void f(int n) {{ {body} }}", "-O2", shared=True
        )
        assert requested_api(Files(), str(library)) is None
