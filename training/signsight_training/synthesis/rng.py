"""The random draws that synthesis uses."""

import math
import random


class Rng(random.Random):
    """Scalar draws from the standard library cost a tenth of NumPy's."""

    def happens(self, probability: float) -> bool:
        return self.random() < probability

    def log_uniform(self, low: float, high: float) -> float:
        return low * math.pow(high / low, self.random())

    def colour(self, low: int = 0, high: int = 255) -> tuple[int, int, int]:
        return self.randint(low, high), self.randint(low, high), self.randint(low, high)
