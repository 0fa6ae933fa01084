"""The recipe that makes the default model, and the calibration that ends it, at a tiny size."""

import shutil
from dataclasses import replace

import pytest

from signsight import Detector
from signsight_core.errors import ModelError
from signsight_models.manifest import DEFAULT_MODEL, Calibration, Manifest
from signsight_training import calibration
from signsight_training import train as training
from signsight_training.datasets.corpus import Picture, Sign
from signsight_training.networks.weights import read_weights
from tests.helpers import LIMIT_50, STOP, drawn, encoded

FRAMES = [drawn(number, 640, 360) for number in (LIMIT_50, STOP)]


def test_the_full_recipe_starts_from_nothing_and_will_not_export_a_blind_model(tmp_path):
    data, out = tmp_path / "data", tmp_path / "model"
    data.mkdir()
    (data / "a.jpg").write_bytes(encoded(FRAMES[1].pixels))
    x1, y1, x2, y2 = map(round, FRAMES[1].signs[0].box)
    (data / "gt.txt").write_text(f"a.jpg;{x1};{y1};{x2};{y2};14")
    full = training.choose_recipe("full", "cascade", None)
    tiny = replace(full, rounds=2, finder_steps=2, reader_steps=2, finder_batch=4, reader_batch=8)
    # The default model is confident of many boxes, so a run that began from it would be exported.
    with pytest.raises(ModelError, match="confident of no box"):
        training.train([data], out, tiny)
    for name in ("finder", "reader"):
        first, second = (read_weights(out / f"checkpoints/round-{n}", name) for n in (1, 2))
        filters = [key for key, tensor in first.items() if tensor.ndim == 4]
        assert sum(not first[key].equal(second[key]) for key in filters) > len(filters) / 2
        assert all(tensor.isfinite().all() for tensor in second.values())


@pytest.mark.parametrize("are_right", [True, False])
def test_calibration_moves_scores_towards_the_share_that_is_right(tmp_path, monkeypatch, are_right):
    folder = shutil.copytree(DEFAULT_MODEL, tmp_path / "model")
    manifest = Manifest.load(folder)
    undecided = replace(manifest.reader, calibration=Calibration(0, 0, 0))
    replace(manifest, reader=undecided).save(folder)
    scenes = []
    for number, frame in enumerate(FRAMES):
        (path := tmp_path / f"{number}.jpg").write_bytes(encoded(frame.pixels))
        signs = tuple(Sign(sign.box, sign.label if are_right else "ice") for sign in frame.signs)
        scenes.append(Picture(path, signs, None, frozenset(manifest.labels)))

    calibration.calibrate(folder, scenes)
    assert Manifest.load(folder).reader == undecided  # so few signs cannot tell
    monkeypatch.setattr(calibration, "_FEWEST_SIGNS", 1)
    calibration.calibrate(folder, scenes)
    (stop,) = Detector(folder, device="cpu").detect(FRAMES[1].pixels, min_score=0, signs="stop")
    assert stop.score > 0.8 if are_right else stop.score < 0.2
