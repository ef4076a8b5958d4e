"""Probes written in a test, run here or by a separate process that stands for the doctor."""

import json
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import ortdoctor
from ortdoctor.facts.snapshot.codec import decode
from ortdoctor.facts.snapshot.process import ChildRun
from ortdoctor.support.deadline import Deadline
from ortdoctor.system.children import Probe, run_probe

PATIENCE = 60
CHECKOUT = Path(ortdoctor.__file__).parents[1]
DOCTOR = """
import json, os, sys
sys.path.insert(0, sys.argv[1])
from ortdoctor.support.deadline import Deadline
from ortdoctor.system.children import Probe, run_probe
from ortdoctor.facts.snapshot.codec import encode
sources, timeout = {"test": sys.argv[2]}, float(sys.argv[3])
probe = Probe(sys.executable, "test", {}, os.environ, timeout, extra_sources=sources)
print(json.dumps(encode(run_probe(probe, Deadline()))))
"""


def source_of(body):
    header = "import os, sys, time\nfrom . import bootstrap, events\ndef main(request):\n"
    return header + textwrap.indent(textwrap.dedent(body), "    ")


def run_child(body, *, python=sys.executable, request=None, env=None, deadline=None, **fields):
    fields = {"timeout": PATIENCE, "extra_sources": {"test": source_of(body)}, **fields}
    probe = Probe(str(python), "test", request or {}, {**os.environ, **(env or {})}, **fields)
    return run_probe(probe, deadline or Deadline())


def start_doctor(body, wrapper=(), timeout=PATIENCE, package=CHECKOUT, **options):
    command = [*wrapper, sys.executable, "-I", "-c", DOCTOR, package, source_of(body), str(timeout)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, **options)


def run_in_doctor(body, wrapper=(), **options):
    with start_doctor(body, wrapper, **options) as doctor:
        return decode(ChildRun, json.loads(doctor.communicate(timeout=2 * PATIENCE)[0]))


def calling(library, function, holding_gil=False):
    kind = "PyDLL" if holding_gil else "CDLL"
    return f"import ctypes; events.stage('run'); ctypes.{kind}({str(library)!r}).{function}()"


def eventually(condition):
    deadline = Deadline(PATIENCE)
    while not condition():
        assert not deadline.passed
        time.sleep(0.02)


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] in "ZX"
    except OSError:
        return True
