"""What a design is painted with."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from signsight_core.detection import Pixels
from signsight_training.synthesis.designs.lettering import Lettering, Typefaces
from signsight_training.synthesis.designs.painting import Painting, trimmed
from signsight_training.synthesis.rng import Rng


@dataclass(frozen=True)
class Kit:
    rng: Rng
    typefaces: Typefaces
    masks: Mapping[str, Sequence[Pixels]]
    """Each label's one-ink pictograms, where there is artwork."""

    def lettering(self, *, american: bool = False) -> Lettering:
        return self.typefaces.choose(self.rng, american=american)

    def pictogram(self, *labels: str) -> Pixels:
        """Of one of these signs, or a blob where no artwork shows any."""
        if known := [label for label in labels if label in self.masks]:
            return self.rng.choice(self.masks[self.rng.choice(known)])
        return self.scribble()

    def scribble(self) -> Pixels:
        rng, mask = self.rng, np.zeros((64, 64), np.uint8)
        for _ in range(rng.randint(2, 7)):
            start, end = ((rng.randint(8, 56), rng.randint(8, 56)) for _ in range(2))
            cv2.line(mask, start, end, 255, rng.randint(3, 14), cv2.LINE_AA)
        return trimmed(mask)


Design = Callable[[Kit], Painting]
