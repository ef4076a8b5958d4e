"""Runs on Windows Python: what only the doctor's own process there can show."""

import json
import os
import signal
import sys
import threading

from ortdoctor.cli.terminal import show, style_for
from ortdoctor.collect.python.interpreters import on_path
from ortdoctor.support.pool import Pool
from ortdoctor.system.binaries.windows_alias import alias_target
from ortdoctor.system.files import Files

seen = {}

interrupted = threading.Event()
with Pool() as pool:
    work = pool.submit(interrupted.wait, 60)
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()  # on a thread, as Windows
    try:
        work.result()
    except KeyboardInterrupt:
        interrupted.set()
seen["Ctrl+C ended the wait"] = work.result()

reader, writer = os.pipe()
os.close(reader)
with open(writer, "w") as closed_pipe:
    show("report", closed_pipe)

with open(os.devnull, "w") as null:
    seen["colour"] = style_for(null).colour

try:
    alias_target(sys.executable)
except OSError as error:
    seen["no alias"] = error.strerror

files, folder = Files(), os.path.dirname(sys.executable)
seen["listed"] = [files.listdir(r'C:\"quoted"'), files.listdir(sys.executable), files.unreadable]
seen["on PATH"] = on_path(files, ["python.exe"], {"PATH": folder}) == sys.executable
json.dump(seen, sys.stdout)
