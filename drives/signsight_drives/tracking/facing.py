"""Which way a camera faces: signs come towards a front camera, and recede from a rear one."""

import math
from dataclasses import dataclass

from signsight_drives.tracking.motion import Motion

_LEAST_CHANGE = 1.3  # of a sign's size, before it may vote
_DRIVING_PACE = 7.0  # of 1/size a second: about 4 m/s. Vehicles reverse more slowly
_SLOW_VOTE = 0.25
_BACKWARDS = -0.75
# A front camera also sees stickers recede, on lorries that pull away, so its lead may be longer.
_FEWEST_VOTES, _MOST_VOTES = -3.0, 6.0
_SECONDS_APART = 1.0  # signs on one pole or one lorry share a vote


@dataclass(slots=True)
class Facing:
    is_named_rear: bool = False
    votes: float = 0
    last_vote_time: float = -math.inf

    @property
    def is_backwards(self) -> bool:
        return self.is_named_rear or self.votes <= _BACKWARDS

    def vote(self, motion: Motion) -> bool:
        """Counts a sign, and returns True, once it has clearly come nearer or receded."""
        last, rate = motion.last, motion.growth.rate
        change = last.size / motion.first.size
        comes = rate > 0 and change > _LEAST_CHANGE
        goes = rate < 0 and change < 1 / _LEAST_CHANGE and not motion.first.is_dead_ahead
        if not (comes or goes):
            return False
        if last.time - self.last_vote_time >= _SECONDS_APART:
            pace = abs(rate) / math.exp(motion.growth.mean_size)
            vote = math.copysign(1 if pace >= _DRIVING_PACE else _SLOW_VOTE, rate)
            self.votes = min(max(self.votes + vote, _FEWEST_VOTES), _MOST_VOTES)
            self.last_vote_time = last.time
        return True
