"""Runs before the probe imports anything, so it uses only modules that are built into Python.

It hides the files that a trial leaves out, and keeps the user's modules and settings out of the
probe's own imports.
"""

import sys

_external = sys.modules["_frozen_importlib_external"]
_users_folders: "list[str]" = []
_at_start: "set[str]" = set()
_RTLD_NOW = 2
_users_flags = _RTLD_NOW


def begin(hidden: "list[str]") -> None:
    """With files to hide, Python was started with -S, and what that put off is done here."""
    global _users_flags
    if hidden:
        _hide({_normal(path) for path in hidden})
    _at_start.update(sys.modules)
    if sys.platform != "win32":  # A start-up file may have set flags under which ctypes fails.
        _users_flags = sys.getdlopenflags()
        sys.setdlopenflags(_RTLD_NOW)
    # The standard library starts at its zip file, which is listed whether or not it exists.
    for index, entry in enumerate(sys.path):
        name = entry.replace("\\", "/").rpartition("/")[2]
        if name.startswith("python3") and name.endswith(".zip"):
            _users_folders[:] = sys.path[:index]
            del sys.path[:index]
            return


def restore_users_settings() -> None:
    """Puts back dlopen's flags, and the folders that come before the standard library."""
    if sys.platform != "win32":
        sys.setdlopenflags(_users_flags)
    sys.path[:0] = _users_folders


def forget_own_imports() -> None:
    """If a user's file is named like a module that the probe has, later imports must meet it."""
    own = {name.partition(".")[0] for name in sys.modules} - _at_start
    own -= {*sys.builtin_module_names, __name__.partition(".")[0]}
    folders = [entry for entry in sys.path if not entry or entry in _users_folders]
    specs = (_external.PathFinder.find_spec(name, folders) for name in own)
    if not any(spec and spec.loader and spec.origin for spec in specs):
        return
    for name, module in list(sys.modules.items()):
        source = getattr(module, "__file__", None) or ""
        if name.partition(".")[0] in own and source.endswith((".py", ".pyc")):
            del sys.modules[name]


def put_users_modules_away() -> None:
    """Lets the probe import from the standard library again, once it is done with the target."""
    users = set(map(_normal, ("", *_users_folders)))
    for name, module in list(sys.modules.items()):
        folder = _normal(getattr(module, "__file__", None) or "/").rpartition("/")[0]
        if name not in _at_start and folder in users:
            del sys.modules[name]
    sys.path[:] = [entry for entry in sys.path if entry and entry not in _users_folders]


def _normal(path: str) -> str:
    import os

    return os.path.normcase(os.path.abspath(path)).replace("\\", "/")


def _hide(hidden: "set[str]") -> None:
    import os
    import site

    find_spec = _external.FileFinder.find_spec
    get_data = _external.SourceFileLoader.get_data
    add_package = site.addpackage

    def find_unless_hidden(finder: object, name: str, target: object = None) -> object:
        spec = find_spec(finder, name, target)
        if spec is None or spec.origin is None:
            return spec
        paths = (spec.origin, *(spec.submodule_search_locations or ()))
        if hidden.isdisjoint(map(_normal, paths)):
            return spec
        return _next_in_folder(finder, name, hidden)

    def read_unless_hidden(loader: object, path: str) -> object:
        if _normal(path) in hidden:  # Python then compiles the source afresh.
            raise FileNotFoundError(path)
        return get_data(loader, path)

    def add_unless_hidden(folder: str, name: str, known: "set[str] | None") -> object:
        if _normal(os.path.join(folder, name)) in hidden:
            return known
        return add_package(folder, name, known)

    _external.FileFinder.find_spec = find_unless_hidden
    _external.SourceFileLoader.get_data = read_unless_hidden
    vars(site)["addpackage"] = add_unless_hidden
    # A ._pth file overrides -S, so `site` has either run already or must not run at all.
    if not (sys.platform == "win32" and sys.flags.isolated):
        site.main()


def _next_in_folder(finder: object, name: str, hidden: "set[str]") -> object:
    """A hidden file may have stood before a module of the same name in the same folder."""
    import os

    stem = os.path.join(vars(finder)["path"], name.rpartition(".")[2])
    for suffix, loader in vars(finder)["_loaders"]:
        path = stem + suffix
        if os.path.isfile(path) and _normal(path) not in hidden:
            return _external.spec_from_file_location(name, path, loader=loader(name, path))
    return None
