"""Real faults in children of the doctor, which runs on Windows Python."""

import json
import ntpath
from pathlib import Path

import pytest

from fixtures.cache import cached
from fixtures.mingw import mingw
from fixtures.tools import run
from fixtures.wine import (
    doctor_python,
    dos,
    shared_prefix,
    windows_python,
    windows_venv,
    wine_command,
)
from ortdoctor.system.windows.process.text import narrowed

FAULTY = """
int divide(int by) { return 7 / by; }
void illegal(void) { __builtin_trap(); }
static unsigned long __stdcall write_null(void *unused) { *(volatile int *)8 = 1; return 0; }
void *fault_on_thread(void) { return write_null; }
"""
BAD_START = "int __stdcall DllMain(void *a, int b, void *c) { return *(volatile int *)0; }"
GRANDCHILD = """
import subprocess, sys, time
code = "import sys, time; kept = open(sys.argv[1], 'w'); print(flush=True); time.sleep(600)"
child = subprocess.Popen([sys.executable, "-c", code, {held!r}], stdout=subprocess.PIPE)
child.stdout.readline()
"""


@cached
def faulty_files(folder, faulty, bad_start):
    mingw(folder / "faulty.dll", faulty)
    mingw(folder / "bad_start.dll", bad_start)
    mingw(folder / "apart" / "absent.dll", "int absent(void) { return 1; }")
    needy = "int absent(void); int needy(void) { return absent(); }"
    mingw(folder / "onnxruntime_providers_needy.dll", needy, folder / "apart" / "absent.dll")
    windows_venv(folder / "venv")


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    files, held = faulty_files(FAULTY, BAD_START), dos(tmp_path_factory.mktemp("job") / "held")
    load = "import ctypes; dll = ctypes.CDLL(r'" + dos(files) + r"\{}.dll')" + "\n"
    on_thread = (
        "dll.fault_on_thread.restype = ctypes.c_void_p\n"
        "start = ctypes.c_void_p(dll.fault_on_thread())\n"
        "ctypes.windll.kernel32.CreateThread(None, 0, start, None, 0, None)\n"
        "import time; time.sleep(600)"
    )
    free = "import _ctypes; _ctypes.FreeLibrary(dll._handle); print('café')"
    bodies = {
        "finished": load.format("faulty") + free,
        "exit": "import os; os._exit(-1)",
        "divide": load.format("faulty") + "dll.divide(0)",
        "illegal": load.format("faulty") + "dll.illegal()",
        "thread": load.format("faulty") + on_thread,
        "abort": "import os; os.abort()",
        "dllmain": load.format("bad_start"),
        "needy": load.format("onnxruntime_providers_needy"),
        "grandchild": GRANDCHILD.format(held=held),
        "afterwards": f"import os; os.remove({held!r})",
    }
    orders = {name: (body, 300, True) for name, body in bodies.items()}
    orders["untraced"] = (bodies["thread"], 300, False)
    orders["untraced call"] = (bodies["divide"], 300, False)
    orders["hang"] = ("import time; time.sleep(600)", 3, True)
    script, python = Path(__file__).with_name("run_probes.py"), files / "venv/Scripts/python.exe"
    command = wine_command(doctor_python(), dos(script), dos(python))
    output = run(*command, env={"WINEPREFIX": str(shared_prefix())}, stdin=json.dumps(orders))
    return json.loads(output)


def names(paths):
    return [ntpath.basename(path).lower() for path in paths]


@pytest.mark.full
def test_the_modules_are_the_interpreters_and_not_its_launchers(runs):
    child = runs["finished"]
    assert (child["ending"], child["stdout"], child["crash"]) == ("finished", "café\n", None)
    assert {"python311.dll", "faulty.dll"} <= set(names(child["trace"]["loaded"]))
    assert child["trace"]["loaded"][0] == dos(windows_python())  # not another hard link's name


@pytest.mark.full
def test_a_dll_that_failed_to_load_is_not_listed(runs):
    assert runs["needy"]["events"][0]["type"] == "FileNotFoundError"
    assert "onnxruntime_providers_needy.dll" not in names(runs["needy"]["trace"]["loaded"])


@pytest.mark.full
def test_a_negative_exit_code_is_no_crash(runs):
    assert (runs["exit"]["ending"], runs["exit"]["crash"]) == ("exited-early", None)


@pytest.mark.full
@pytest.mark.parametrize(
    ("name", "signal", "code", "module"),
    [
        ("divide", "STATUS_INTEGER_DIVIDE_BY_ZERO", 0xC0000094, "faulty.dll"),
        ("illegal", "STATUS_ILLEGAL_INSTRUCTION", 0xC000001D, "faulty.dll"),
        ("thread", "STATUS_ACCESS_VIOLATION", 0xC0000005, "faulty.dll"),
        ("abort", "STATUS_STACK_BUFFER_OVERRUN", 0xC0000409, "python311.dll"),
    ],
)
def test_a_crash_is_named_and_placed(runs, name, signal, code, module):
    crash = runs[name]["crash"]
    assert runs[name]["ending"] == "crashed"
    assert (crash["signal"], crash["code"], names([crash["module"]])) == (signal, code, [module])
    assert len(crash["frames"]) > 1
    assert crash["fault_address"] == (8 if name == "thread" else None)


@pytest.mark.full
def test_without_the_debugger_the_code_is_still_known(runs):
    assert (runs["untraced"]["crash"]["code"], runs["untraced"]["trace"]) == (0xC0000005, None)
    assert runs["untraced call"]["crash"]["code"] == 0xC0000094


@pytest.mark.full
def test_a_fault_in_dllmain_is_seen_although_the_loader_swallows_it(runs):
    child = runs["dllmain"]
    assert (child["ending"], child["crash"]) == ("finished", None)
    assert names([child["handled_fault"]["module"]]) == ["bad_start.dll"]


@pytest.mark.full
def test_a_hang_ends_at_the_timeout_with_a_stack(runs):
    assert runs["hang"]["ending"] == "timed-out"
    assert runs["hang"]["hung_at"]


@pytest.mark.full
def test_a_grandchild_ends_with_the_probe(runs):
    """While it lives, the file that it holds open cannot be removed."""
    for name in ("grandchild", "afterwards"):
        assert runs[name]["ending"] == "finished"
        assert [event["event"] for event in runs[name]["events"]] == ["stage"]


def test_utf_16_log_lines_are_read_among_8_bit_ones():
    line = "2026-01-02 03:04:05 [E:onnxruntime] C:\\Zoë\\模型\\x.dll\n"
    mixed = b"odd\n\n" + f"\x1b[1;31m{line}".encode("utf-16-le") + "é\n".encode()
    assert narrowed(mixed).decode() == f"odd\n\n\x1b[1;31m{line}é\n"
    assert narrowed(b"a\0b\0c\0d\0 and text") == b"abcd and text"
