"""Reading model and input files, whole or not. No ORT is needed."""

import io
import json
import os
import pickle
import random
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from fixtures.models import SOURCES, model_named, parse, save, save_inputs
from ortdoctor.collect.model import reading
from ortdoctor.collect.model.describe import describe_models
from ortdoctor.diagnose.rules.model.file import unreadable
from ortdoctor.facts.settings import ModelSettings
from ortdoctor.support.errors import InputError
from probes import model_file, npz
from probes.onnx_file import without_metadata
from probes.protobuf import Message
from probes.tensors import elements

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 1234\n"
PAGE = "\n<!DOCTYPE html>\n<html><title>model.onnx at main</title></html>\n"
WHOLE = model_named("healthy").SerializeToString()
ROWS = np.ones((2, 4), "f")


def describe(path, **settings):
    named = {key: str(x) if isinstance(x, os.PathLike) else x for key, x in settings.items()}
    return describe_models([ModelSettings(str(path), **named)])[0]


def complaint(folder, data):
    (folder / "model.onnx").write_bytes(data)
    return next(unreadable(describe(folder / "model.onnx")))[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("text", "said"), [(POINTER, "LFS pointer to a file of 1234 bytes"), (PAGE, "a web page")]
)
def test_text_in_place_of_a_model(tmp_path, text, said, newline, encoding):
    assert said in complaint(tmp_path, text.replace("\n", newline).encode(encoding))


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b"", "is empty"),
        (WHOLE[:50], "cut short: it has 50 bytes"),
        (b"PK\3\4" + bytes(100), "is an archive"),
        (b"\xff" + bytes(100), "neither an ONNX nor an ORT model"),
        (b"\x14\0\0\0ORTM\1\2", "is damaged"),
    ],
)
def test_other_files_in_place_of_a_model(tmp_path, data, said):
    assert said in complaint(tmp_path, data)


@pytest.mark.parametrize("name", SOURCES)
def test_the_reader_agrees_with_onnx(tmp_path, name):
    model, facts = model_named(name), describe(save(tmp_path, name))
    assert (facts.format, facts.malformed, facts.external) == ("onnx", (), ())
    assert (facts.ir_version, facts.node_count) == (model.ir_version, len(model.graph.node))
    assert facts.opsets == {x.domain or "ai.onnx": x.version for x in model.opset_import}
    assert [(feed.name, feed.element_type) for feed in facts.feeds] == [
        (each.name, each.type.tensor_type.elem_type) for each in model.graph.input
    ]


def test_no_damage_to_a_model_or_its_inputs_gives_a_traceback(tmp_path, monkeypatch):
    # A child for each of 800 files would take a minute, so the probe's code runs here.
    monkeypatch.setattr(
        reading, "ask_probe", lambda *words: json.loads(json.dumps(model_file.answer(*words)))
    )
    chance, outcomes = random.Random(5), set()
    model, inputs = save(tmp_path, "nested"), save_inputs(tmp_path, x=ROWS)
    healthy = save(tmp_path, "healthy", "healthy.onnx")
    for path, read in (
        (model, lambda: describe(model)),
        (inputs, lambda: describe(healthy, inputs=inputs)),
    ):
        whole = path.read_bytes()
        for _ in range(400):
            data = bytearray(whole[: chance.choice([len(whole), chance.randrange(1, len(whole))])])
            data[chance.randrange(len(data))] = chance.randrange(256)
            path.write_bytes(data)
            try:
                outcomes.add(read().format)
            except InputError:
                outcomes.add("refused")
    assert outcomes >= {"onnx", "cut-short", "other", "refused"}


def test_paths_that_are_not_files_are_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(tmp_path / "huge", "wb") as huge:
        huge.truncate(3 << 30)
    cases = {"absent": "no such file", "": "a folder", "pipe": "not a regular", "huge": "2 GB"}
    for name, said in cases.items():
        with pytest.raises(InputError, match=said):
            describe(tmp_path / name)


@pytest.mark.parametrize(
    ("given_arrays", "said"),
    [
        ({"arr_0": ROWS}, "no input named 'arr_0'; it takes 'x'"),
        ({}, "lacks the model's input 'x'"),
        ({"x": ROWS.astype("d")}, "has the type float64, and the model takes float32"),
        ({"x": ROWS.T}, r"has the shape \[4, 2\], and the model takes \[batch, 4\]"),
        ({"x": ROWS[0]}, r"has the shape \[4\]"),
        ({"x": ROWS.astype("complex64")}, "cannot be fed"),
    ],
)
def test_inputs_that_do_not_fit(tmp_path, given_arrays, said):
    with pytest.raises(InputError, match=said):
        describe(save(tmp_path, "healthy"), inputs=save_inputs(tmp_path, **given_arrays))


