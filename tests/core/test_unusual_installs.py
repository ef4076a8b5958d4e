"""Packages from elsewhere, leftovers and confined hosts. Messages are those of real failures."""

from dataclasses import replace

import pytest

from ortdoctor.collect.python.distributions import installed_in
from ortdoctor.collect.python.layout import Layout
from ortdoctor.collect.python.read_environment import python_facts
from ortdoctor.diagnose.verdict import diagnose
from ortdoctor.facts.catalog.providers import CUDA
from ortdoctor.facts.report import Fix
from ortdoctor.facts.snapshot.linking import Closure, Link
from ortdoctor.facts.snapshot.process import ChildRun
from ortdoctor.facts.snapshot.python import (
    Distribution,
    FileFault,
    ImportCandidate,
    OrtDistribution,
    PythonFacts,
)
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.runs import CanaryResult, ProviderRun
from ortdoctor.facts.snapshot.target import CPU, Platform, Request, Runtime, TargetFacts
from ortdoctor.output import text
from ortdoctor.output.style import Style
from ortdoctor.output.wording import trial_tag
from ortdoctor.system.files import Files
from tests.support.spelt_fixes import drop_entry_fix, install_fix, replace_ort_fix

SITE = "/env/lib/site-packages"
NUMPY = Distribution("numpy", "2.4.6", SITE)
ORT = Distribution("onnxruntime", "1.22.0", SITE)
WORKS = ProviderRun(CPU, "works", ChildRun("finished"), canaries=(CanaryResult("Add", True),))
OPENVINO = "OpenVINOExecutionProvider"
NO_CPUINFO = "Error in cpuinfo: failed to parse processor information from /proc/cpuinfo\n"
NOT_MAPPED = "ImportError: /a b/ort.so: failed to map segment from shared object"
NO_LOGGER = "DefaultLogger() Attempt to use DefaultLogger but none has been registered."


def installed(*packages, kind="venv", installer="pip", candidates=None, **fields):
    ort = tuple(OrtDistribution(each) for each in packages if each.name.startswith("onnxruntime"))
    python = PythonFacts(
        "py", "3.11.7", "/env", kind, installer, candidates=candidates, ort=ort, packages=packages
    )
    target = TargetFacts("python", "/env", Platform("linux"), working_folder="/app")
    runtime = Runtime(f"{SITE}/onnxruntime/capi/ort.so", version="1.22.0") if ort else None
    return Snapshot(target, python=python, runtime=runtime, **fields)


def failing(said, provider=CPU, status="error", stage="import"):
    return ProviderRun(provider, status, ChildRun("finished", stderr=said), stage)


def codes(snapshot):
    return [(finding.code, finding.severity) for finding in diagnose(snapshot).findings]


@pytest.mark.parametrize("entry", ["", ".", "/app/", "../app", "//app", "/app/lib/.."])
def test_an_entry_is_dropped_however_it_is_spelt(entry):
    snapshot = installed(environment={"LD_LIBRARY_PATH": f"/a;{entry}:app"})
    assert drop_entry_fix(snapshot, "LD_LIBRARY_PATH", "/app").command.endswith("=/a:app")


def test_no_install_is_advised_that_pythonpath_would_hide():
    vendored = installed(replace(ORT, location="/app/vendor"), environment={"PYTHONPATH": "vendor"})
    fix = install_fix(vendored, "install it again", ["onnxruntime==1.22.0"], reinstall=True)
    assert (fix.command, "/app/vendor" in fix.summary) == (None, True)
    assert replace_ort_fix(vendored, "replace it", "onnxruntime-gpu").command is None
    assert install_fix(vendored, "install it", ["numpy"]).command
    own = installed(ORT, environment={"PYTHONPATH": SITE})
    assert replace_ort_fix(own, "replace it", "onnxruntime-gpu").command


def test_a_borrowed_package_is_hidden_since_it_cannot_be_removed():
    borrowed = installed(replace(ORT, location="/environs/site-packages"))
    fix = replace_ort_fix(borrowed, "", "onnxruntime==1.22.0")
    assert fix.command.startswith("py -m pip install --force-reinstall --no-deps onnxruntime==1.22")
    assert "uninstall" not in fix.command


