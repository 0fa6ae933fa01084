"""Finds the most cameras that a server holds, in few trials."""

from collections.abc import Callable


def most_held(is_held: Callable[[int], bool], guess: int, ceiling: int) -> int:
    """The answer was held, and one more was not, unless the answer is `ceiling`. 0 is not tried."""
    held, failed = 0, ceiling + 1
    count, stride = min(max(1, guess), ceiling), max(1, guess // 10)
    while failed - held > 1:
        if is_held(count):
            held, count = count, count + stride
        else:
            failed, count = count, count - stride
        stride *= 2
        if not held < count < failed:
            count = (held + failed) // 2
    return held
