import json

import pytest

from signsight import Detection
from signsight_training.datasets.corpus import Sign
from signsight_training.scoring import score
from tests.helpers import signsight

BOX, ELSEWHERE, SMALL = (0, 0, 20, 20), (50, 50, 70, 70), (0, 0, 15, 20)
STOP, FIFTY = "stop", "speed_limit_50"


@pytest.mark.parametrize(
    ("signs", "detections", "precision", "found", "false"),
    [
        ([], [], None, 0, 0),
        ([(BOX, STOP)], [], 0, 0, 0),
        ([(BOX, STOP)], [(0.9, BOX)], 1, 1, 0),
        ([(BOX, STOP)], [(0.1, BOX)], 1, 0, 0),
        ([(BOX, STOP)], [(0.9, BOX), (0.8, BOX)], 1, 1, 1),
        ([(BOX, STOP)], [(0.9, ELSEWHERE), (0.8, BOX)], 0.5, 1, 1),
        ([(BOX, STOP)], [(0.9, BOX), (0.9, ELSEWHERE)], 0.5, 1, 1),
        ([(BOX, STOP), (ELSEWHERE, STOP)], [(0.9, BOX)], 0.5, 1, 0),
        ([(BOX, "other")], [(0.9, BOX)], None, 0, 1),
        ([(SMALL, STOP)], [(0.9, BOX)], None, 0, 0),
        ([], [(0.9, SMALL)], None, 0, 0),
    ],
)
def test_one_scene(signs, detections, precision, found, false):
    scene = [Sign(*sign) for sign in signs], [Detection(STOP, *rest) for rest in detections]
    stop = score([scene], [STOP], 0.5).by_sign[STOP]
    assert (stop.average_precision, stop.found, stop.false) == (precision, found, false)


def test_the_mean_leaves_out_rare_signs_and_wrong_limits_are_counted():
    right = [Sign(BOX, STOP)], [Detection(STOP, 0.9, BOX)]
    missed = [Sign(BOX, STOP)], []
    wrong = [Sign(BOX, "speed_limit_90"), Sign(ELSEWHERE, FIFTY)], [Detection(FIFTY, 0.9, BOX)]
    scores = score([right] * 4 + [missed, wrong], [STOP, FIFTY], 0.5)
    assert (scores.map50, scores.signs_in_map, scores.wrong_limits) == (0.8, 1, 1)
    assert (scores.precision, scores.recall) == (4 / 5, 4 / 6)


@pytest.mark.parametrize(("name", "least"), [("gtsdb-check", 0.93), ("sicily-check", 0.80)])
def test_the_default_model_scores_what_it_claims(real_data, detector, name, least):
    scores = json.loads(signsight("eval", real_data(name), "--device=cpu", "--json").stdout)
    assert scores["map50"] >= least
    assert scores["map50"] == pytest.approx(detector.manifest.accuracy[name]["map50"], abs=0.015)


def test_the_reader_alone(real_data):
    printed = signsight("eval", real_data("gtsrb-check")).stdout
    assert printed.startswith("Reader accuracy 0.9") and printed.endswith("of 2105 crops\n")
