import pytest

from fixtures.models import parse, save
from fixtures.recipes.cuda_standin import on_standin
from ortdoctor.collect.gpu.jit_cache import cache_obstacle


def test_the_obstacle_is_the_variable_or_the_folder(tmp_path):
    (tmp_path / "file").touch()
    blocked = str(tmp_path / "file" / "cache")
    assert cache_obstacle({"HOME": str(tmp_path)}) is None
    assert cache_obstacle({"HOME": str(tmp_path), "CUDA_CACHE_DISABLE": "0"}) is None
    assert cache_obstacle({"CUDA_CACHE_DISABLE": "1"}) == "CUDA_CACHE_DISABLE"
    assert cache_obstacle({"HOME": str(tmp_path), "CUDA_CACHE_PATH": blocked}) == blocked


@pytest.mark.full
def test_probes_compile_once_where_the_driver_has_no_cache(doctor, tmp_path):
    model = save(tmp_path, parse("g (float[4] x) => (float[4] y) { y = Add(x, x) }"))
    scratch, log = tmp_path / "scratch", tmp_path / "log"
    scratch.mkdir()
    variables = {"CUDA_CACHE_DISABLE": "1", "TMPDIR": scratch}
    options = ("--require=cuda", "--model", model, "--format=json")
    outcome = doctor(on_standin("1.22.0", *options, env=variables, capability=120, ptx_log=log))
    assert (outcome.exit_code, outcome.codes) == (0, ["ptx-not-cached"]), str(outcome)
    assert log.read_text() == "compiled\n"
    assert not list(scratch.glob("ortdoctor*"))
