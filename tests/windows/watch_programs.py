"""Runs on Windows Python: watches each command in a file, and prints what was seen as JSON."""

import json
import os
import sys

from ortdoctor.collect.program.calls import watch
from ortdoctor.collect.program.describe import program_facts
from ortdoctor.collect.program.notes import Notes
from ortdoctor.engine.watch_program import run_program
from ortdoctor.facts.snapshot.codec import encode
from ortdoctor.support.deadline import Deadline

# Each stop is slow under Wine, so the watch is made to go quiet sooner.
watch.FIRST_CALLS = watch.CALLS_AFTER_CHANGE = 30

seen = {}
with open(sys.argv[1], encoding="utf-8") as file, open(os.devnull, "wb") as nowhere:
    streams = dict.fromkeys((1, 2), nowhere.fileno())
    for name, command in json.load(file).items():
        observed = run_program(command, os.environ, Deadline(300), True, [], streams)
        seen[name] = encode(program_facts(command[0], observed, Notes()))
json.dump(seen, sys.stdout)
