"""Points and lines: as GeoPackage stores them, and how near they come to each other."""

import math
import struct
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from signsight_drives.gps.route import METRES_A_DEGREE, Position

_HEADER = struct.pack("<2sBBi", b"GP", 0, 1, 4326)  # little-endian, with no envelope
_ENVELOPE_BYTES = (0, 32, 48, 48, 64)
_POINT, _LINE = 1, 2


class Bounds(NamedTuple):
    west: float
    east: float
    south: float
    north: float


def point_blob(point: Position) -> bytes:
    return _HEADER + struct.pack("<BIdd", 1, _POINT, point.longitude, point.latitude)


def line_blob(points: Sequence[Position]) -> bytes:
    degrees = [value for point in points for value in (point.longitude, point.latitude)]
    return _HEADER + struct.pack(f"<BII{len(degrees)}d", 1, _LINE, len(points), *degrees)


def points_of(blob: bytes) -> list[Position]:
    """Also of a shape that GDAL has saved again, with an envelope."""
    start = len(_HEADER) + _ENVELOPE_BYTES[blob[3] >> 1 & 7]
    order = "<" if blob[start] else ">"
    (kind,) = struct.unpack_from(f"{order}I", blob, start + 1)
    degrees = blob[start + (5 if kind == _POINT else 9) :]
    return [Position(y, x) for x, y in struct.iter_unpack(f"{order}dd", degrees)]


def bounds_of(points: Sequence[Position]) -> Bounds:
    xs, ys = [point.longitude for point in points], [point.latitude for point in points]
    return Bounds(min(xs), max(xs), min(ys), max(ys))


def surroundings(points: Sequence[Position], metres: float) -> list[Bounds]:
    """Boxes that hold all within `metres` of the points: two where they straddle 180°."""
    first = points[0].longitude
    west, east, south, north = bounds_of(
        [Position(point.latitude, first + turn(first, point.longitude)) for point in points]
    )
    up = metres / METRES_A_DEGREE
    across = min(90, up / math.cos(math.radians(max(abs(south), abs(north)))))
    boxes = (
        Bounds(west - across + lap, east + across + lap, south - up, north + up)
        for lap in (0, -360, 360)
    )
    return [box for box in boxes if box.west <= 180 and box.east >= -180]


def turn(start: float, end: float) -> float:
    """The degrees from one angle to another, from -180 to 180."""
    return (end - start + 180) % 360 - 180


def bearing(start: Position, end: Position) -> float:
    return math.degrees(math.atan2(*start.metres_to(end))) % 360


def mean_angle(degrees: Iterable[float]) -> float | None:
    if not (angles := [math.radians(angle) for angle in degrees]):
        return None
    return math.degrees(math.atan2(sum(map(math.sin, angles)), sum(map(math.cos, angles)))) % 360


def passes(line: Sequence[Position], place: Position, *, metres: float, degrees: float) -> bool:
    """Whether the line comes so near to `place`, and runs there along its heading if it has one."""
    for (x, y), (end_x, end_y) in pairwise(map(place.metres_to, line)):
        east, north = end_x - x, end_y - y
        share = min(1, max(0, -(x * east + y * north) / (east**2 + north**2 or 1)))
        if math.hypot(x + share * east, y + share * north) <= metres and (
            place.heading is None
            or abs(turn(place.heading, math.degrees(math.atan2(east, north)))) <= degrees
        ):
            return True
    return False
