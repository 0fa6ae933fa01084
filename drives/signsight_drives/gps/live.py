"""A route that grows as a client's fixes come in."""

from bisect import bisect_left, bisect_right
from operator import attrgetter

from signsight_drives.gps.outliers import can_reach
from signsight_drives.gps.route import HOLD_SECONDS, Fix, Route

_TIME = attrgetter("time")


class LiveRoute(Route):
    def __init__(self, most: int) -> None:
        super().__init__(hold=HOLD_SECONDS, most=most)
        self._doubted: Fix | None = None

    def offer(self, fix: Fix) -> None:
        """Ignores a repeat, and a jump that the next fix does not bear out."""
        last, doubted = self.fixes[-1] if self.fixes else None, self._doubted
        if not fix.position.is_real or (last and fix.time <= last.time):
            return
        self._doubted = None
        if last is None or can_reach(last, fix):
            self.add(fix)
        elif doubted and doubted.time < fix.time and can_reach(doubted, fix):
            self.fixes.clear()  # they were the wrong ones
            self.add(doubted)
            self.add(fix)
        else:
            self._doubted = fix

    def outline(self, start: float, end: float, most: int) -> list[Fix]:
        """At most `most` fixes that tell of that period. The newest are thinned least."""
        first = max(0, bisect_left(self.fixes, start, key=_TIME) - 1)
        fixes = self.fixes[first : bisect_right(self.fixes, end, key=_TIME)]
        while len(fixes) > most:
            older = len(fixes) - most // 3
            fixes = fixes[:older:2] + fixes[older:]
        return fixes
