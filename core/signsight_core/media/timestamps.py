"""Finds what damage does to a file's timestamps: one that is far out, or a stretch that is gone."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from statistics import median
from typing import Any, TypeAlias

import av

Demuxed: TypeAlias = "av.Packet[av.VideoStream] | None"
"""None marks a stretch of damage, past which reading goes on."""

_NEIGHBOURS = 3
_REORDERED_NEIGHBOURS = 17  # H.264 and H.265 move a frame by at most 16 places
_EDGE_SECONDS = 5  # with neighbours on one side only, a smaller jump may be a pause
# These are MPEG-TS's, which wraps its packets the most loosely.
_OVERHEAD = 1.1  # the file's bytes for each byte of a packet
_TABLES = 1500  # the most that padding and tables add to a frame
_LEAST_ROOM = 3 * 188  # what the smallest packet may take, with the tables before it

log = logging.getLogger(__name__)


def mark_holes(
    packets: Iterable["av.Packet[Any] | None"], stream: av.VideoStream, step: float
) -> Iterator[Demuxed]:
    """Takes every stream's packets, and gives `stream`'s. `step` is a frame's ticks.

    For demuxers that pass over damage in silence. A pause leaves a gap in time too, but no broken
    packet and no bytes unaccounted for.
    """
    recent: deque[av.Packet[av.VideoStream]] = deque(maxlen=_NEIGHBOURS)
    # Where sound and data lie, and their room. They come out of a demuxer ahead of the video.
    others: deque[tuple[int, float]] = deque()
    place = 0
    for packet in packets:
        if packet is None:
            recent.clear()
        elif packet.stream.index != stream.index:
            place = packet.pos or place  # of those that are stored together, the first has it
            others.append((place, packet.size * _OVERHEAD + _LEAST_ROOM))
            continue
        else:
            recent.append(packet)
            between = 0.0
            while others and others[0][0] < (packet.pos or 0):
                between += others.popleft()[1]
            if len(recent) > 1 and _ends_in_hole(recent, between, step):
                yield None
        yield packet


def _ends_in_hole(recent: "deque[av.Packet[av.VideoStream]]", others: float, step: float) -> bool:
    last, packet = recent[-2], recent[-1]
    # Matroska stores no decoding times, and FFmpeg's guesses show a gap some frames late.
    is_matroska = packet.stream.container.format.name.startswith("matroska")
    before, after = (last.pts, packet.pts) if is_matroska else (last.dts, packet.dts)
    if before is None or after is None or after - before < 1.5 * step:
        return False
    if any(earlier.is_corrupt for earlier in recent):  # FFmpeg's parser flags one too soon
        return True
    if last.pos is None or packet.pos is None:
        return False
    if last.has_sidedata("matroska_block_additional"):  # such as an alpha plane, of any size
        return False
    return packet.pos - last.pos > last.size * _OVERHEAD + _TABLES + others


def mend_outliers(
    packets: Iterable[Demuxed], stream: av.VideoStream, step: float, *, warn: bool = True
) -> Iterator[Demuxed]:
    """Puts a timestamp that is far from those on both sides of it back among them.

    A pause or a restart moves all later timestamps, and so is left alone.
    """
    reach = _REORDERED_NEIGHBOURS if stream.codec_context.has_b_frames else _NEIGHBOURS
    is_steady = stream.container.format.name == "mpegts"  # others may hold a frame for minutes
    edge = _EDGE_SECONDS / float(stream.time_base or 1) if is_steady else float("inf")
    before: deque[int] = deque(maxlen=reach)
    waiting: deque[Demuxed] = deque()
    mended = 0
    for newest in chain(packets, [None] * reach):
        waiting.append(newest)
        if len(waiting) <= reach:
            continue
        if (packet := waiting.popleft()) is not None and packet.pts is not None:
            after = [p.pts for p in waiting if p is not None and p.pts is not None]
            sides = [median(side) for side in (before, after) if len(side) >= _NEIGHBOURS]
            if len(sides) == 2 and len(after) > reach // 2:
                slack = reach * step
            else:  # the side's own span allows for slow video
                side = max(list(before), after, key=len)
                slack = edge + max(side, default=0) - min(side, default=0)
            if sides and not min(sides) - slack <= packet.pts <= max(sides) + slack:
                packet.pts = _empty_slot(list(before), after, step)
                mended += 1
            before.append(packet.pts)
        yield packet
    if mended and warn:
        log.warning("Damaged timestamps, replaced by their neighbours' times: %d", mended)


def _empty_slot(before: list[int], after: list[int], step: float) -> int:
    """The time of the frame that is missing from between these."""
    if before and after:
        expected = (before[-1] + after[0]) / 2
    else:
        expected = max(before) + step if before else min(after) - step
    gaps = [(a + b) / 2 for a, b in pairwise(sorted(before + after)) if b - a > 1.5 * step]
    # The far ends have gaps of their own, left by frames that are stored out of order.
    near = [gap for gap in gaps if abs(gap - expected) < _REORDERED_NEIGHBOURS / 2 * step]
    return round(min(near, key=lambda gap: abs(gap - expected), default=expected))
