import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from signsight import Detection
from signsight.main import main
from signsight_training.datasets.corpus import Corpus, Picture, Sign
from signsight_training.evaluation.judging import Trial, judge
from signsight_training.evaluation.page import evaluation_page
from signsight_training.evaluation.running import run_trial
from signsight_training.evaluation.scoring import NOTHING, reliability, score
from tests import helpers
from tests.client.footage import browser_page
from tests.helpers import drawn, encoded, signsight
from tests.serving import needs

BOX, ELSEWHERE, SMALL = (0, 0, 20, 20), (50, 50, 70, 70), (0, 0, 15, 20)
STOP, FIFTY = "stop", "speed_limit_50"
COLOUR = "element => getComputedStyle(element).color"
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


@needs("chromium")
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

    with browser_page() as page:
        page.goto((tmp_path / "page.html").as_uri())
        assert page.locator("svg").count() == 3
        assert page.inner_text('[title="speed_limit_80 as speed_limit_50"]') == "1"
        assert hostile in page.inner_text(".wrong-limit")
        red = [page.eval_on_selector(b, COLOUR) for b in (".figures .bad", ".wrong-limit .bad")]
        assert red[0] == red[1] != page.eval_on_selector(".figures b", COLOUR)
        picture = page.locator(".wrong-limit img")
        small = picture.bounding_box()["width"]
        picture.click()
        assert picture.bounding_box()["width"] > 3 * small


def test_a_limit_that_the_data_never_uses_is_still_wrong_on_another_sign(detector, tmp_path):
    frame = drawn(helpers.LIMIT_50)
    (tmp_path / "a.jpg").write_bytes(encoded(frame.pixels))
    box = max((sign.box for sign in frame.signs), key=lambda box: box[2] - box[0])

    def scored(label):
        scene = Picture(tmp_path / "a.jpg", (Sign(box, label),), None, frozenset([STOP]))
        return score(run_trial(detector, Corpus([scene])))

    assert scored("speed_limit_40").confusion["speed_limit_40"] == {FIFTY: 1}
    assert [scored(label).wrong_limits for label in ("speed_limit_40", "other")] == [1, 0]


@pytest.mark.parametrize(("truth", "wrong"), [("Speed Limit 30", 1), ("50 km/h", 0), ("other", 1)])
def test_a_wrong_limit_is_told_by_its_value_in_any_spelling(truth, wrong):
    scene = Picture(Path(), (Sign(BOX, truth),), None, frozenset())
    (verdict,) = judge(scene, [Detection("Speed Limit 50", 0.9, BOX)], ["Speed Limit 50"], 0.5)
    assert verdict.is_wrong_limit == wrong


def test_further_signs_get_a_mean_of_their_own():
    signs = Sign(BOX, STOP), Sign(ELSEWHERE, "hydrant")
    scenes = [Picture(Path(str(n)), signs, None, frozenset()) for n in range(5)]
    labels, said = [STOP, "hydrant"], [Detection(STOP, 0.9, BOX)]
    verdicts = [verdict for scene in scenes for verdict in judge(scene, said, labels, 0.5)]
    scores = score(Trial(scenes, labels, 0.5, verdicts))
    assert (scores.map50, scores.map50_main, scores.map50_further) == (0.5, 1, 0)


def test_no_signs_misses_hide_anothers_and_a_low_score_is_explained(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    large, faint = ([((0, 0, 90, 90), STOP)], []), ([(BOX, FIFTY)], [(FIFTY, 0.4, BOX)])
    tried = trial(*[large] * 31, *[faint] * 32)
    for picture in tried.pictures:
        picture.path.write_bytes(encoded(drawn(0, 160, 96).pixels))
    page = evaluation_page(tried, score(tried), "model", tmp_path)
    assert re.findall(r"<h4>(\w+: \d+)", page) == ["speed_limit_50: 32", "stop: 31"]
    assert page.count("0.400, under the threshold of 0.5") == page.count("as <b>nothing") == 30


def test_the_page_replaces_no_file_of_the_users(tmp_path):
    (tmp_path / "notes.html").write_text("<p>mine</p>")
    refused = CliRunner().invoke(main, ["eval", str(tmp_path), f"--html={tmp_path}/notes.html"])
    assert refused.exit_code == 2 and "not an earlier output" in refused.stderr
    assert (tmp_path / "notes.html").read_text() == "<p>mine</p>"


@pytest.mark.parametrize(("name", "least"), [("gtsdb-check", 0.93), ("sicily-check", 0.80)])
def test_the_default_model_scores_what_it_claims(real_data, detector, name, least):
    scores = json.loads(signsight("eval", real_data(name), "--device=cpu", "--json").stdout)
    assert scores["map50_main"] >= least
    claimed = detector.manifest.accuracy[name]
    assert scores["map50_main"] == pytest.approx(claimed["map50"], abs=0.015)
    assert scores["wrong_limits"] <= claimed["wrong_limits"]


def test_the_reader_alone(real_data, detector):
    printed = signsight("eval", real_data("gtsrb-check")).stdout
    *by_sign, overall = printed.splitlines()
    right = int(re.fullmatch(r"Reader accuracy [\d.]+: (\d+) of 2105 crops", overall)[1])
    assert right == pytest.approx(detector.manifest.accuracy["gtsrb-check"]["right"], abs=5)
    rows = [
        line.split() for line in by_sign if len(line.split()) == 7 and line.split()[1].isdigit()
    ]
    assert (len(rows), sum(int(row[1]) for row in rows)) == (43, 2105)
    assert sum(int(row[2]) for row in rows) == right
