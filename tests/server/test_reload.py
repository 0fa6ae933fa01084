"""A reload to other labels, as the streams that are open see it."""

import shutil
from itertools import repeat

import pytest

from signsight import Client, Detector
from signsight_core.errors import SettingError
from signsight_models.manifest import DEFAULT_MODEL, MANIFEST_NAME
from signsight_server.server import private_server
from signsight_server.service import DetectionService
from tests.serving import JPEG


@pytest.fixture(scope="module")
def renamed(tmp_path_factory):
    """The built-in model, but that it calls a stop sign "halt"."""
    folder = shutil.copytree(DEFAULT_MODEL, tmp_path_factory.mktemp("model") / "renamed")
    manifest = folder / MANIFEST_NAME
    manifest.write_text(manifest.read_text().replace('"stop"', '"halt"'))
    return Detector(folder, device="cpu")


@pytest.fixture
def served(detector, monkeypatch):
    """A client, and a function that has its server take another detector."""
    services, make = [], DetectionService.__init__
    monkeypatch.setattr(
        DetectionService, "__init__", lambda self, *args: services.append(self) or make(self, *args)
    )
    with private_server(detector) as address, Client(address, in_flight=1) as client:
        yield client, services[0].use


@pytest.mark.parametrize("signs", [(), "all"])
def test_an_open_stream_gets_the_new_labels_and_is_told_of_the_model(served, renamed, signs):
    client, reload = served
    results = client.stream(repeat(JPEG, 6), signs=signs)
    first = next(results)
    assert first.model == client.describe()
    reload(renamed)
    results = [first, *results]
    assert [results[0].detections[0].label, results[-1].detections[0].label] == ["stop", "halt"]
    assert all(result.detections[0].label in result.model.labels for result in results)
    assert results[-1].model == client.describe() != first.model


def test_a_stream_that_named_a_label_is_told_when_it_is_gone(served, renamed):
    client, reload = served
    results = client.stream(repeat(JPEG, 6), signs="stop,yield")
    assert next(results).detections
    reload(renamed)
    with pytest.raises(SettingError, match=r"changed its model.*no sign named 'stop'"):
        for result in results:
            assert result.detections


def test_a_share_of_the_threshold_lets_weaker_readings_through(served):
    client, _ = served
    (whole,), (half,) = (client.stream([JPEG], min_score=1, score_share=s) for s in (1, 0.5))
    assert not whole.detections and half.detections[0].label == "stop"
    with pytest.raises(SettingError, match="score_share"):
        list(client.stream([JPEG], score_share=2))
