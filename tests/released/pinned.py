"""The public interface of the release d574c34, as data.

interface.json and the files in stored/ were written once, by that release. Never make them again:
a later release may add to what they hold, but may not change it.
"""

import gzip
import json
import zipfile
from pathlib import Path

HERE = Path(__file__).parent
STORED = HERE / "stored"
INTERFACE = json.loads((HERE / "interface.json").read_text(encoding="utf-8"))


def unpacked(name, folder):
    """The path of a stored file, in the form in which the release wrote it."""
    if name.endswith(".zip"):
        return STORED / name
    path = folder / name
    path.write_bytes(gzip.decompress((STORED / f"{name}.gz").read_bytes()))
    return path


def stored_report(name):
    """The JSON report that the release wrote, alone or into a bundle."""
    if name.endswith(".zip"):
        with zipfile.ZipFile(STORED / name) as bundle:
            return json.loads(bundle.read("report.json"))
    return json.loads(gzip.decompress((STORED / f"{name}.gz").read_bytes()))