def test_inputs_are_never_unpickled(tmp_path):
    class Marks:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "unpickled"),)

    model = save(tmp_path, "healthy")
    with pytest.raises(InputError, match="pickled Python objects"):
        describe(model, inputs=save_inputs(tmp_path, x=np.array([Marks()])))
    (tmp_path / "plain.npz").write_bytes(pickle.dumps(Marks()))
    with pytest.raises(InputError, match=r"not a whole \.npz"):
        describe(model, inputs=tmp_path / "plain.npz")
    assert not (tmp_path / "unpickled").exists()


def test_inputs_past_the_limit_are_refused_unread(tmp_path):
    header = io.BytesIO()
    fields = {"descr": "<f4", "fortran_order": False, "shape": (10**9, 4)}
    np.lib.format.write_array_header_1_0(header, fields)
    with zipfile.ZipFile(tmp_path / "big.npz", "w") as archive:
        archive.writestr("x.npy", header.getvalue())
    model = save(tmp_path, "healthy")
    for settings in ({"inputs": tmp_path / "big.npz"}, {"dimensions": {"batch": 10**9}}):
        with pytest.raises(InputError, match="over 2 GB"):
            describe(model, **settings)


_TYPES = "? i1 u1 <i2 >u2 >i4 <u4 <i8 >u8 <f2 >f4 <f8 <U3 >U2".split()  # noqa: SIM905
_SHAPES = arrays.array_shapes(min_dims=0, min_side=0, max_side=3)


@given(arrays.arrays(st.sampled_from(_TYPES), _SHAPES), st.booleans())
def test_arrays_are_read_and_written_as_numpy_does(array, by_column):
    saved, again = io.BytesIO(), io.BytesIO()
    np.savez_compressed(saved, **{"a/b:0": np.array(array, order="F" if by_column else "C")})
    tensors = npz.load(saved)
    np.testing.assert_array_equal(
        np.array(list(elements(tensors["a/b:0"])), array.dtype), array.ravel()
    )
    npz.save(again, tensors)
    again.seek(0)
    assert np.load(again)["a/b:0"].shape == array.shape
    np.testing.assert_array_equal(np.load(io.BytesIO(again.getvalue()))["a/b:0"], array)


def test_free_dimensions_get_sizes_that_fit_together(tmp_path):
    model = parse("g (float[N,3,H,?] image, int64[N,past] a, int64[N,total] b) => (float y) {}")
    model.graph.input[2].type.tensor_type.shape.dim[1].dim_param = "past + 1"
    path = save(tmp_path, model)
    facts = describe(path, dimensions={"past": 4, "image:3": 9})
    assert [feed.shape for feed in facts.feeds] == [(1, 3, 64, 9), (1, 4), (1, 5)]
    with pytest.raises(InputError, match="no such dimension; its free ones are N, H"):
        describe(path, dimensions={"batch": 2})


@pytest.mark.parametrize(
    ("inputs", "shapes"),
    [
        ("float[?,4] rows, float[?] each, float[n] other", [(1, 4), (1,), (8,)]),
        ("float[N,C,H,W] image, float[N,1,samples] sound", [(1, 3, 64, 64), (1, 1, 16000)]),
        ("int64[1,total_n] mask, int64[1,n] ids, float[1,past_n] k", [(1, 16), (1, 8), (1, 8)]),
    ],
)
def test_usual_sizes_are_guessed(tmp_path, inputs, shapes):
    facts = describe(save(tmp_path, parse(f"g ({inputs}) => (float y) {{}}")))
    assert [feed.shape for feed in facts.feeds] == shapes


def test_inputs_that_disagree_on_a_size_show_both(tmp_path):
    model = save(tmp_path, parse("g (int64[n] a, int64[n] b) => (float y) {}"))
    facts = describe(model, inputs=save_inputs(tmp_path, a=[1], b=[1, 2]))
    assert facts.dimensions == {"n": 1, "b:0": 2}


def _annotate(message):
    for field, value in message.ListFields():
        if field.message_type:
            for each in [value] if hasattr(value, "ListFields") else value:
                _annotate(each)
    if hasattr(message, "doc_string"):
        message.doc_string = "/home/someone/train.py"
    if hasattr(message, "metadata_props"):
        message.metadata_props.add(key="stack_trace", value="/home/someone/train.py")


@pytest.mark.parametrize("name", SOURCES)
def test_metadata_is_dropped_at_every_depth_and_nothing_else_is(name):
    model = model_named(name)
    _annotate(model)
    bare = without_metadata(Message(memoryview(model.SerializeToString())))
    assert type(model).FromString(bare) == model_named(name)


@pytest.mark.parametrize("existing", ["small.onnx", "small.inputs.npz", "small.repro.py"])
def test_shrinking_overwrites_nothing(tmp_path, existing):
    model = save(tmp_path, "healthy", existing)
    with pytest.raises(InputError, match="never overwritten"):
        describe(model, shrink=tmp_path / "small.onnx")