@pytest.mark.parametrize("installer", ["conda", "pip"])
def test_conda_and_pip_each_remove_their_own(installer):
    both = replace(ORT, installer="conda"), Distribution("onnxruntime-gpu", "1.22.0", SITE, "pip")
    snapshot = installed(*both, kind="conda", installer=installer)
    commands = replace_ort_fix(snapshot, "", "onnxruntime-gpu").command.split(" && ")
    assert [command.partition(" nvidia-")[0] for command in commands] == [
        "py -m pip install --force-reinstall --no-deps onnxruntime-gpu==1.22.0",
        "conda remove -y -p /env --force onnxruntime",
        "py -m pip uninstall -y onnxruntime-gpu",
        "py -m pip install onnxruntime-gpu==1.22.0",
    ]


@pytest.mark.parametrize("version", ["1.22.0+cu118", "1.23.0.dev20250801"])
def test_nothing_is_removed_for_a_version_that_pypi_cannot_give_back(version):
    assert replace_ort_fix(installed(ORT), "", f"onnxruntime=={version}").command is None


@pytest.mark.parametrize(("provider", "kept"), [(CUDA, "gpu"), (OPENVINO, "openvino")])
def test_of_two_rivals_the_required_one_is_kept(provider, kept):
    rivals = [replace(ORT, name=f"onnxruntime-{name}") for name in ("gpu", "openvino")]
    snapshot = installed(*rivals, request=Request(require=(provider,)))
    (conflict,) = (f for f in diagnose(snapshot).findings if f.code == "conflicting-packages")
    last = conflict.fixes[0].command.split(" && ")[-1]
    assert last.startswith(f"py -m pip install onnxruntime-{kept}==1.22.0")


@pytest.mark.parametrize(("size", "version"), [(1, "1.26.4"), (2, "2.4.6")])
def test_metadata_that_an_upgrade_left_behind_is_passed_over(tmp_path, size, version):
    (tmp_path / "numpy.py").write_text("#" * size)
    for recorded, each in ((1, "1.26.4"), (2, "2.4.6")):
        (tmp_path / f"numpy-{each}.dist-info").mkdir()
        (tmp_path / f"numpy-{each}.dist-info" / "RECORD").write_text(f"numpy.py,,{recorded}\n")
    assert [x.distribution.version for x in installed_in(Files(), [str(tmp_path)])] == [version]


def test_the_remains_of_an_ort_shadow_nothing():
    remains = ImportCandidate(f"{SITE}/onnxruntime", "package", "site-packages")
    snapshot = installed(candidates=(remains,), runs=(failing("ModuleNotFoundError"),))
    assert codes(snapshot) == [("ort-not-installed", "error")]


@pytest.mark.parametrize(
    ("said", "code"),
    [
        (NO_CPUINFO + NO_LOGGER, "cpu-info-missing"),
        (NO_CPUINFO, "unexplained-error"),
        (NOT_MAPPED, "execution-refused"),
        (NOT_MAPPED + ": Cannot allocate memory", "out-of-memory"),
        (NO_LOGGER, "unexplained-error"),
        ("No module named 'numpy.core'; 'numpy' is not a package", "numpy-broken"),
        ("Original error was: No module named 'numpy._core._multiarray_umath'", "numpy-broken"),
        ("Original error was: libscipy_openblas.so: cannot open shared object", "numpy-broken"),
        ("Original error was: /lib/libm.so.6: version `GLIBC_2.27' not found", "unexplained-error"),
    ],
)
def test_what_stops_the_import_is_one_finding(said, code):
    assert codes(installed(ORT, NUMPY, runs=(failing(said),))) == [(code, "error")]


def test_a_static_check_notices_that_numpy_is_absent():
    static = Request(scope="static")
    assert codes(installed(ORT, request=static)) == [("module-missing", "warning")]
    assert codes(installed(ORT, NUMPY, request=static)) == []
    assert codes(installed(ORT, runs=(WORKS,))) == []


@pytest.mark.parametrize(
    ("device", "scope", "verdict"),
    [("GPU", "no-device", "pass"), ("GPU", "full", "fail"), ("CPU", "no-device", "fail")],
)
def test_an_image_for_openvinos_gpu_is_checked_without_one(device, scope, verdict):
    said = f"[ERROR] [OpenVINO] Device {device} is not available"
    runs = (failing(said, OPENVINO, "fallback", "load"), WORKS)
    snapshot = installed(ORT, NUMPY, runs=runs, request=Request(scope, require=(OPENVINO,)))
    assert diagnose(snapshot).verdict == verdict


