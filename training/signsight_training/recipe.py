"""Every number that shapes a training run."""

from dataclasses import dataclass

from signsight_models.manifest import CASCADE


@dataclass(frozen=True)
class Recipe:
    """The defaults train from nothing, on all the data that the model is to know."""

    architecture: str = CASCADE
    seed: int = 0

    rounds: int = 20
    """After each, a checkpoint is saved and the mistakes are mined for the next."""
    finder_steps: int = 2000
    reader_steps: int = 1100
    """Steps in a round. The two networks train side by side."""
    minutes: float | None = None
    """The time that the rounds share, in place of counting steps."""

    finder_batch: int = 28
    tile_side: int = 192
    anchors_for_a_sign: int = 6

    reader_batch: int = 512
    backpropagated_share: float = 0.25
    """Of the reader's batch, on a CPU. The crops that it is least sure of are the likeliest."""
    label_smoothing: float = 0.01
    mined_roads: int = 3000
    """The most road scenes that a round searches, beside all the backgrounds."""

    learning_rate: float = 6e-3
    last_layer_multiplier: float = 1
    """How much faster the reader's last layer learns. A new label starts there from nothing."""
    weight_decay: float = 0.02
    warm_up_share: float = 0.01
    """The rate then falls in a straight line to nothing."""

    distils: bool = False
    """Whether the starting model stays on as a teacher of what the data does not show."""


FINE_TUNING = Recipe(
    rounds=3,
    finder_steps=100,
    reader_steps=250,
    reader_batch=128,
    backpropagated_share=1,
    label_smoothing=0,
    mined_roads=400,
    learning_rate=2.5e-4,
    last_layer_multiplier=40,
    weight_decay=0,
    warm_up_share=0.05,
    distils=True,
)
# One network has to learn the names too, and its class layers may start from nothing.
ONE_STAGE_FINE_TUNING = Recipe(rounds=5, finder_steps=400, learning_rate=2e-3, warm_up_share=0.05)
