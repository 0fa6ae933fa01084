import os
import zipfile
from functools import partial

import pytest
from hypothesis import settings

from signsight import Client, Detector
from signsight_bench.server_process import SERVE, server_process
from signsight_models import libraries
from tests.helpers import SHARED_DATA
from tests.serving import metrics_port, scrape

libraries.configure()
settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")

# A worker takes the next file when it is free, so the two finish together if long files go first.
SLOWEST_FILES = (
    *("test_train.py", "test_installation.py", "test_ultralytics.py", "test_gpu_check.py"),
    *("test_bench.py", "test_full_recipe.py", "test_gpu_path.py", "test_drives.py"),
)


def pytest_collection_modifyitems(items):
    ranks = {name: rank for rank, name in enumerate(SLOWEST_FILES)}
    items.sort(key=lambda item: ranks.get(item.path.name, len(ranks)))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if not (item.get_closest_marker("gpu") or hasattr(report, "wasxfail")):
        fail_a_skip_in_ci(report)
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    report = yield
    fail_a_skip_in_ci(report)
    return report


def fail_a_skip_in_ci(report):
    """A missing dataset or program would otherwise switch tests off unnoticed."""
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"CI allows no skip. {report.longrepr[2]}"


@pytest.fixture(scope="session")
def detector():
    return Detector(device="cpu")


@pytest.fixture(scope="session")
def server():
    with server_process([*SERVE, "--device=cpu"]) as running:
        yield running


@pytest.fixture
def client(server):
    with Client(server.address) as connected:
        yield connected


@pytest.fixture
def metric(server):
    return partial(scrape, metrics_port(server))


@pytest.fixture(scope="session")
def real_data(tmp_path_factory):
    unpacked = tmp_path_factory.mktemp("data")

    def folder(name):
        archive = SHARED_DATA / f"{name}.zip"
        if not archive.exists():
            pytest.skip(f"{archive} is absent: set SIGNSIGHT_TEST_DATA to the folder of datasets")
        if not (unpacked / name).exists():
            with zipfile.ZipFile(archive) as opened:
                opened.extractall(unpacked)
        return unpacked / name

    return folder
