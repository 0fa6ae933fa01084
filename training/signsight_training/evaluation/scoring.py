"""From verdicts to figures. `signsight eval --json` prints these classes."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from signsight_core.selection import MAIN_SIGNS
from signsight_training.catalogue import OTHER
from signsight_training.evaluation.coco_curves import precision_curves
from signsight_training.evaluation.judging import SMALLEST_SCORED, Trial, Verdict, shorter_side

FEWEST_BOXES = 5
NOTHING = "(nothing)"
_SIZES = (SMALLEST_SCORED, 32, 96, math.inf)
_SCORE_BANDS = 10

Confusion = dict[str, dict[str, int]]
"""How often each true label was reported as each label. Either may be NOTHING."""


@dataclass(frozen=True)
class Tally:
    """At the threshold. A share of nothing is None."""

    boxes: int
    found: int
    false: int
    precision: float | None
    recall: float | None
    f1: float | None

    @staticmethod
    def of(verdicts: Iterable[Verdict]) -> "Tally":
        kinds = Counter(verdict.kind for verdict in verdicts)
        found, false, boxes = kinds["right"], kinds["false"], kinds["right"] + kinds["missed"]
        shares = (found, found + false), (found, boxes), (2 * found, found + false + boxes)
        return Tally(boxes, found, false, *(a / b if b else None for a, b in shares))


@dataclass(frozen=True)
class SignScore(Tally):
    ap50: float | None
    ap50_95: float | None


@dataclass(frozen=True)
class Scores(Tally):
    scenes: int
    map50: float | None
    map50_95: float | None
    signs_in_map: int
    map50_main: float | None
    main_signs_in_map: int
    map50_further: float | None
    """The same mean over those that are among the 16 main signs, and over the rest."""
    min_score: float
    wrong_limits: int
    calibration_error: float | None
    by_sign: dict[str, SignScore]
    by_size: dict[str, Tally]
    confusion: Confusion


@dataclass(frozen=True)
class CropScores:
    crops: int
    right: int
    unscored: int
    """Crops whose labels the model lacks, or that were not asked for."""
    wrong_limits: int
    calibration_error: float | None
    by_sign: dict[str, Tally]
    """Here recall is the reader's accuracy on that sign."""
    confusion: Confusion


class Band(NamedTuple):
    """Detections of about the same score."""

    detections: int
    mean_score: float
    share_right: float


def score(trial: Trial) -> Scores | CropScores:
    reported = trial.at_threshold()
    wrong_limits = sum(verdict.is_wrong_limit for verdict in reported)
    total, error = Tally.of(reported), _calibration_error(trial)
    tallies = {
        label: Tally.of(verdict for verdict in reported if verdict.label == label)
        for label in trial.labels
    }
    if trial.are_crops:
        unscored = len(trial.pictures) - total.boxes
        return CropScores(
            crops=total.boxes,
            right=total.found,
            unscored=unscored,
            wrong_limits=wrong_limits,
            calibration_error=error,
            by_sign=tallies,
            confusion=_confusion(trial),
        )
    curves = precision_curves(trial)
    ap50 = {label: float(curve[0].mean()) for label, curve in curves.items()}
    ap50_95 = {label: float(curve.mean()) for label, curve in curves.items()}
    counted = [label for label, tally in tallies.items() if tally.boxes >= FEWEST_BOXES]
    main = [label for label in counted if label in MAIN_SIGNS]
    return Scores(
        **vars(total),
        scenes=len(trial.pictures),
        map50=_mean(ap50, counted),
        map50_95=_mean(ap50_95, counted),
        signs_in_map=len(counted),
        map50_main=_mean(ap50, main),
        main_signs_in_map=len(main),
        map50_further=_mean(ap50, [label for label in counted if label not in main]),
        min_score=trial.min_score,
        wrong_limits=wrong_limits,
        calibration_error=error,
        by_sign={
            label: SignScore(**vars(tally), ap50=ap50.get(label), ap50_95=ap50_95.get(label))
            for label, tally in tallies.items()
        },
        by_size={
            (f"{low}-{high} px" if high < math.inf else f"{low}+ px"): Tally.of(
                verdict for verdict in reported if low <= shorter_side(verdict.box) < high
            )
            for low, high in itertools.pairwise(_SIZES)
        },
        confusion=_confusion(trial),
    )


def reliability(trial: Trial) -> list[Band]:
    """Without the lowest tenth, whose crowd of specks would flatter any model."""
    bands = defaultdict(list)
    for detection, verdict in trial.at_any_score():
        bands[min(int(detection.score * _SCORE_BANDS), _SCORE_BANDS - 1)].append(verdict)
    return [
        Band(len(band), fmean(v.score for v in band), fmean(v.kind == "right" for v in band))
        for tenth, band in sorted(bands.items())
        if tenth
    ]


def figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def _mean(by_label: dict[str, float], labels: list[str]) -> float | None:
    return fmean(by_label[label] for label in labels) if labels else None


def _calibration_error(trial: Trial) -> float | None:
    bands = reliability(trial)
    gaps = [abs(band.mean_score - band.share_right) for band in bands]
    return fmean(gaps, [band.detections for band in bands]) if bands else None


def _confusion(trial: Trial) -> Confusion:
    reported = trial.at_threshold()
    misnamed = {(verdict.picture.path, verdict.sign) for verdict in reported if verdict.is_misnamed}
    cells: dict[str, Counter[str]] = defaultdict(Counter)
    for verdict in reported:
        truth = (verdict.sign and verdict.sign.label) or OTHER
        if verdict.kind == "missed":
            if (verdict.picture.path, verdict.sign) not in misnamed:
                cells[truth][NOTHING] += 1
        elif verdict.detection:
            has_sign = verdict.kind == "right" or verdict.is_misnamed  # a second box has none
            cells[truth if has_sign else NOTHING][verdict.detection.label] += 1
    return {truth: dict(cells[truth]) for truth in in_order(cells, trial.labels)}


def in_order(names: Iterable[str], labels: Iterable[str]) -> list[str]:
    """The scored labels among `names`, then the rest, and NOTHING last."""
    ranks = {label: rank for rank, label in enumerate(labels)}
    return sorted(set(names), key=lambda name: (name == NOTHING, ranks.get(name, len(ranks)), name))
