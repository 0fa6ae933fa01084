"""Every number that shapes a training run. The defaults made the default model."""

from dataclasses import dataclass

from signsight_models.manifest import Manifest, ReaderSpec
from signsight_training.catalogue import DEFAULT_SIGNS, LABELS
from signsight_training.networks.finder import CASCADE


@dataclass(frozen=True)
class Recipe:
    architecture: str = CASCADE
    seed: int = 0

    rounds: int = 20
    """After each, a checkpoint is saved and the finder's false alarms go to the reader."""
    finder_steps: int = 2000
    reader_steps: int = 1100
    """Steps in a round. The two networks train side by side, on a core each."""

    finder_batch: int = 28
    tile_side: int = 192
    long_side: int = 640
    anchors_for_a_sign: int = 6

    reader_batch: int = 128
    crop_side: int = 48
    crop_margin: float = 0.1
    label_smoothing: float = 0.01
    lettered_variants: int = 150

    learning_rate: float = 6e-3
    weight_decay: float = 0.02
    warm_up_share: float = 0.01
    """The rate then falls in a straight line to nothing."""

    def manifest(self, name: str) -> Manifest:
        is_cascade = self.architecture == CASCADE
        reader = ReaderSpec(self.crop_side, self.crop_margin, candidate_score=0.05, sure_score=0.1)
        return Manifest(
            name=name,
            architecture=self.architecture,
            labels=LABELS if is_cascade else DEFAULT_SIGNS,
            default_signs=DEFAULT_SIGNS,
            long_side=self.long_side,
            min_score=0.8 if is_cascade else 0.4,
            smallest_box=14,
            reader=reader if is_cascade else None,
        )
