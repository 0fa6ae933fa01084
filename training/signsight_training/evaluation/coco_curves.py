"""Precision over recall, from the COCO evaluator."""

from typing import Any

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster  # type: ignore[import-untyped]

from signsight_core.detection import Box, Floats
from signsight_training.evaluation.judging import SMALLEST_SCORED, Trial, scored_signs, shorter_side


def precision_curves(trial: Trial) -> dict[str, Floats]:
    """For each label with a box, (10, 101): IoU from 0.5 to 0.95, by recall from 0 to 1."""
    images = {picture.path: number for number, picture in enumerate(trial.pictures)}
    categories = {label: number for number, label in enumerate(trial.labels)}

    def as_coco(annotations: list[dict[str, Any]]) -> COCO:
        return COCO(
            {
                "images": [{"id": number} for number in images.values()],
                "categories": [{"id": number} for number in categories.values()],
                "annotations": [each | {"id": n} for n, each in enumerate(annotations, 1)],
            }
        )

    truth = [
        _annotation(images[picture.path], categories[str(sign.label)], sign.box)
        for picture in trial.pictures
        for sign in scored_signs(picture, trial.labels)
    ]
    said = [
        _annotation(images[verdict.picture.path], categories[d.label], d.box) | {"score": d.score}
        for d, verdict in trial.at_any_score()
    ]
    evaluator = COCOeval_faster(as_coco(truth), as_coco(said), "bbox")
    evaluator.params.areaRng, evaluator.params.maxDets = [[SMALLEST_SCORED, np.inf]], [100]
    evaluator.evaluate()
    evaluator.accumulate()
    curves = evaluator.eval["precision"][..., 0, 0]
    return {label: curves[..., n] for label, n in categories.items() if curves[0, 0, n] >= 0}


def _annotation(image: int, category: int, box: Box) -> dict[str, Any]:
    x1, y1, x2, y2 = map(float, box)
    return {
        "image_id": image,
        "category_id": category,
        "bbox": [x1, y1, x2 - x1, y2 - y1],
        "area": shorter_side(box),  # it only decides what is too small to count
        "iscrowd": 0,
    }
