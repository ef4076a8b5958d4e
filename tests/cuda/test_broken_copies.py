"""NVIDIA's libraries after a careless copy, or named where the loader does not look."""

import os
import shutil
import subprocess

import pytest

from fixtures.recipes.cuda_standin import on_standin
from fixtures.standin import FOLDERS, standin_folder
from tests.support.running import diagnose_case

pytestmark = pytest.mark.full

ORT = "1.32.0"


def copy_of(name, destination):
    return shutil.copytree(standin_folder(ORT, name), destination, symlinks=True)


def alarms(folder, *folders, **env):
    return diagnose_case(on_standin(ORT, folders=folders, env=env), folder=folder).alarms


def lose_links(folder):
    for link in folder.glob("*.so.9"):
        link.unlink()


def make_links_text(folder):
    for link in folder.glob("*.so.9"):
        target = os.readlink(link)
        link.unlink()
        link.write_text(target)


def upgrade_without_ldconfig(folder):
    (folder / "libcuda.so.1").rename(folder / "libcuda.so.580.65.06")
    (folder / "libcuda.so.1").symlink_to("libcuda.so.550.54.14")


@pytest.mark.parametrize(
    ("name", "spoil", "code"),
    [
        ("cudnn", lose_links, "library-off-path"),
        ("cudnn", make_links_text, "files-damaged"),
        ("driver", upgrade_without_ldconfig, "library-off-path"),
    ],
)
def test_one_command_mends_the_links(tmp_path, name, spoil, code):
    spoil(copy_of(name, tmp_path / name))
    folders = [tmp_path / name if each == name else each for each in FOLDERS]
    (alarm,) = alarms(tmp_path, *folders)
    assert alarm["code"] == code
    subprocess.run(alarm["fixes"][0]["command"], shell=True, check=True, cwd=tmp_path)
    assert not alarms(tmp_path, *folders)


def test_nvml_tells_of_a_gpu_where_cudas_library_is_withheld(tmp_path):
    driver = copy_of("driver", tmp_path / "driver")
    (driver / "libcuda.so.1").unlink()
    (alarm,) = alarms(tmp_path, "toolkit", "cudnn", driver, NVIDIA_DRIVER_CAPABILITIES="utility")
    assert alarm["code"] == "driver-missing"
    assert "NVIDIA_DRIVER_CAPABILITIES" in alarm["about"]


def test_a_stub_of_cublas_counts_only_if_it_comes_first(tmp_path):
    stubs = tmp_path / "stubs"
    stubs.mkdir()
    shutil.copy(standin_folder(ORT, "toolkit") / "libcublas.so.13", stubs)
    assert [alarm["code"] for alarm in alarms(tmp_path, stubs, *FOLDERS)] == ["library-is-stub"]
    assert not alarms(tmp_path, *FOLDERS, stubs)


def test_a_folder_on_the_wrong_variable_is_found(tmp_path):
    (alarm,) = alarms(tmp_path, "toolkit", "driver", LIBRARY_PATH=standin_folder(ORT, "cudnn"))
    assert (alarm["code"], alarm["confidence"]) == ("library-off-path", "proven")
    assert "LIBRARY_PATH" in alarm["about"]
