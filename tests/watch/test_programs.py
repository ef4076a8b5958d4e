"""Real programs on real ORT: what is recorded, what is blamed, and the near misses."""

import dataclasses
import subprocess

import onnx.parser
import pytest

from fixtures.cases import Case
from fixtures.environments import python_of, shared_venv
from fixtures.faults import without_ptrace
from fixtures.recipes.programs import CPU_WHEEL, program
from fixtures.standin import gpu_venv, standin_variables
from tests.support.running import diagnose_case

pytestmark = pytest.mark.wheels

# No-access memory stands for a device buffer, which the CPU wheel cannot allocate.
BINDS = """
    import ctypes, mmap
    page = mmap.mmap(-1, 4096)
    pointer = ctypes.addressof(ctypes.c_char.from_buffer(page))
    ctypes.CDLL(None).mprotect(ctypes.c_void_p(pointer), 4096, 0)
    made = session({providers})
    binding = made.io_binding()
    binding.bind_cpu_input("x", X)
    binding.{call}
    made.run_with_iobinding(binding)
"""


@pytest.fixture
def watched(tmp_path):
    def run(body, *options, venv=None, **fields):
        return diagnose_case(program(tmp_path, body, venv, options, **fields), folder=tmp_path)

    return run


def facts(outcome):
    return outcome.json["snapshot"]["program"]


def alarms(outcome):
    return [(finding["severity"], finding["code"]) for finding in outcome.alarms]


def test_a_session_is_recorded_without_its_secrets(watched):
    outcome = watched(
        """
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.enable_mem_pattern = False
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry("azure.auth_key", "s3cret")
        os.environ["CUDA_VISIBLE_DEVICES"], os.environ["MY_TOKEN"] = "7", "s3cret"
        providers = [("CPUExecutionProvider", {"api_token": "s3cret", "arena": "1"})]
        onnxruntime.InferenceSession(open(MODEL, "rb").read(), options, providers=providers)
        """
    )
    (session,) = facts(outcome)["sessions"]
    assert session["options"] == {
        "graph_optimization_level": "basic",
        "enable_mem_pattern": "false",
        "session.intra_op.allow_spinning": "0",
    }
    assert session["provider_options"] == {"CPUExecutionProvider": {"arena": "1"}}
    assert (session["model"], session["registered"]) == (None, ["CPUExecutionProvider"])
    environment = outcome.json["snapshot"]["environment"]
    assert environment["CUDA_VISIBLE_DEVICES"] == "7" and "PYTHONPATH" not in environment
    assert "s3cret" not in outcome.stdout
    assert (outcome.json["verdict"], outcome.json["not_checked"]) == ("pass", [])


def test_a_healthy_program_prints_the_same_and_its_runs_are_not_wrapped(doctor, tmp_path):
    case = program(
        tmp_path,
        """
        import gc, inspect, weakref
        gc.disable()
        made = session()
        binding = made.io_binding()
        value = onnxruntime.OrtValue.ortvalue_from_numpy(X)
        binding.bind_ortvalue_input(name="x", ortvalue=value)
        held = weakref.ref(value)
        binding.clear_binding_inputs()
        del value
        for call in binding.bind_input, binding.bind_ortvalue_input:
            for arguments in ["x"], ["x", None]:
                try:
                    call(*arguments)
                except Exception as error:
                    print(repr(error))
        print(made.run(None, {"x": X})[0].sum(), inspect.signature(onnxruntime.preload_dlls))
        print(hasattr(made.run, "__wrapped__"), held(), inspect.signature(binding.bind_output))
        single = session(intra_op_num_threads=1)
        sys.stdout.flush()
        if os.fork() == 0:
            print(sorted(vars(single)))
            run = single.run
            del single
            print(run(None, {"x": X})[0].sum(), flush=True)
            os._exit(0)
        os.wait()
        alive = weakref.ref(made)
        del made, binding, call
        print(alive(), vars(onnxruntime.__loader__).keys())
        """,
    )
    bare = subprocess.run(
        case.arguments[1:], env=case.environment(), capture_output=True, text=True
    )
    assert doctor(case).stdout == bare.stdout != ""


