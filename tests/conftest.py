import importlib.util
import os

import apsw
import pytest
from hypothesis import settings

from tests.support.sandbox import DOWNLOAD_VARIABLES, SYSTEM_VARIABLES, WINDOWS, Sandbox, home_variables
from tests.support.world import World

collect_ignore = ["clients"] if WINDOWS else []  # they import a POSIX terminal

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--fail-on-skip", action="store_true", help="count a skipped test as a failed one")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--fail-on-skip"):
        report.outcome, report.longrepr = "failed", f"skipped: {report.longrepr}"
    return report


def pytest_report_header():
    return f"sqlite: {apsw.sqlite_lib_version()}"


def pytest_runtest_setup(item):
    if item.get_closest_marker("semantic") and not importlib.util.find_spec("onnxruntime"):
        pytest.skip("needs the semantic extra")
    if item.get_closest_marker("posix") and WINDOWS:
        pytest.skip("needs POSIX")


@pytest.fixture(autouse=True)
def _no_real_home(tmp_path_factory, monkeypatch):
    """Code under test that reads this process's environment finds a scratch one."""
    for name in set(os.environ) - {"PATH", "PYTEST_CURRENT_TEST", *SYSTEM_VARIABLES, *DOWNLOAD_VARIABLES}:
        monkeypatch.delenv(name)
    scratch = tmp_path_factory.getbasetemp()
    for name, path in {**home_variables(scratch / "unused-home"), "TEMP": str(scratch)}.items():
        monkeypatch.setenv(name, path)


@pytest.fixture
def sandbox(tmp_path):
    return Sandbox(tmp_path)


@pytest.fixture
def world(sandbox):
    world = World(sandbox)
    yield world
    world.close()
