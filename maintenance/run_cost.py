"""What `ortdoctor run` adds to loops of small inferences, counted in instructions."""

import re
import subprocess
from pathlib import Path

from fixtures.cases import Case
from fixtures.environments import python_of, shared_venv
from fixtures.tools import tool
from probes.canaries import canaries

MOST_RATIO = 1.05
INFERENCES = 1000

_RUN = "session.run_with_iobinding(binding)"
_BIND_ARRAY = "binding.bind_cpu_input('x', x); binding.bind_output('y')"
LOOPS = {
    "`session.run`": "session.run(None, {'x': x, 'w': x})",
    "bind an array": f"{_BIND_ARRAY}; {_RUN}",
    "bind pointers": "binding.bind_input('x', 'cpu', 0, numpy.float32, x.shape, x.ctypes.data); "
    f"binding.bind_output('y', 'cpu', 0, numpy.float32, y.shape, y.ctypes.data); {_RUN}",
    "bind two OrtValues": "binding.bind_ortvalue_input('x', x_value); "
    f"binding.bind_ortvalue_output('y', y_value); {_RUN}",
    "bind a new OrtValue": "binding.bind_ortvalue_input('x', value_of(x)); "
    f"binding.bind_output('y'); {_RUN}",
    "make a new binding": "binding = session.io_binding(); binding.bind_cpu_input('w', x); "
    f"{_BIND_ARRAY}; {_RUN}",
}
_START = """
import os, sys, numpy, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
x, y = numpy.ones((2, 4, 8), "float32")
value_of = onnxruntime.OrtValue.ortvalue_from_numpy
x_value = value_of(x)
y_value = onnxruntime.OrtValue.ortvalue_from_shape_and_type(y.shape, y.dtype.type)
"""
_LOOP = """
session = onnxruntime.InferenceSession(sys.argv[1], options)
binding = session.io_binding()
binding.bind_cpu_input("w", x)
for _ in range(110): {body}
os.getppid()
for _ in range({count}): {body}
os.getppid()
"""


def instructions(folder: Path) -> dict[str, tuple[int, int]]:
    """For each loop, once the watcher has stopped copying feeds: alone, and under `run`."""
    model, script = folder / "loops.onnx", folder / "loops.py"
    model.write_bytes(canaries()[0].model)
    loops = (_LOOP.format(count=INFERENCES, body=body) for body in LOOPS.values())
    script.write_text(_START + "".join(loops))
    program = [python_of(shared_venv("onnxruntime==1.32.0")), script, model]
    alone, watched = (_counted(folder / way, program, way) for way in ("alone", "run"))
    return dict(zip(LOOPS, zip(alone, watched, strict=True), strict=True))


def _counted(stem: Path, program: list[object], way: str) -> list[int]:
    """callgrind writes a file at each getppid, so every second one holds a loop."""
    counter = [tool("valgrind"), "--tool=callgrind", "--dump-before=getppid"]
    words = [*counter, f"--callgrind-out-file={stem}", *program]
    case = Case(["--", *words], subcommand="run", env={"OPENBLAS_NUM_THREADS": "1"})
    command = case.command() if way == "run" else words
    subprocess.run(command, env=case.environment(), capture_output=True, check=True)
    dumps = (Path(f"{stem}.{2 * number}").read_text() for number in range(1, len(LOOPS) + 1))
    return [int(re.search(r"(?m)^totals: (\d+)", dump)[1]) for dump in dumps]


def print_run_cost(folder: Path) -> bool:
    """Prints a Markdown table, and returns whether the goal is missed."""
    counts = instructions(folder)
    print("| Loop | Alone | Under `run` | More |\n|---|---|---|---|")
    for loop, (alone, watched) in counts.items():
        each = (f"{count / INFERENCES:,.0f}" for count in (alone, watched))
        print(f"| {loop} | {' | '.join(each)} | {watched / alone - 1:.1%} |")
    return any(watched > MOST_RATIO * alone for alone, watched in counts.values())
