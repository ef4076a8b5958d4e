"""Runs on Windows Python: each probe body on stdin, in a child of the Python that is named."""

import dataclasses
import json
import os
import sys
import textwrap

from ortdoctor.support.deadline import Deadline
from ortdoctor.system.children import Probe, run_probe

results = {}
for name, (body, timeout, trace) in json.load(sys.stdin).items():
    source = "def main(request):\n" + textwrap.indent(body, "    ")
    probe = Probe(
        sys.argv[1],
        "body",
        {},
        dict(os.environ),
        timeout,
        trace=trace,
        extra_sources={"body": source},
    )
    results[name] = dataclasses.asdict(run_probe(probe, Deadline()))
json.dump(results, sys.stdout)
