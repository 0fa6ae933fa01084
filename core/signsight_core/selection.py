"""Which detections a caller wants reported."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from signsight_core.detection import Detection
from signsight_core.errors import SettingError
from signsight_core.labels import always_reported

ALL_SIGNS = "all"

MAIN_SIGNS = (
    *(f"speed_limit_{limit}" for limit in (30, 50, 60, 70, 80, 100, 120)),
    *("no_passing", "no_entry", "stop", "yield", "priority_road", "keep_right"),
    *("pedestrians", "children", "road_work"),
)
"""The 16 signs that SignSight is measured on first."""


class Model(Protocol):
    """A manifest, or a server's description of one."""

    @property
    def labels(self) -> tuple[str, ...]: ...
    @property
    def default_signs(self) -> tuple[str, ...]: ...
    @property
    def min_score(self) -> float: ...


@dataclass(frozen=True, slots=True)
class Selection:
    min_score: float
    signs: frozenset[str]
    crops: bool
    visibility: bool = False
    """Whether to measure what each frame shows of its camera's health."""

    @classmethod
    def of(
        cls,
        model: Model,
        min_score: float | None = None,
        signs: str | Iterable[str] = (),
        crops: bool = False,
    ) -> "Selection":
        """Check a caller's wishes, and fill in the model's defaults."""
        if min_score is not None and not 0 <= min_score <= 1:
            raise SettingError(f"min_score must be from 0 to 1, not {min_score:g}")
        wanted = set(sign_names(signs) or model.default_signs)
        if unknown := sorted(wanted - {ALL_SIGNS, *model.labels}):
            raise SettingError(
                f"the model has no sign named {unknown[0][:80]!r}; "
                f"it knows {', '.join(sorted(model.labels))}"
            )
        return cls(
            model.min_score if min_score is None else min_score,
            frozenset(model.labels if ALL_SIGNS in wanted else wanted),
            crops,
        )

    def wants(self, detection: Detection) -> bool:
        return detection.score >= self.min_score and detection.label in self.signs


def widened(default_signs: Sequence[str], labels: Sequence[str]) -> tuple[str, ...]:
    """A model that reports the 16 also reports every speed limit and end of limit that it knows.

    Any other list is its owner's own choice, as after `train --own-labels`, and stands.
    """
    if ALL_SIGNS in default_signs:
        return tuple(dict.fromkeys(labels))
    limits = always_reported(labels) if set(MAIN_SIGNS) <= set(default_signs) else ()
    return tuple(dict.fromkeys([*default_signs, *limits]))


def sign_names(signs: str | Iterable[str]) -> list[str]:
    """Labels from a list, or from one string with commas between them."""
    names = signs.split(",") if isinstance(signs, str) else signs
    return [name.strip() for name in names if name.strip()]
