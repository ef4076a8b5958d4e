"""Archives in images, in folders and in each other, and builds for other systems."""

import shutil
import zipfile

import pytest

from fixtures.cases import all_recipes
from fixtures.native_apps import OLD, compile_app, put
from fixtures.recipes.native import image
from fixtures.recipes.native_packages import IN_JAR, foreign_ort, macos_ort, ort_jar

pytestmark = pytest.mark.wheels


def spring_boot_jar(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as jar:
        jar.write(ort_jar(), f"BOOT-INF/lib/{ort_jar().name}")
    return path


@pytest.mark.full
@pytest.mark.parametrize("target", [["/srv/app.jar"], ["/srv"], []])
def test_a_jar_meets_the_libraries_of_its_image(doctor, target):
    root = all_recipes()["jar-in-old-image"].build().arguments[1]
    outcome = doctor("check", "--root", root, *target, "--format=json")
    assert (outcome.exit_code, outcome.codes[0]) == (1, "symbol-version-missing"), str(outcome)
    assert "GLIBC_2.27" in outcome.findings[0]["summary"]
    assert outcome.json["snapshot"]["runtime"]["binary"] == f"/srv/app.jar/{IN_JAR}"


def test_a_jar_within_a_jar_within_a_folder_is_probed(doctor, tmp_path):
    jar = spring_boot_jar(tmp_path / "app/lib/server.jar")
    (tmp_path / "app/lib/broken.jar").write_text("not a zip file")
    (scratch := tmp_path / "scratch").mkdir()
    outcome = doctor("check", "app", "--format=json", env={"TMPDIR": scratch})
    assert (outcome.exit_code, outcome.provider("cpu")["status"]) == (0, "works"), str(outcome)
    inner = f"{jar}/BOOT-INF/lib/{ort_jar().name}/{IN_JAR}"
    assert outcome.json["snapshot"]["runtime"]["binary"] == inner
    assert list(scratch.iterdir()) == []


def test_the_archives_that_were_not_opened_are_named(doctor, tmp_path):
    put(ort_jar(), tmp_path / "lib/onnxruntime.jar")
    spring_boot_jar(tmp_path / "lib/server.jar")
    gaps = doctor("check", "lib", "--static", "--format=json").json["not_checked"]
    assert "the ORT in server.jar" in [gap["what"] for gap in gaps]


def test_a_cut_jar_of_orts_in_an_image_is_refused_by_its_own_name(doctor, tmp_path):
    (tmp_path / "root/srv").mkdir(parents=True)
    (tmp_path / "root/srv/onnxruntime.jar").write_bytes(ort_jar().read_bytes()[:5000])
    outcome = doctor("check", "--root", "root", "/srv")
    assert outcome.exit_code == 2
    assert "ortdoctor: /srv/onnxruntime.jar is cut short" in outcome.stderr


@pytest.mark.parametrize(
    ("platform", "name", "words"),
    [
        ("aarch64-apple-darwin", "libonnxruntime.dylib", "built for macOS"),
        ("windows", "libonnxruntime.so", "built for Windows"),
    ],
)
def test_a_build_for_another_system_is_not_called_damaged(doctor, tmp_path, platform, name, words):
    put(foreign_ort(platform), tmp_path / "app" / name)
    compile_app(tmp_path / "app/app", "-DOPEN_ORT")
    outcome = doctor("check", "app", "--format=json")
    assert outcome.codes == ["wrong-architecture"], str(outcome)
    assert words in outcome.findings[0]["summary"]


def test_an_image_whose_only_ort_is_for_another_system(doctor, tmp_path):
    image(root := tmp_path / "root", OLD)
    shutil.rmtree(root / "opt")
    put(macos_ort(), root / "opt/ort/libonnxruntime.dylib")
    outcome = doctor("check", "--root", root, "/opt/ort", "--format=json")
    assert outcome.codes == ["wrong-architecture"], str(outcome)
    assert outcome.findings[0]["summary"].endswith("for macOS, and the image for Linux")