def test_a_fallback_has_its_cause_and_fails_only_a_run_that_requires_the_provider(
    diagnosed, watched
):
    fallback = diagnosed("run-falls-back").finding("silent-fallback")
    assert (fallback["subject"], fallback["caused_by"]) == ("program", "provider-not-in-build")
    assert watched("session(CUDA); sys.exit(7)", "--require", "cuda", "--no-trials").exit_code == 7


@pytest.mark.full
def test_a_fallback_from_a_required_provider_exits_1(diagnosed):
    outcome = diagnosed("run-requires-cuda")
    assert (facts(outcome)["exit_code"], outcome.exit_code) == (0, 1)


def test_a_required_provider_that_was_never_asked_for(watched):
    outcome = watched("session()", "--require", "cuda")
    assert outcome.exit_code == 1
    assert "did not use it" in outcome.finding("silent-fallback")["summary"]


def test_the_python_behind_a_script_is_probed_with_the_scripts_variables(tmp_path):
    inner = program(tmp_path, "session()").arguments[1:]
    script = 'cd /; export LD_LIBRARY_PATH=opt/mine; "$@"; true'
    case = Case(["--", "sh", "-c", script, "sh", *inner], subcommand="run")
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/onnxruntime.py").write_text("")  # not on the program's path
    for wrapper in [], [without_ptrace()]:
        changed = dataclasses.replace(case, wrapper=wrapper, cwd=tmp_path / "elsewhere")
        outcome = diagnose_case(changed, folder=tmp_path)
        snapshot = outcome.json["snapshot"]
        assert snapshot["target"]["path"] == str(shared_venv(CPU_WHEEL))
        assert snapshot["environment"]["LD_LIBRARY_PATH"] == "/opt/mine"
        assert (outcome.json["verdict"], outcome.alarms) == ("pass", [])


