"""A zone's plate and the ring drawn on it may each get a box, but they are one sign."""

from signsight_core.labels import ends_limit, ends_zone, limit_on, zone_limit_on
from signsight_drives.tracking.motion import Sighting


def is_zone_plate(label: str) -> bool:
    return bool(zone_limit_on(label)) or ends_zone(label)


def is_ring_of(plate_label: str, plate: Sighting, label: str, ring: Sighting) -> bool:
    reach = 0.4 * plate.size
    if ring.size >= plate.size or abs(ring.x - plate.x) > reach or abs(ring.y - plate.y) > reach:
        return False
    if ends_zone(plate_label):
        return bool(limit_on(label)) or ends_limit(label)
    return limit_on(label) == limit_on(plate_label)
