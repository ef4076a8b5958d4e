"""The model and Wine's loader on seeded random layouts of tiny DLLs.

Where Wine differs from Windows the layouts stay clear, and test_loader_model.py has the case.
"""

import ntpath
import random
from dataclasses import dataclass
from pathlib import Path

import pytest

from fixtures.cache import cached
from fixtures.mingw import mingw
from fixtures.wine import own_prefix, put, wine
from ortdoctor.system.loader.links import failed
from ortdoctor.system.windows.loader.files import files_for
from ortdoctor.system.windows.loader.model import WindowsProcess
from ortdoctor.system.windows.loader.search import Load, SearchSettings

pytestmark = pytest.mark.full

LOADER_SOURCE = Path(__file__).parents[2] / "fixtures" / "sources" / "windows_load.c"
LAYOUTS = 120
# The digits are overwritten, so that all layouts can share one System32.
NEEDS = {"c000": "", "b000": "c000", "a000": "b000 c000"}
FOLDERS = ("app", "own", "work", "path1", "path2", "added1", "added2", "set")
FLAGS = (0, 0, 0x8, 0x8, 0x1100, 0x1100, 0x1000, 0x100, 0x200, 0x400, 0x800, 0x900, 0xD00)


@cached
def tiny_files(folder, loader_source):
    for bits in (64, 32):
        for name, needs in NEEDS.items():
            source = "".join(f"int {other}(void);" for other in needs.split())
            source += (
                f"int {name}(void) {{ return {''.join(f'{n}() + ' for n in needs.split())} 1; }}"
            )
            links = [folder / str(bits) / f"{other}.dll" for other in needs.split()]
            mingw(
                folder / str(bits) / f"{name}.dll",
                source,
                "-nostdlib",
                "-Wl,-e0",
                *links,
                bits=bits,
            )
    mingw(folder / "load.exe", loader_source)


@dataclass
class Layout:
    home: str
    modules: list
    request: str
    flags: int
    settings: SearchSettings
    first: str | None

    @property
    def path(self):
        return rf"{self.home}\PATH1;{self.home}\absent;{self.home}\path2" + "\\"

    def script(self):
        added = ",".join(self.settings.added_folders) or "-"
        arguments = [self.request, self.flags, int(self.settings.default_flags)]
        arguments += [self.settings.dll_directory or "-", f'"{added}"', self.first or "-"]
        command = " ".join(map(str, [rf"{self.home}\app\load.exe", *arguments, *self.modules]))
        return [rf"cd {self.home}\work", f"set PATH={self.path}", command]


def lay_out(drive, number, built):
    chance, home = random.Random(number), rf"C:\layout{number}"
    folders = {name: drive / f"layout{number}" / name for name in FOLDERS}
    for folder in folders.values():
        folder.mkdir(parents=True)
    folders |= {"system": drive / "windows" / "system32", "windows": drive / "windows"}
    put(built / "load.exe", folders["app"] / "load.exe")
    names = {stem: f"{stem[0]}{number:03}.dll" for stem in NEEDS}
    first = None
    for stem, name in names.items():
        for place, folder in folders.items():
            wanted = stem == "a000" and place == "own"
            if not wanted and chance.random() > 0.4:
                continue
            kind = chance.choices(("64", "32", "text"), (16, 3, 1))[0] if not wanted else "64"
            data = b"no DLL" if kind == "text" else (built / kind / f"{stem}.dll").read_bytes()
            for old, new in names.items():
                data = data.replace(f"{old}.dll".encode(), new.encode())
            (folder / chance.choice((name, name.upper()))).write_bytes(data)
            if stem == "c000" and place in FOLDERS and chance.random() < 0.08:
                first = rf"{home}\{place}\{name}"
    flags = chance.choice(FLAGS)
    by_path = flags & 0x108 or chance.random() < 0.3
    settings = SearchSettings(
        added_folders=tuple(
            rf"{home}\added{n}" for n in chance.sample((1, 2), chance.randrange(3))
        ),
        dll_directory=rf"{home}\set" if chance.random() < 0.3 else None,
        default_flags=Load(chance.choice((0, 0, 0, 0x1000, 0x800))),
    )
    request = rf"{home}\own\{names['a000']}" if by_path else names["a000"][: chance.choice((4, 8))]
    return Layout(home, list(names.values()), request, flags, settings, first)


def predict(files, layout):
    program = rf"{layout.home}\app\load.exe"
    process = WindowsProcess(files, program, {"Path": layout.path}, rf"{layout.home}\work")
    process.settings = layout.settings
    closures = [process.load(layout.first, program)] if layout.first else []
    closures.append(process.load(layout.request, program, Load(layout.flags)))
    good = [c for c in closures if not any(failed(link, c) for link in c.links)]
    loaded = {ntpath.normcase(link.chosen.path) for closure in good for link in closure.links}
    return loaded if closures[-1] in good else None


def test_the_model_picks_the_files_that_wine_loads(tmp_path):
    prefix = own_prefix(tmp_path)
    drive, built = prefix / "drive_c", tiny_files(LOADER_SOURCE.read_text())
    layouts = [lay_out(drive, number, built) for number in range(LAYOUTS)]
    lines = ["@echo off", "C:", *(line for layout in layouts for line in layout.script())]
    (drive / "all.bat").write_text("\r\n".join(lines) + "\r\n")

    answers = [
        line.split("|") for line in wine("cmd", "/c", r"C:\all.bat", prefix=prefix).splitlines()
    ]

    files = files_for(str(drive))
    # After a failure Wine leaves some of the dependencies mapped, so only the failure counts.
    seen = [set(map(str.lower, paths)) if word == "loaded" else None for word, *paths in answers]
    differences = [
        (layout, real, predict(files, layout))
        for layout, real in zip(layouts, seen, strict=True)
        if predict(files, layout) != real
    ]
    assert differences == []
    assert 0.25 < sum(map(bool, seen)) / LAYOUTS < 0.9
