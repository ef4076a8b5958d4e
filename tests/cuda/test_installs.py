"""What the doctor says of the CUDA recipes, beyond the cause that every recipe is checked for."""

import signal
import subprocess
from dataclasses import replace

import pytest

from fixtures.cases import Case, all_recipes
from fixtures.environments import make_venv, python_of
from fixtures.standin import gpu_venv, standin_folder, standin_hardware, standin_variables
from fixtures.standin.build import build_private
from fixtures.tools import compile_c
from tests.support.fixes import after_fix, commands_of

pytestmark = [pytest.mark.wheels, pytest.mark.full]


def text_of(finding):
    return "\n".join([finding["summary"], *finding["evidence"]])


@pytest.mark.parametrize("name", ["image-1.22", "image-1.32"])
def test_a_complete_image_passes_and_says_what_was_not_checked(name, diagnosed):
    outcome = diagnosed(name)
    assert outcome.provider("cuda")["status"] == "not-checked"
    assert any("CUDA" in gap["what"] for gap in outcome.json["not_checked"])
    check = outcome.json["snapshot"]["gpu"]["checks"][0]
    assert "libcudnn_engines_precompiled.so.9" in [load["name"] for load in check["loads"]]
    assert [load["error"] for load in check["loads"] if load["error"]] == []
    assert (check["cudnn_status"], check["missing_symbols"]) == (0, [])


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("image-no-curand", "libcurand.so.10"),
        ("image-no-cudnn", "libcudnn.so.9"),
        ("image-no-cudnn-part", "libcudnn_engines_precompiled.so.9"),
        ("image-no-symbol", "cudaMemcpy2DAsync"),
        ("image-unloadable", "pthread_mutex_locX"),
        ("image-mixed-cudnn", "CUDNN error 1002"),
        ("image-stub", "CUDA error 34"),
        ("gpu-compat", "CUDA error 100"),
        ("standin-no-cudnn", "libcudnn.so.9"),
        ("standin-mixed-cudnn", "9.1.0"),
        ("standin-old-driver", "550.54.14"),
        ("standin-mismatch", "NVML error 18"),
        ("standin-hidden", "NVML sees Stand-in GPU"),
        ("standin-full", "3 MB free"),
        ("standin-pascal", "compute capability 6.1"),
        ("standin-pascal-cudnn", "cuDNN 9.12.0"),
        ("standin-suspended", "CUDA error 999"),
        ("standin-hang", "cuInit"),
    ],
)
def test_one_fault_is_one_alarm_that_names_it(name, words, diagnosed):
    outcome = diagnosed(name)
    assert len(outcome.alarms) == 1, str(outcome)
    assert words in text_of(outcome.alarms[0])


@pytest.mark.parametrize("name", ["standin-mismatch", "standin-hang", "standin-driver-off-path"])
def test_a_machine_whose_driver_is_at_work_is_not_sent_to_the_cpu_package(name, diagnosed):
    steps = diagnosed(name).json["plan"]["steps"]
    assert steps and not any("CPU package" in step["summary"] for step in steps)


@pytest.mark.parametrize("name", ["standin-1.19", "standin-1.32", "standin-near-misses"])
def test_every_canary_is_computed_on_the_stand_in(name, diagnosed):
    snapshot = diagnosed(name).json["snapshot"]
    run = next(run for run in snapshot["runs"] if run["provider"] == "CUDAExecutionProvider")
    assert [(c["correct"], c["nodes"]) for c in run["canaries"]] == [
        (True, {run["provider"]: 1})
    ] * 3
    (device,) = snapshot["gpu"]["driver"]["devices"]
    assert device["memory"] == 8 << 30
    same = ("name", "capability", "memory", "address")
    told = [[each[key] for key in same] for each in snapshot["gpu"]["nvml"]["devices"]]
    assert told.count([device[key] for key in same]) == 1


@pytest.mark.parametrize(
    "fault", ["hidden", "stub-first", "compat-first", "mixed-cudnn", "driver-off-path"]
)
def test_a_variable_is_tried_and_cures_when_pasted(fault, diagnosed, doctor):
    recipe = all_recipes()[f"standin-{fault}"]
    (finding,) = diagnosed(recipe.name).alarms
    assert (finding["confidence"], finding["fixes"][0]["tried"]) == ("proven", "worked")
    cured = doctor(after_fix(recipe.build(), commands_of(finding)[0]), "--require", "cuda")
    assert cured.exit_code == 0, str(cured)


