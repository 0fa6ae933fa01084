"""Which detections a caller wants reported."""

from collections.abc import Iterable
from dataclasses import dataclass

from signsight_models.detection import Detection
from signsight_models.errors import SettingError
from signsight_models.manifest import Manifest

ALL_SIGNS = "all"


@dataclass(frozen=True, slots=True)
class Selection:
    min_score: float
    signs: frozenset[str]
    crops: bool

    @classmethod
    def of(
        cls,
        manifest: Manifest,
        min_score: float | None = None,
        signs: str | Iterable[str] = (),
        crops: bool = False,
    ) -> "Selection":
        """Check a caller's wishes, and fill in the model's defaults."""
        if min_score is not None and not 0 <= min_score <= 1:
            raise SettingError(f"min_score must be from 0 to 1, not {min_score:g}")
        wanted = set(sign_names(signs) or manifest.default_signs)
        if unknown := sorted(wanted - {ALL_SIGNS, *manifest.labels}):
            raise SettingError(
                f"the model has no sign named {unknown[0][:80]!r}; "
                f"it knows {', '.join(sorted(manifest.labels))}"
            )
        return cls(
            manifest.min_score if min_score is None else min_score,
            frozenset(manifest.labels if ALL_SIGNS in wanted else wanted),
            crops,
        )

    def wants(self, detection: Detection) -> bool:
        return detection.score >= self.min_score and detection.label in self.signs


def sign_names(signs: str | Iterable[str]) -> list[str]:
    """Labels from a list, or from one string with commas between them."""
    names = signs.split(",") if isinstance(signs, str) else signs
    return [name.strip() for name in names if name.strip()]
