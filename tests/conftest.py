import os
import re
import urllib.request
import zipfile
from pathlib import Path

import pytest
from hypothesis import settings
from prometheus_client.parser import text_string_to_metric_families

from signsight import Client, Detector
from signsight_bench.server_process import SERVE, server_process
from signsight_models import telemetry
from tests.helpers import ROOT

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
    url = re.search(r"Metrics at (\S+)", "".join(server.log))[1]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def read(name, **labels):
        families = text_string_to_metric_families(direct.open(url).read().decode())
        (value,) = (
            sample.value
            for family in families
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )
        return value

    return read


@pytest.fixture(scope="session")
def real_data(tmp_path_factory):
    archives = Path(os.environ.get("SIGNSIGHT_TEST_DATA", ROOT.parent / "shared" / "data"))
    unpacked = tmp_path_factory.mktemp("data")

    def folder(name):
        archive = archives / f"{name}.zip"
        if not archive.exists():
            pytest.skip(f"{archive} is absent: set SIGNSIGHT_TEST_DATA to the folder of datasets")
        if not (unpacked / name).exists():
            with zipfile.ZipFile(archive) as opened:
                opened.extractall(unpacked)
        return unpacked / name

    return folder