def test_the_driver_nvml_and_gpu_code_are_read_on_windows(diagnosed):
    outcome = diagnosed("standin-windows")
    gpu = outcome.json["snapshot"]["gpu"]
    assert (gpu["driver"]["cuda_version"], gpu["nvml"]["devices"][0]["capability"]) == (
        "12.4",
        "6.1",
    )
    assert gpu["code"]["CUDAExecutionProvider"]["cubins"] == ["75", "80", "86", "89", "120a"]
    assert "onnxruntime-gpu==1.26.0" in outcome.finding("gpu-unsupported")["fixes"][0]["command"]


@pytest.mark.parametrize("name", ["standin-device-id", "standin-full"])
def test_another_device_id_is_proven(name, diagnosed):
    (finding,) = diagnosed(name).alarms
    assert finding["fixes"][0]["tried"] == "worked"


def test_trials_do_not_shut_each_other_out_of_a_gpu_in_exclusive_mode(doctor, tmp_path):
    case, lock = all_recipes()["native-foreign-provider"].build(), tmp_path / "context"
    lock.touch()
    env = {**case.env, **standin_hardware(exclusive=lock)}
    outcome = doctor(replace(case, env=env), "--format", "json")
    assert [fix["tried"] for fix in outcome.alarms[0]["fixes"]] == ["worked"] * 2, str(outcome)


@pytest.mark.parametrize("name", ["image-no-symbol", "image-mixed-cudnn"])
def test_installing_a_library_again_cures(name, doctor, tmp_path):
    case = all_recipes()[name].build_private(tmp_path / "copy")
    (command,) = commands_of(doctor(case, "--format", "json").alarms[0])
    cured = doctor(after_fix(case, command), "--format", "json")
    assert (cured.exit_code, cured.alarms) == (0, []), f"{command}\n{cured}"


def test_the_ort_that_is_advised_suits_an_old_driver_and_gpu(doctor, tmp_path):
    hardware = {"driver_cuda": 12040, "capability": 61}
    venv = make_venv(tmp_path / "env", "onnxruntime-gpu[cuda,cudnn]==1.32.0")
    before = Case([venv], env=standin_variables("1.32.0", **hardware))
    (command,) = commands_of(doctor(before, "--format", "json").finding("driver-too-old"))

    image = doctor(
        after_fix(Case([venv]), command), "--no-device", "--preload", "ort", "--format", "json"
    )
    assert (image.exit_code, image.alarms) == (0, []), f"{command}\n{image}"
    (cudnn,) = [
        c
        for c in image.json["snapshot"]["copies"]
        if c["path"].startswith(str(venv)) and c["name"] == "libcudnn.so.9"
    ]
    assert cudnn["version"].startswith("9.10.")

    standin = build_private(tmp_path / "standin", venv)
    after = doctor(
        Case([venv], env=standin_variables("1.32.0", standin, **hardware)), "--require", "cuda"
    )
    assert after.exit_code == 0, str(after)


def test_a_library_that_hangs_as_it_loads_is_no_pass(doctor, tmp_path):
    source = "#include <unistd.h>\n__attribute__((constructor)) static void hang(void) { pause(); }"
    compile_c(tmp_path / "libcudnn.so.9", source, shared=True)
    for part in standin_folder("1.32.0", "cudnn").glob("libcudnn_*.so.9"):
        (tmp_path / part.name).symlink_to(part)
    case = Case([gpu_venv("1.32.0")], env=standin_variables("1.32.0", tmp_path, "toolkit"))
    outcome = doctor(
        case, "--no-device", "--require", "cuda", "--timeout", "10", "--format", "json"
    )
    assert outcome.json["verdict"] == "unknown", str(outcome)


def test_host_code_cannot_touch_the_stand_ins_device_memory():
    script = """if True:
        import ctypes, numpy, onnxruntime
        value = onnxruntime.OrtValue.ortvalue_from_numpy(numpy.ones(4, "f"), "cuda")
        print(value.numpy().sum(), flush=True)
        ctypes.string_at(value.data_ptr(), 4)
    """
    command = [python_of(gpu_venv("1.19.0")), "-B", "-c", script]
    environment = Case(env=standin_variables("1.19.0")).environment()
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (done.stdout, done.returncode) == ("4.0\n", -signal.SIGSEGV)
