"""These tests use only what is public, so that they hold however the package is laid out."""

import gc
import os
import signal
import subprocess
import sys

import pytest

from ortdoctor.__main__ import main
from tests.released.pinned import unpacked
from tests.support.running import Outcome


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd):
    """Run the command in this process, which is quick. Use `doctor` where it starts children."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GITHUB_ACTIONS", raising=False)
    monkeypatch.setattr(sys, "path", list(sys.path))
    # The command tunes the process that it runs in, and other tests must not inherit that.
    threshold, interval = gc.get_threshold(), sys.getswitchinterval()
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    handlers = {number: signal.getsignal(number) for number in numbers}

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["ortdoctor", *map(str, arguments)])
        capfd.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        return Outcome(ended.value.code or 0, *capfd.readouterr())

    yield run
    gc.unfreeze()
    gc.set_threshold(*threshold)
    sys.setswitchinterval(interval)
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.fixture
def stored(tmp_path):
    """`stored("native.json")` is the path of a report or bundle that the release wrote."""
    return lambda name: unpacked(name, tmp_path)


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    """A folder of programs: `whole` has its libraries, `broken` lacks one, `musl` is foreign."""
    folder = tmp_path_factory.mktemp("programs")
    (folder / "main.c").write_text("int main(void) { return 0; }\n")
    for words in (
        "-o whole",
        "-o libgone.so -shared -fPIC",
        "-o broken -Wl,--no-as-needed -L. -lgone",
        "-o musl -Wl,--dynamic-linker=/lib/ld-musl-x86_64.so.1",
    ):
        subprocess.run(["gcc", "main.c", *words.split()], cwd=folder, check=True)
    (folder / "libgone.so").unlink()
    return folder


@pytest.fixture(scope="session")
def no_ort(tmp_path_factory):
    """An environment with nothing in it."""
    folder = tmp_path_factory.mktemp("no-ort")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return folder


@pytest.fixture(scope="session")
def healthy():
    """An environment with the CPU wheel. A test that takes it is marked `wheels`."""
    from fixtures.cases import all_recipes

    return all_recipes()["cpu-1.32"].build().arguments[0]


@pytest.fixture
def model(tmp_path):
    """A model with a free dimension, as model.onnx, with inputs.npz beside it."""
    import numpy
    import onnx

    text = '<ir_version: 8, opset_import: ["": 13]> g (float[N] x) => (float[N] y) { y = Abs(x) }'
    onnx.save(onnx.parser.parse_model(text), os.fspath(tmp_path / "model.onnx"))
    numpy.savez(tmp_path / "inputs.npz", x=numpy.ones(2, "float32"))
    return tmp_path / "model.onnx"
