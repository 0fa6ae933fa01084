import json
import shutil
import subprocess
from pathlib import Path

import pytest

from signsight import Detection
from signsight_training.datasets.corpus import Picture, Sign
from signsight_training.evaluation.judging import Trial, judge
from signsight_training.evaluation.scoring import NOTHING, reliability, score
from tests import helpers
from tests.helpers import drawn, encoded, signsight

BOX, ELSEWHERE, SMALL = (0, 0, 20, 20), (50, 50, 70, 70), (0, 0, 15, 20)
STOP, FIFTY = "stop", "speed_limit_50"
HALF = 51 / 101  # COCO samples precision at 101 recalls, from 0 to 1


def trial(*scenes, covers=(STOP, FIFTY)):
    """Each scene is its signs as (box, label), and its detections as (label, score, box)."""
    pictures, verdicts = [], []
    for number, (signs, detections) in enumerate(scenes):
        signs = tuple(Sign(*sign) for sign in signs)
        pictures.append(Picture(Path(str(number)), signs, None, frozenset(covers)))
        verdicts += judge(pictures[-1], [Detection(*d) for d in detections], [STOP, FIFTY], 0.5)
    return Trial(pictures, [STOP, FIFTY], 0.5, verdicts)


@pytest.mark.parametrize(
    ("signs", "detections", "ap50", "found", "false"),
    [
        ([], [], None, 0, 0),
        ([(BOX, STOP)], [], 0, 0, 0),
        ([(BOX, STOP)], [(0.9, BOX)], 1, 1, 0),
        ([(BOX, STOP)], [(0.1, BOX)], 1, 0, 0),
        ([(BOX, STOP)], [(0.9, BOX), (0.8, BOX)], 1, 1, 1),
        ([(BOX, STOP)], [(0.9, ELSEWHERE), (0.8, BOX)], 0.5, 1, 1),
        ([(BOX, STOP), (ELSEWHERE, STOP)], [(0.9, BOX)], HALF, 1, 0),
        ([(BOX, "other")], [(0.9, BOX)], None, 0, 1),
        ([(BOX, STOP)], [(0.9, SMALL)], 1, 1, 0),
        ([(SMALL, FIFTY), (ELSEWHERE, STOP)], [(0.9, BOX), (0.8, ELSEWHERE)], 1, 1, 0),
        ([(BOX, None), (ELSEWHERE, STOP)], [(0.9, BOX), (0.8, ELSEWHERE)], 1, 1, 0),
        ([(ELSEWHERE, STOP)], [(0.9, SMALL), (0.8, ELSEWHERE)], 1, 1, 0),
    ],
)
def test_one_scene(signs, detections, ap50, found, false):
    stop = score(trial((signs, [(STOP, *rest) for rest in detections]))).by_sign[STOP]
    assert (stop.ap50, stop.found, stop.false) == (pytest.approx(ap50), found, false)


def test_a_loose_box_passes_only_the_lower_overlaps():
    loose = [((0, 0, 100, 100), STOP)], [(STOP, 0.9, (0, 0, 100, 72))]
    scores = score(trial(*[loose] * 5))
    assert (scores.map50, scores.map50_95) == pytest.approx((1, 0.5))
    assert [size.found for size in scores.by_size.values()] == [0, 0, 5]


def test_in_an_unfinished_scene_only_a_box_shows_a_detection_to_be_false():
    scene = [(BOX, FIFTY)], [(STOP, 0.9, BOX), (STOP, 0.9, ELSEWHERE)]
    assert (score(trial(scene)).false, score(trial(scene, covers=())).false) == (2, 1)


