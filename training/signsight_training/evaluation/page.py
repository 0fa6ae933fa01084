"""`signsight eval --html`."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from signsight_core.media.pictures import encode_jpeg, read_picture
from signsight_core.pages import render_page
from signsight_training.evaluation import plots
from signsight_training.evaluation.coco_curves import precision_curves
from signsight_training.evaluation.judging import Trial, Verdict, shorter_side
from signsight_training.evaluation.scoring import (
    FEWEST_BOXES,
    CropScores,
    Scores,
    figure,
    in_order,
    reliability,
)

_PICTURES_A_GALLERY = 180
_FEWEST_A_SIGN, _MOST_A_SIGN = 3, 30
_SIDE = 384
_LABELLED, _DETECTED = "#22c55e", "#ef4444"


class Mistake(NamedTuple):
    verdict: Verdict
    jpeg: bytes


class SignMistakes(NamedTuple):
    label: str | None
    total: int
    shown: list[Mistake]


def evaluation_page(trial: Trial, scores: Scores | CropScores, model: str, data: Path) -> str:
    reported = trial.at_threshold()
    false = [verdict for verdict in reported if verdict.kind == "false"]
    false.sort(key=lambda verdict: -verdict.score)
    misnamed = {(verdict.picture.path, verdict.sign) for verdict in false}
    missed = [
        v for v in reported if v.kind == "missed" and (v.picture.path, v.sign) not in misnamed
    ]
    missed.sort(key=lambda verdict: -shorter_side(verdict.box))
    curves = {} if trial.are_crops else precision_curves(trial)
    said = (label for row in scores.confusion.values() for label in row)
    return render_page(
        "signsight_training",
        "evaluation.html",
        model=model,
        data=data.resolve().name,
        scores=scores,
        min_score=trial.min_score,
        are_crops=trial.are_crops,
        fewest_boxes=FEWEST_BOXES,
        figure=figure,
        curves={
            label: plots.precision_over_recall(label, curve, scores.by_sign[label])
            for label, curve in curves.items()
        },
        reliability=plots.reliability_plot(reliability(trial)),
        columns=in_order([*said, *scores.confusion], trial.labels),
        galleries={
            "Wrong limits": _by_sign([v for v in false if v.is_wrong_limit]),
            "Other false detections": _by_sign([v for v in false if not v.is_wrong_limit]),
            "Missed signs": _by_sign(missed),
        },
    )


def _by_sign(verdicts: list[Verdict]) -> list[SignMistakes]:
    """The sign with the most comes first. Each has its own share, so none hides another."""
    groups = defaultdict(list)
    for verdict in verdicts:
        groups[verdict.label].append(verdict)
    share = min(_MOST_A_SIGN, max(_FEWEST_A_SIGN, _PICTURES_A_GALLERY // max(1, len(groups))))
    return [
        SignMistakes(label, len(group), [Mistake(v, _picture(v)) for v in group[:share]])
        for label, group in sorted(groups.items(), key=lambda item: -len(item[1]))
    ]


def _picture(verdict: Verdict) -> bytes:
    """The box with as much again around it."""
    x1, y1, x2, y2 = verdict.box
    side = max(2, round(2 * max(x2 - x1, y2 - y1)))
    left, top = round((x1 + x2 - side) / 2), round((y1 + y2 - side) / 2)
    whole = Image.fromarray(read_picture(verdict.picture.path))
    shown = whole.transform(
        (_SIDE, _SIDE),
        Image.Transform.EXTENT,
        (left, top, left + side, top + side),
        Image.Resampling.BICUBIC,
    )
    for boxed, colour in ((verdict.detection, _DETECTED), (verdict.sign, _LABELLED)):
        if boxed:
            corners = np.subtract(boxed.box, (left, top, left, top)) * _SIDE / side
            ImageDraw.Draw(shown).rectangle(corners.tolist(), outline=colour, width=3)
    return encode_jpeg(np.asarray(shown), quality=80)