def test_a_file_beside_the_script_that_hides_ort_is_found(tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/onnxruntime.py").write_text("")
    outcome = diagnose_case(program(tmp_path / "app", ""), folder=tmp_path)
    assert outcome.codes[0] == "package-shadowed"


def test_a_missing_ort_counts_only_if_the_program_fails(tmp_path):
    def run(code):
        command = [python_of(shared_venv()), "-c", code]
        return diagnose_case(Case(["--", *command], subcommand="run"), folder=tmp_path)

    assert run("import onnxruntime").codes == ["ort-not-installed"]
    assert run("try: import onnxruntime\nexcept ImportError: pass").codes == []


def test_a_python_that_keeps_the_watcher_out_cannot_vouch_for_a_built_in_provider(tmp_path):
    _, python, script = program(tmp_path, "session()").arguments
    case = Case(["--require", "xnnpack", "--", python, "-I", script], subcommand="run")
    outcome = diagnose_case(case, folder=tmp_path)
    assert (outcome.exit_code, facts(outcome)["sessions"]) == (3, [])
    assert outcome.provider("cpu")["status"] == "works"


@pytest.mark.parametrize(
    ("call", "severity", "exit_code", "effect"),
    [
        ("bind_output('y', 'cuda', 0, numpy.float32, X.shape, pointer)", "error", 139, "SIGSEGV"),
        ("bind_output('y', device_type='cuda')", "warning", 0, "on the CPU all the same"),
        ("bind_input('x', 'cuda', 0, numpy.float32, X.shape, pointer)", "error", 1, "refused"),
    ],
)
def test_each_binding_to_a_device_that_the_session_lacks(
    watched, call, severity, exit_code, effect
):
    outcome = watched(BINDS.format(providers="", call=call))
    assert (alarms(outcome), outcome.exit_code) == (
        [(severity, "binding-device-mismatch")],
        exit_code,
    )
    assert effect in outcome.findings[0]["evidence"][1]
    assert outcome.findings[0]["caused_by"] is None


def test_a_mismatch_is_seen_however_many_bindings_came_before(watched):
    outcome = watched(
        """
        made = session()
        for _ in range(3000):
            binding = made.io_binding()
            binding.bind_output("y")
        binding.bind_output("y", "cuda")
        """
    )
    assert outcome.codes == ["binding-device-mismatch"]


@pytest.mark.full
def test_a_value_on_a_device_is_seen_after_one_on_the_cpu(watched):
    body = """
        made = session()
        binding, make = made.io_binding(), onnxruntime.OrtValue.ortvalue_from_numpy
        for device in "cpu", "cpu", "cuda":
            binding.bind_ortvalue_output("y", make(X, device, 0))
    """
    outcome = watched(body, venv=gpu_venv("1.19.0"), env=standin_variables("1.19.0"))
    assert outcome.codes == ["binding-device-mismatch", "accelerator-unused"]


def test_a_bad_cpu_buffer_is_no_device_mismatch(watched):
    call = "bind_output('y', 'cpu', 0, numpy.float32, X.shape, pointer)"
    assert watched(BINDS.format(providers="", call=call)).codes == ["crash-in-application"]


@pytest.mark.parametrize(
    ("mode", "codes"), [("PARALLEL", ["session-after-fork"]), ("SEQUENTIAL", [])]
)
def test_a_run_after_a_fork_hangs_only_in_parallel_mode(watched, mode, codes):
    outcome = watched(
        f"""
        import signal
        shared = session(execution_mode=type(PARALLEL).ORT_{mode}, inter_op_num_threads=2)
        run = shared.run  # bound before the fork, as by Process(target=shared.run)
        if os.fork() == 0:
            signal.alarm({2 if codes else 60})
            run(None, {{"x": X}})
            os._exit(0)
        os.wait()
        """
    )
    assert outcome.codes == codes


def test_kept_options_counted_threads_and_being_told_to_end_raise_no_alarm(watched):
    body = """
        import signal
        if (child := os.fork()) == 0:
            signal.pause()
        os.kill(child, signal.SIGABRT)  # as a server ends a worker
        os.wait()
        kept = session(execution_mode=PARALLEL, inter_op_num_threads=2, intra_op_num_threads=2)
        os.kill(os.getpid(), signal.SIGTERM)
    """
    outcome = watched(body, wrapper=["taskset", "-c", "0"])
    assert (outcome.exit_code, outcome.findings) == (143, [])


def test_a_binding_after_a_fallback_names_the_whole_chain_on_the_oldest_python(watched):
    venv = shared_venv("onnxruntime==1.17.3", "numpy<2", python="3.8")
    call = "bind_output('y', 'cuda', 0, numpy.float32, X.shape, pointer)"
    outcome = watched(BINDS.format(providers="CUDA", call=call), venv=venv)
    assert {finding["code"]: finding["caused_by"] for finding in outcome.findings} == {
        "provider-not-in-build": None,
        "silent-fallback": "provider-not-in-build",
        "binding-device-mismatch": "silent-fallback",
    }
    assert outcome.json["not_checked"] == []


@pytest.mark.full
def test_a_registered_provider_is_not_claimed_to_have_run(diagnosed, doctor, tmp_path):
    (tmp_path / "report.json").write_text(diagnosed("run-on-gpu").stdout)
    assert "got CUDA; which nodes ran there was not seen" in doctor("report", "report.json").stdout


@pytest.mark.full
def test_a_list_of_preferences_that_ends_on_the_gpu_is_no_fault(watched):
    body = "session(['OpenVINOExecutionProvider', *CUDA])"
    outcome = watched(body, venv=gpu_venv("1.19.0"), env=standin_variables("1.19.0"))
    assert (outcome.alarms, outcome.codes) == ([], ["silent-fallback"])


@pytest.mark.full
def test_libraries_that_the_program_opens_itself_are_not_called_missing(watched):
    folders = standin_variables("1.19.0")["LD_LIBRARY_PATH"].split(":")
    body = f"""
        import ctypes, glob
        for path in [p for folder in {folders} for p in glob.glob(folder + "/*.so*")] * 2:
            try:
                ctypes.CDLL(path)
            except OSError:
                pass
        session(CUDA)
    """
    outcome = watched(body, "--require", "cuda", venv=gpu_venv("1.19.0"))
    assert (outcome.exit_code, outcome.alarms) == (0, [])


@pytest.mark.full
def test_with_no_writable_folder_the_program_still_runs(doctor, tmp_path):
    case = program(tmp_path, "session(); print('ran')", wrapper=["bwrap", "--ro-bind", "/", "/"])
    outcome = doctor(case)
    assert (outcome.exit_code, outcome.stdout) == (0, "ran\n")
    assert "no temporary folder" in " ".join(outcome.stderr.split())


def test_a_provider_option_is_tried_as_the_cause_of_a_fallback(watched):
    body = "session([('OpenVINOExecutionProvider', {'device_type': 'NPU'})])"
    outcome = watched(body, venv=shared_venv("onnxruntime-openvino==1.24.1"))
    (finding,) = outcome.alarms
    assert (finding["code"], finding["fixes"][0]["tried"]) == ("silent-fallback", "worked")


def test_one_install_is_not_asked_for_the_providers_of_another(tmp_path):
    (tmp_path / "other").mkdir()
    openvino = shared_venv("onnxruntime-openvino==1.24.1")
    first = program(tmp_path, "session()").arguments[1:]
    second = program(tmp_path / "other", "session(['OpenVINOExecutionProvider'])", openvino)
    command = ["sh", "-c", '"$0" "$1" && "$2" "$3"', *first, *second.arguments[1:]]
    outcome = diagnose_case(Case(["--", *command], subcommand="run"), folder=tmp_path)
    assert (outcome.findings, len(facts(outcome)["sessions"])) == ([], 2)
    assert [gap["what"] for gap in outcome.json["not_checked"]] == [
        "every ORT that the program used"
    ]


@pytest.mark.full
def test_the_probes_repeat_a_call_of_preload_dlls(watched):
    venv = shared_venv("onnxruntime-gpu[cuda,cudnn]==1.22.0")
    outcome = watched("onnxruntime.preload_dlls(); session(CUDA)", venv=venv)
    assert (outcome.exit_code, outcome.codes) == (139, ["driver-missing"])


def test_a_lazy_import_and_a_reload_record_each_session_once(tmp_path):
    case = program(tmp_path, "importlib.reload(onnxruntime); session()")
    lazily = """import importlib.util, sys
spec = importlib.util.find_spec("onnxruntime")
spec.loader = importlib.util.LazyLoader(spec.loader)
sys.modules[spec.name] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules[spec.name])
"""
    script = case.arguments[-1]
    script.write_text(lazily + script.read_text())
    outcome = diagnose_case(case, folder=tmp_path)
    assert (outcome.exit_code, len(facts(outcome)["sessions"])) == (0, 1)


def test_a_crash_inside_ort_is_tried_again_with_the_sessions_model_and_options(watched, tmp_path):
    text = """
        <ir_version: 8, opset_import: ["" : 15]>
        empty_optional () => (bool y) {
            nothing = Optional()
            y = OptionalHasElement(nothing)
        }
    """
    model = onnx.parser.parse_model(text)
    element = onnx.helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, [1])
    model.graph.node[0].attribute.append(onnx.helper.make_attribute("type", element))
    onnx.save(model, tmp_path / "model.onnx")
    body = "MODEL = 'model.onnx'; session(enable_profiling=True).run(None, {})"
    outcome = watched(body, venv=shared_venv("onnxruntime==1.17.3", "numpy<2"))
    assert (outcome.exit_code, outcome.codes) == (139, ["option-causes-failure"]), str(outcome)


def test_a_model_that_cannot_be_tried_does_not_cost_the_report(watched):
    outcome = watched("session()", "--model", "absent.onnx")
    assert outcome.provider("cpu")["status"] == "works"
    assert [gap["what"] for gap in outcome.json["not_checked"]] == ["the model"]


def test_one_install_is_not_taken_for_two_by_its_spelling(tmp_path):
    python, script = program(tmp_path, "session()").arguments[1:]
    command = ["sh", "-c", '"$0" "$1" && "${0%/*}/../bin/python" "$1"', python, script]
    outcome = diagnose_case(Case(["--", *command], subcommand="run"), folder=tmp_path)
    assert (len(facts(outcome)["sessions"]), outcome.json["not_checked"]) == (2, [])
