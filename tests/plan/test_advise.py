"""`advise` as a user runs it."""

import json

import pytest
from click.testing import CliRunner

from fixtures.environments import make_venv, site_packages, uv
from ortdoctor.cli import commands
from ortdoctor.facts.catalog.cuda_versions import runs_on
from ortdoctor.support.errors import InputError
from ortdoctor.system.binaries.fatbin import read_gpu_code
from tests.plan.machines import machine

V100 = ["--driver=535.104", "--gpu=V100", "--python=3.11", "--platform=linux"]


def advise(*arguments):
    words = ["advise", "--no-config", "--format=json", *map(str, arguments)]
    result = CliRunner().invoke(commands, words, standalone_mode=False, catch_exceptions=False)
    return result.return_value, json.loads(result.stdout)


def test_a_described_machine():
    code, answer = advise(*V100, "--with=torch==2.5.1", "--with=pillow")
    assert (code, list(answer)) == (0, ["requirements", "command", "reasons"])
    assert {"onnxruntime-gpu==1.23.2", "torch==2.5.1", "pillow"} < set(answer["requirements"])
    assert "'nvidia-cudnn-cu12==9.*,<9.11'" in answer["command"]


def test_no_set_is_exit_1():
    code, answer = advise("--platform=alpine")
    assert (code, answer["requirements"], answer["command"]) == (1, [], None)


@pytest.mark.parametrize(
    ("text", "system", "processor", "libc", "version"),
    [
        ("linux/amd64", "linux", "x86-64", "glibc", ()),
        ("linux-64", "linux", "x86-64", "glibc", ()),
        ("manylinux2014_aarch64", "linux", "aarch64", "glibc", (2, 17)),
        ("x86_64-manylinux_2_28", "linux", "x86-64", "glibc", (2, 28)),
        ("aarch64-unknown-linux-musl", "linux", "aarch64", "musl", ()),
        ("Linux x86-64", "linux", "x86-64", "glibc", ()),
        ("aarch64-apple-darwin", "macos", "aarch64", None, ()),
        ("macosx_13_0_x86_64", "macos", "x86-64", None, (13, 0)),
        ("win_arm64", "windows", "aarch64", None, ()),
        ("x86_64-pc-windows-msvc", "windows", "x86-64", None, ()),
    ],
)
def test_a_platform_as_any_tool_spells_it(text, system, processor, libc, version):
    read = machine(platform=text)
    assert (read.system, read.machine, read.libc, read.os_version) == (
        system, processor, libc, version
    )  # fmt: skip


@pytest.mark.parametrize(
    ("option", "form"),
    [
        ("--gpu=Voodoo 3", "RTX 4090"),
        ("--gpu=7.7", "7.5"),
        ("--gpu=", "V100"),
        ("--driver=12.2", "535.104"),
        ("--platform=linux-sparc", "aarch64"),
        ("--platform=plan9", "windows"),
        ("--python=2.7", "3.11"),
        ("--with=torch=2", "torch==2.5.1"),
        ("--require=cudaa", "cuda"),
    ],
)
def test_a_bad_value_gets_the_forms(option, form):
    with pytest.raises(InputError, match=form):
        advise("--platform=linux", option)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("lines", "code", "words"),
    [
        ("onnxruntime-gpu  # any", 0, "1.32.0 would be installed, but"),
        (
            "onnxruntime_GPU==1.30.0 \\\n  --hash=sha256:00",
            1,
            "in its place: onnxruntime-gpu==1.26",
        ),
        ("onnxruntime\n-r more.txt", 1, "overwrite each other"),
        ("onnxruntime; os_name == 'nt'\n-e .\n-r more.txt", 0, "onnxruntime-gpu 1.22.0"),
        ("-c more.txt\nonnxruntime==1.17.3\nnumpy>=2", 1, "requirements.txt requires numpy>=2"),
    ],
)
def test_a_requirements_file_is_judged(tmp_path, encoding, lines, code, words):
    (tmp_path / "more.txt").write_text("onnxruntime-gpu==1.22.0\n-r requirements.txt")
    (tmp_path / "requirements.txt").write_text(lines, encoding, newline="\r\n")
    exit_code, answer = advise(tmp_path / "requirements.txt", *V100)
    assert exit_code == code
    assert words in "\n".join(answer["reasons"])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[[package]\n[project]", "not valid TOML"),
        ("a\nb c d", "line 2"),
        ("", "lists no requirements"),
        ("[tool.poetry.dependencies]\nonnxruntime-gpu = '1.30.0'", "a poetry.lock"),
        ("[project]\ndynamic = ['dependencies']", "lists no requirements"),
        ("[[packages]]\nname = 'onnxruntime-gpu'", "lists no requirements"),
        ("\x7fELF", "is a binary"),
    ],
)
def test_a_file_that_is_neither_is_refused(tmp_path, text, words):
    (tmp_path / "file").write_text(text)
    with pytest.raises(InputError, match=words):
        advise(tmp_path / "file", *V100)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_curly_quotes_in_a_pyproject_are_only_text(tmp_path, encoding):
    text = '[project]\ndescription = "\u201cfast\u201d"\ndependencies = ["onnxruntime-gpu==1.22.0"]'
    (tmp_path / "pyproject.toml").write_text(text, encoding, newline="\r\n")
    exit_code, answer = advise(tmp_path / "pyproject.toml", *V100)
    assert (exit_code, answer["requirements"][0].rpartition("==")[2]) == (0, "1.22.0")


@pytest.mark.wheels
def test_uvs_lock_file_is_judged_for_the_platform_in_question(tmp_path):
    wanted = [
        "onnxruntime-gpu==1.30.0; sys_platform == 'linux'",
        "onnxruntime==1.30.0; sys_platform != 'linux'",
    ]
    project = f'[project]\nname="a"\nversion="1"\nrequires-python=">=3.11"\ndependencies={wanted}'
    (tmp_path / "pyproject.toml").write_text(project)
    uv("lock", "--project", tmp_path)
    lock = tmp_path / "uv.lock"
    assert advise(lock, *V100)[0] == 1
    assert advise(lock, *V100, "--gpu=T4", "--driver=580")[0] == 0
    assert advise(lock, *V100, "--platform=windows")[1]["requirements"][0] == "onnxruntime==1.30.0"


@pytest.mark.full
def test_an_advised_set_passes_without_a_device_and_has_code_for_the_gpu(doctor, tmp_path):
    _, answer = advise(*V100, "--python=3.11", "--with=onnxruntime-gpu==1.22.0")
    venv = make_venv(tmp_path / "venv", *answer["requirements"])
    outcome = doctor("check", venv, "--no-device", "--require=cuda", "--preload=ort")
    assert outcome.exit_code == 0, outcome
    (provider,) = site_packages(venv).glob("onnxruntime/capi/*_cuda.so")
    assert runs_on(read_gpu_code(str(provider)), (7, 0)) == "cubin"
