"""Too many threads, and a GPU package that is never asked for its GPU."""

import os

import pytest

from fixtures.environments import shared_venv
from fixtures.recipes.models import OPENVINO
from fixtures.recipes.programs import program
from ortdoctor.system.files import Files
from ortdoctor.system.linux.cpus import cpu_quota
from tests.support.running import diagnose_case

CPUS = len(os.sched_getaffinity(0))
WORKERS = """
    import multiprocessing
    def work(barrier):
        kept = session(intra_op_num_threads={threads})
        barrier.wait()
        __import__("time").sleep(0.4)
    barrier = multiprocessing.Barrier(4 if {together} else 1)
    workers = [multiprocessing.Process(target=work, args=(barrier,)) for _ in range(4)]
    for worker in workers:
        worker.start()
        if not {together}:
            worker.join()
    for worker in workers:
        worker.join()
        assert worker.exitcode == 0
"""


@pytest.mark.wheels
@pytest.mark.parametrize(
    ("threads", "together", "warns"),
    [(2 * CPUS, True, True), (2 * CPUS, False, False), (1, True, False)],
)
def test_only_workers_that_run_at_once_compete(tmp_path, threads, together, warns):
    case = program(tmp_path, WORKERS.format(threads=threads, together=together))
    outcome = diagnose_case(case, folder=tmp_path)
    assert (outcome.json["verdict"], outcome.codes) == ("pass", ["too-many-threads"] * warns)
    if warns:
        assert f"ORT has {8 * CPUS} threads" in outcome.findings[0]["summary"]


@pytest.mark.wheels
@pytest.mark.parametrize(("provider", "codes"), [("CPU", ["accelerator-unused"]), ("OpenVINO", [])])
def test_an_accelerator_that_no_session_asks_for_is_a_note(tmp_path, provider, codes):
    body = f"session(providers=['{provider}ExecutionProvider'])"
    outcome = diagnose_case(program(tmp_path, body, shared_venv(OPENVINO)), folder=tmp_path)
    assert (outcome.codes, outcome.alarms) == (codes, [])


@pytest.mark.parametrize(
    ("groups", "files", "quota"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 1.5),
        ("0::/", {"cpu.max": "max 100000"}, None),
        ("0::/pod/app", {"pod/cpu.max": "50000 100000", "pod/app/cpu.max": "400000 100000"}, 0.5),
        (
            "4:cpu,cpuacct:/docker/unseen\n3:memory:/",
            {"cpu,cpuacct/cpu.cfs_quota_us": "200000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            2,
        ),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
    ],
)
def test_the_tightest_quota_counts(tmp_path, groups, files, quota):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": groups, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert cpu_quota(Files(str(tmp_path))) == quota
