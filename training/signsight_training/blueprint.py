"""Describes the model that a run will make: its labels, sizes and thresholds."""

from collections.abc import Sequence
from dataclasses import replace

from signsight_core.selection import MAIN_SIGNS, widened
from signsight_models.manifest import CASCADE, Calibration, Manifest, ReaderSpec
from signsight_training.catalogue import LABELS

_READER = ReaderSpec(side=48, margin=0.1, candidate_score=0.1, calibration=Calibration(1, 0, 0))


def fresh_manifest(architecture: str) -> Manifest:
    is_cascade = architecture == CASCADE
    return Manifest(
        name="",
        architecture=architecture,
        labels=LABELS if is_cascade else MAIN_SIGNS,
        default_signs=MAIN_SIGNS,
        long_side=640,
        min_score=0.8 if is_cascade else 0.4,
        smallest_box=14,
        reader=_READER if is_cascade else None,
    )


def with_catalogue(start: Manifest) -> Manifest:
    """A cascade that is trained in full learns every sign, however few its start knew."""
    labels = tuple(dict.fromkeys([*start.labels, *LABELS]))
    return replace(start, labels=labels, default_signs=widened(start.default_signs, labels))


def with_labels(start: Manifest, taught: Sequence[str], *, own: bool) -> Manifest:
    """Every label that is `taught` is reported: beside the start's own, or with `own`, alone.

    A cascade still knows the old signs then, which keeps them from being taken for the user's.
    """
    if own and start.reader is None:
        return replace(start, labels=tuple(taught), default_signs=tuple(taught))
    labels = (*start.labels, *(label for label in taught if label not in start.labels))
    reported = tuple(taught) if own else widened([*start.default_signs, *taught], labels)
    return replace(start, labels=labels, default_signs=reported)
