"""The rules of the OCI image specification, and bad images, on layers that are written here."""

import gzip
import hashlib
import io
import json
import os
import subprocess
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ortdoctor.collect.image import layers
from ortdoctor.collect.image.start import start_of
from ortdoctor.collect.image.unpack import unpacked
from ortdoctor.collect.recognise import recognise
from ortdoctor.support.deadline import Deadline
from ortdoctor.support.errors import InputError
from ortdoctor.system.compression import DAMAGE, decompressed
from ortdoctor.system.files import Files

PYTHON = "\x7fELF"


def layer(*entries):
    """Each is "folder/", "name=text", "name->target" or, for a hard link, "name=>target"."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for entry in entries:
            mark = next((each for each in ("->", "=>") if each in entry), "=")
            name, _, value = entry.partition(mark)
            info, data = tarfile.TarInfo(name), b""
            if mark != "=":
                info.type = tarfile.SYMTYPE if mark == "->" else tarfile.LNKTYPE
                info.linkname = value
            elif name.endswith("/"):
                info.type = tarfile.DIRTYPE
            else:
                data = value.encode()
                info.size = len(data)
            tar.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def blob(folder, data):
    data = data if isinstance(data, bytes) else json.dumps(data).encode()
    digest = hashlib.sha256(data).hexdigest()
    (folder / "blobs/sha256").mkdir(parents=True, exist_ok=True)
    (folder / "blobs/sha256" / digest).write_bytes(data)
    return {"digest": f"sha256:{digest}", "size": len(data)}


def manifest(folder, *tars, system="linux", machine="amd64", **settings):
    config = blob(folder, {"os": system, "architecture": machine, "config": settings})
    return blob(folder, {"config": config, "layers": [blob(folder, each) for each in tars]})


def index(folder, *manifests):
    (folder / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
    (folder / "index.json").write_text(json.dumps({"manifests": manifests}))
    return folder


def opened(path, name=None, platform=None):
    return unpacked(str(path), name, platform, Deadline(), lambda message: None)


def contents(path, **choice):
    with opened(path, **choice) as image:
        top, found = image.tree.folder, {}
        for folder, folders, names in os.walk(top):
            for path in (os.path.join(folder, name) for name in (*folders, *names)):
                if os.path.islink(path):
                    found[path[len(top) + 1 :]] = f"->{os.readlink(path)}"
                elif os.path.isfile(path):
                    with open(path) as file:
                        found[path[len(top) + 1 :]] = file.read()
        return found


@pytest.mark.parametrize(
    ("lower", "upper", "expected"),
    [
        (["a/x=1", "a/y=2"], ["a/.wh.x"], {"a/y": "2"}),
        (["a/b/x=1", "c=2"], [".wh.a"], {"c": "2"}),
        (["a/x=1"], ["a/.wh..wh..opq", "a/y=2"], {"a/y": "2"}),
        (["a/b/x=1"], ["a/b/", "a/b/y=2", "a/.wh..wh..opq"], {"a/b/y": "2"}),
        ([], ["x=1", ".wh.x"], {"x": "1"}),
        (["a/x=1"], ["a/", "a/y=2"], {"a/x": "1", "a/y": "2"}),
        (["a/x=1"], ["a=2"], {"a": "2"}),
        (["a=1"], ["a/", "a/x=2"], {"a/x": "2"}),
        (["x=1", "y=>x"], ["x=2"], {"x": "2", "y": "1"}),
        (["x=1"], ["y=>./x"], {"x": "1", "y": "1"}),
        (["usr/lib/", "lib->/usr/lib"], ["lib/x=1"], {"lib": "->/usr/lib", "usr/lib/x": "1"}),
        (["b/x=1", "a->b"], ["a/", "a/y=2"], {"b/x": "1", "a/y": "2"}),
        (["x=1", "a->x"], ["a=2"], {"x": "1", "a": "2"}),
        (["a->../../.."], ["a/x=1", "/y=2"], {"a": "->../../..", "x": "1", "y": "2"}),
        (["x=1"], [".wh.", ".wh..", ".wh..."], {"x": "1"}),
    ],
)
def test_layers_combine_as_specified(tmp_path, lower, upper, expected):
    image = index(tmp_path, manifest(tmp_path, gzip.compress(layer(*lower)), layer(*upper), b""))
    assert contents(image) == expected


def test_a_layer_may_end_at_its_last_byte_of_content(tmp_path):
    assert contents(index(tmp_path, manifest(tmp_path, layer("x=12")[:514]))) == {"x": "12"}


NAMES = st.lists(st.sampled_from(["a", "b", "..", ".wh.a", "x"]), min_size=1, max_size=3)
ENTRIES = st.tuples(NAMES.map("/".join), st.sampled_from(["=1", "/", "->{}", "->a", "=>a/x"]))


@given(st.lists(st.lists(ENTRIES.map("".join), max_size=5), max_size=3))
def test_no_layer_touches_a_file_outside_its_root(tmp_path_factory, stack):
    folder, outside = tmp_path_factory.mktemp("image"), tmp_path_factory.mktemp("outside")
    (outside / "x").write_text("mine")
    tars = [layer(*(entry.format(outside) for entry in entries)) for entries in stack]
    try:
        assert "mine" not in contents(index(folder, manifest(folder, *tars))).values()
    except InputError as error:
        assert "is refused" in str(error) or "is damaged" in str(error)
    assert [(each.name, each.read_text()) for each in outside.iterdir()] == [("x", "mine")]


def test_a_platform_is_chosen_among_those_that_are_there(tmp_path):
    nested = [
        manifest(tmp_path, layer("x=arm"), machine="arm64"),
        manifest(tmp_path, layer("x=intel")),
        manifest(tmp_path, b"{}", system="unknown", machine="unknown"),
        {"digest": "sha256:" + "0" * 64},
    ]
    image = index(tmp_path, blob(tmp_path, {"manifests": nested}))

    assert contents(image) == {"x": "intel"}
    assert contents(image, platform="linux/arm64") == contents(image, platform="aarch64")
    assert contents(image, platform="linux/arm64") == {"x": "arm"}
    with pytest.raises(InputError, match="is for linux/arm64 and linux/amd64"):
        contents(image, platform="linux/s390x")


def test_one_of_several_images_must_be_named(tmp_path):
    key = "io.containerd.image.name"
    named = [
        {**manifest(tmp_path, layer(f"x={tag}"), User=tag), "annotations": {key: f"hub/app:{tag}"}}
        for tag in "12"
    ]
    image = index(tmp_path, *named)

    assert contents(image, name="app:2") == {"x": "2"}
    with pytest.raises(InputError, match="one of hub/app:1 and hub/app:2"):
        contents(image)


def stored(folder, data):
    return folder / "blobs/sha256" / hashlib.sha256(data).hexdigest()


GOOD = gzip.compress(layer("x=" + "1" * 5000))


@pytest.mark.parametrize(
    ("data", "harm", "message"),
    [
        (GOOD, lambda path: path.unlink(), "lacks layer 1 of 1"),
        (GOOD, lambda path: path.write_bytes(GOOD[:-9]), "layer 1 has"),
        (GOOD, lambda path: path.write_bytes(GOOD[::-1]), "layer 1 does not match its digest"),
        (GOOD[:40], None, "cut short or damaged, in layer 1"),
        (layer("../x=1"), None, "the path '../x' leaves its root"),
        (layer("x=>../../etc/passwd"), None, "leaves its root"),
        (layer("x=>y"), None, "hard link to a file that it lacks"),
        (layer("a->a", "a/x=1"), None, "leads nowhere"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_image_is_refused(tmp_path, data, harm, message):
    image = index(tmp_path, manifest(tmp_path, data))
    if harm:
        harm(stored(tmp_path, data))
    with pytest.raises(InputError, match=message):
        contents(image)


@pytest.mark.parametrize(
    "text", ["", "[]", '{"manifests": [{}]}', '{"manifests": [{"digest": 1}]}']
)
def test_a_bad_index_is_refused(tmp_path, text):
    (index(tmp_path) / "index.json").write_text(text)
    with pytest.raises(InputError, match="is damaged"):
        contents(tmp_path)


def test_a_size_past_the_limit_is_refused_at_its_header(tmp_path):
    info = tarfile.TarInfo("huge")
    info.size = layers.MOST_BYTES + 1
    with pytest.raises(InputError, match="more than 100 GiB"):
        contents(index(tmp_path, manifest(tmp_path, info.tobuf(tarfile.GNU_FORMAT))))


@pytest.mark.parametrize("kept", [1024, 1536, 2000])
def test_a_cut_export_is_refused(tmp_path, kept):
    (tmp_path / "root.tar").write_bytes(layer(".dockerenv=", "a=1", "b=2")[:kept])
    with pytest.raises(InputError, match="cut short"):
        contents(tmp_path / "root.tar")


@pytest.mark.parametrize(
    ("user", "home"), [("", "/root"), ("app", "/home/app"), ("1000:0", "/home/app"), ("7", "/")]
)
def test_the_user_gives_the_home_folder(tmp_path, user, home):
    passwd = layer("etc/passwd=app:x:1000:1000::/home/app:/bin/sh")
    with opened(index(tmp_path, manifest(tmp_path, passwd, User=user))) as image:
        assert start_of(Files(image.tree.folder), image, {}).variables["HOME"] == home


@pytest.mark.parametrize(
    ("command", "target"),
    [
        (["/sbin/tini", "--", "/opt/a/bin/python", "app.py"], "/opt/a/bin/python"),
        (["/bin/sh", "-c", "exec /opt/a/bin/python -m app --port $PORT"], "/opt/a/bin/python"),
        (["env", "PATH=/opt/a/bin", "python", "app.py"], "/opt/a/bin/python"),
        (["conda", "run", "-n", "b", "python", "app.py"], "/opt/conda/envs/b"),
        (["python", "app.py"], "/usr/bin/python"),
        (["bash"], None),
    ],
)
def test_the_command_is_followed_to_its_python(tmp_path, command, target):
    files = [f"usr/bin/python={PYTHON}"]
    for prefix in ("opt/a", "opt/conda/envs/b"):
        files += [f"{prefix}/bin/python={PYTHON}", f"{prefix}/lib/python3.11/os.py="]
        files += [f"{prefix}/lib/python3.11/site-packages/onnxruntime/"]
    with opened(index(tmp_path, manifest(tmp_path, layer(*files), Cmd=command))) as image:
        assert start_of(Files(image.tree.folder), image, {}).target == target


@pytest.mark.parametrize(
    ("code", "script", "preloads", "is_assumed"),
    [
        ("ort.preload_dlls()", "", True, False),
        ("# ort.preload_dlls()", "export LD_LIBRARY_PATH=/lib", False, False),
        ("", "export LD_LIBRARY_PATH=$(python where.py)", False, True),
    ],
)
def test_how_the_application_reaches_nvidias_wheels(tmp_path, code, script, preloads, is_assumed):
    site = "usr/local/lib/python3.11/site-packages"
    files = layer(
        *(f"usr/local/bin/python={PYTHON}", f"{site}/onnxruntime/", f"{site}/nvidia/cudnn/lib/"),
        *(f"app/main.py={code}", f"app/start.sh={script}\npython main.py"),
    )
    settings = {"Cmd": ["sh", "start.sh"], "WorkingDir": "/app"}
    with opened(index(tmp_path, manifest(tmp_path, files, **settings))) as image:
        start = start_of(Files(image.tree.folder), image, {})

    assert (start.target, start.preloads) == ("/usr/local/bin/python", preloads)
    assert ("cudnn" in start.variables.get("LD_LIBRARY_PATH", "")) == is_assumed
    assert any(gap.required for gap in start.gaps) == is_assumed


def test_a_layout_that_was_packed_with_its_folder(tmp_path):
    folder = tmp_path / "layout"
    index(folder, manifest(folder, layer("x=1")))
    with tarfile.open(tmp_path / "packed", "w:gz") as tar:
        tar.add(folder, "layout")
    assert (recognise(str(tmp_path / "packed")), contents(tmp_path / "packed")) == (
        "image",
        {"x": "1"},
    )


@pytest.mark.full
@pytest.mark.parametrize("program", ["zstd", "lz4", "xz", "gzip"])
def test_each_compression_is_read_as_its_own_program_wrote_it(program):
    data = os.urandom(300_000) + bytes(3_000_000)
    packed = subprocess.run([program, "-c", "-1"], input=data, capture_output=True).stdout

    def read(source):
        return decompressed(io.BufferedReader(io.BytesIO(source))).read()

    assert read(packed + packed) == data + data
    with pytest.raises(DAMAGE):
        read(packed[:-20])