def test_a_failure_with_every_error_waived_says_why():
    request = Request(ignore=("unexplained-error",))
    report = diagnose(installed(ORT, NUMPY, runs=(failing("?"),), request=request))
    assert "--ignore does not waive" in text.render(report, Style())


def test_options_for_a_provider_that_was_not_probed_are_listed():
    request = Request(provider_options={CUDA: {"device_id": "1"}, CPU: {}})
    report = diagnose(installed(ORT, NUMPY, runs=(WORKS,), request=request))
    assert report.verdict == "pass"
    assert [gap.what for gap in report.not_checked] == ["the options for CUDA"]


def ort_in(site, files, **records):
    """`records` gives each distribution's installer and RECORD."""
    (site / "onnxruntime").mkdir()
    for name in files:
        (site / "onnxruntime" / name).write_text("four")
    for name, (installer, record) in records.items():
        (site / f"{name}-1.0.dist-info").mkdir()
        (site / f"{name}-1.0.dist-info" / "INSTALLER").write_text(installer)
        (site / f"{name}-1.0.dist-info" / "RECORD").write_text(f"onnxruntime/{record}")
    return python_facts(Files(), Layout("py", "3.11", str(site), str(site), [str(site)]), {}).ort


@pytest.mark.parametrize(("kept", "faults"), [("__init__.pyc", 0), ("other.pyc", 1)])
def test_bytecode_stands_in_for_its_source(tmp_path, kept, faults):
    (ort,) = ort_in(tmp_path, [kept], onnxruntime=("pip", "__init__.py,,9"))
    assert ort.fault_count == faults


@pytest.mark.parametrize(("size", "owners"), [(4, [False, True]), (5, [True, False])])
def test_a_wheel_and_condas_package_do_not_both_own_the_extension(tmp_path, size, owners):
    name = "onnxruntime_pybind11_state.so"
    wheel = ("pip", f"{name},,{size}")
    both = ort_in(tmp_path, [name], onnxruntime=("conda", f"{name},,9"), onnxruntime_gpu=wheel)
    assert [ort.owns_extension for ort in both] == owners


@pytest.mark.parametrize(("size", "severity"), [(900, "warning"), (100, "error")])
def test_a_patched_module_is_not_blamed_as_a_cut_one_is(size, severity):
    snapshot = installed(ORT, NUMPY, runs=(failing("?"),))
    fault = FileFault(f"{SITE}/onnxruntime/__init__.py", "size", 500, size)
    python = replace(snapshot.python, ort=(OrtDistribution(ORT, (fault,), 1, True),))
    assert ("files-damaged", severity) in codes(replace(snapshot, python=python))


def lacking(library, stage):
    closure = Closure("/p.so", "provider", CUDA, (Link(library, "/p.so", "missing"),))
    snapshot = installed(
        ORT,
        NUMPY,
        closures=(closure,),
        runs=(failing("?", CUDA, stage=stage),),
        request=Request("no-device", require=(CUDA,)),
    )
    runtime = replace(snapshot.runtime, cuda_version="12.2")
    report = diagnose(replace(snapshot, runtime=runtime))
    return report, next(each for each in report.findings if each.code == "library-missing")


@pytest.mark.parametrize(("stage", "confidence"), [("load", "observed"), ("import", "suspected")])
def test_a_run_that_never_reached_the_provider_observed_nothing_of_it(stage, confidence):
    assert lacking("libcudnn.so.9", stage)[1].confidence == confidence


@pytest.mark.parametrize(("library", "helps"), [("libcudnn.so.9", 1), ("libnvinfer.so.10", 0)])
def test_preload_dlls_is_advised_only_for_what_it_loads(library, helps):
    (fix,) = lacking(library, "load")[1].fixes
    assert fix.command
    assert fix.summary.count("preload_dlls") == helps


@pytest.mark.parametrize(("severity", "is_enough"), [("note", True), ("error", False)])
def test_with_no_device_a_fix_that_leaves_only_the_hosts_faults_is_enough(severity, is_enough):
    report, finding = lacking("libcudnn.so.9", "load")
    other = replace(finding, code="driver-missing", at_fault="host", severity=severity)
    report = replace(report, findings=(finding, other))
    said = trial_tag(Fix("", tried="helped"), finding, report)
    assert ("the rest cannot be checked" in said) == is_enough
    assert ("not enough alone" in said) != is_enough
