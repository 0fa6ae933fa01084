import zipfile
from functools import partial

import pytest
from hypothesis import settings

from signsight import Client, Detector
from signsight_bench.server_process import SERVE, server_process
from signsight_models import telemetry
from tests.helpers import SHARED_DATA
from tests.serving import metrics_port, scrape

telemetry.opt_out()
settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")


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