def test_the_mean_leaves_out_rare_signs_and_every_mistake_has_its_cell():
    right, missed = ([(BOX, STOP)], [(STOP, 0.95, BOX)]), ([(BOX, STOP)], [])
    wrong = [(BOX, "speed_limit_90"), (ELSEWHERE, FIFTY)], [(FIFTY, 0.95, BOX)]
    swapped = [(BOX, FIFTY)], [(STOP, 0.55, BOX), (STOP, 0.55, ELSEWHERE)]
    tried = trial(*[right] * 4, missed, wrong, swapped)
    scores = score(tried)
    assert (scores.map50, scores.signs_in_map) == (pytest.approx(81 / 101), 1)
    assert (scores.precision, scores.recall, scores.f1) == (4 / 7, 4 / 7, 4 / 7)
    assert scores.wrong_limits == 1
    assert scores.confusion == {
        STOP: {STOP: 4, NOTHING: 1},
        FIFTY: {NOTHING: 1, STOP: 1},
        "speed_limit_90": {FIFTY: 1},
        NOTHING: {STOP: 1},
    }
    assert reliability(tried) == [(2, 0.55, 0), (5, 0.95, 0.8)]
    assert scores.calibration_error == pytest.approx((2 * 0.55 + 5 * 0.15) / 7)


def test_own_names_are_scored_and_the_page_shows_the_mistakes_in_a_browser(tmp_path):
    data, hostile = tmp_path / "set", "<img src=x onerror=alert(1)>"
    data.mkdir()
    (data / "data.yaml").write_text("names: [halt, limite]")
    (tmp_path / "names.yaml").write_text("halt: stop\nlimite: speed_limit_80")
    for name, number, index in (("a", helpers.STOP, 0), (hostile, helpers.LIMIT_50, 1)):
        pixels, signs = drawn(number).pixels, drawn(number).signs
        x1, y1, x2, y2 = max(signs, key=lambda sign: sign.box[2] - sign.box[0]).box
        height, width = pixels.shape[:2]
        box = (x1 + x2) / 2 / width, (y1 + y2) / 2 / height, (x2 - x1) / width, (y2 - y1) / height
        (data / f"{name}.jpg").write_bytes(encoded(pixels))
        (data / f"{name}.txt").write_text(" ".join(map(str, [index, *box])))
    assert "--names" in signsight("eval", data, "--device=cpu", status=1).stderr.splitlines()[-1]

    (data / "data.yaml").write_text("names: [halt, limite, speed_limit_50]")
    (data / "empty.jpg").write_bytes(b"")
    options = ["--names", tmp_path / "names.yaml", "--html", tmp_path / "page.html", "--json"]
    signs = "--signs=stop,speed_limit_50,speed_limit_80"
    done = signsight("eval", data, "--device=cpu", signs, *options, status=1)
    assert "empty.jpg: the picture is empty" in done.stderr
    scores = json.loads(done.stdout)
    assert (scores["by_sign"][STOP]["found"], scores["wrong_limits"]) == (1, 1)

    browser = shutil.which("chromium") or pytest.skip("chromium is not installed")
    command = [browser, "--headless", "--no-sandbox", f"--user-data-dir={tmp_path / 'profile'}"]
    command += ["--dump-dom", (tmp_path / "page.html").as_uri()]
    page = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert page.count("<svg") == 3 and '<img src="data:image/jpeg' in page
    assert "Wrong limit</b>" in page and 'title="speed_limit_80 as speed_limit_50">1<' in page
    assert "&lt;img src=x" in page and '<img src="x"' not in page


@pytest.mark.parametrize(("name", "least"), [("gtsdb-check", 0.93), ("sicily-check", 0.80)])
def test_the_default_model_scores_what_it_claims(real_data, detector, name, least):
    scores = json.loads(signsight("eval", real_data(name), "--device=cpu", "--json").stdout)
    assert scores["map50"] >= least
    assert scores["map50"] == pytest.approx(detector.manifest.accuracy[name]["map50"], abs=0.015)


def test_the_reader_alone(real_data):
    printed = signsight("eval", real_data("gtsrb-check")).stdout
    *by_sign, overall = printed.splitlines()
    assert overall.startswith("Reader accuracy 0.9") and overall.endswith("of 2105 crops")
    rows = [
        line.split() for line in by_sign if len(line.split()) == 7 and line.split()[1].isdigit()
    ]
    assert (len(rows), sum(int(row[1]) for row in rows)) == (43, 2105)
