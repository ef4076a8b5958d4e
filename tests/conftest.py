"""Options, policies and fixtures for every test. docs/testing.md describes them."""

import os

import pytest
from hypothesis import HealthCheck, settings

from fixtures.cache import build_once
from fixtures.cases import Case, all_recipes
from tests.support.running import diagnose_case, run_case

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

settings.register_profile(
    "repeatable",
    derandomize=True,
    database=None,
    max_examples=60,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("repeatable")


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the tests marked `full`")
    parser.addoption("--quick", action="store_true", help="leave out tests that need real wheels")
    parser.addoption("--whole-grid", action="store_true", help="resolve every advised set")


def pytest_collection_modifyitems(config, items):
    left_out = set() if config.getoption("full") else {"full"}
    if config.getoption("quick"):
        left_out = {"full", "wheels", "slow"}
    unwanted = {item for item in items if any(map(item.get_closest_marker, left_out))}
    config.hook.pytest_deselected(items=list(unwanted))
    items[:] = sorted((item for item in items if item not in unwanted), key=_recipe_name)


def _recipe_name(item):
    """With one recipe's tests together, no worker waits while another diagnoses it."""
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    recipe = parameters.get("recipe", "~")  # those with none come last
    return recipe if isinstance(recipe, str) else recipe.name


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if not item.get_closest_marker("hardware"):
        _forbid_skip_in_ci(report)
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    report = yield
    _forbid_skip_in_ci(report)
    return report


def _forbid_skip_in_ci(report):
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"only `hardware` tests may skip in CI: {report.longrepr}"


@pytest.fixture
def doctor(tmp_path):
    """Run the built wheel: `doctor("check", path, env={...})`, or `doctor(case, "-v")`."""

    def run(*arguments, stdin="", **case_fields):
        if arguments and isinstance(arguments[0], Case):
            return run_case(*arguments, folder=tmp_path, stdin=stdin)
        case = Case(arguments, subcommand="", **case_fields)
        return run_case(case, folder=tmp_path, stdin=stdin)

    return run


@pytest.fixture(scope="session")
def diagnosed(tmp_path_factory):
    """The outcome of a recipe with `--format json`, made once for all tests and workers."""
    shared = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        shared = shared.parent

    def outcome(name):
        case = all_recipes()[name].build()
        return build_once(shared / "diagnosed" / name, lambda f: diagnose_case(case, folder=f))

    return outcome
