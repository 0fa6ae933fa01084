"""A sign as OpenStreetMap tags it."""

from signsight_core.catalogue import catalogue
from signsight_core.labels import ends_limit, limit_on, zone_limit_on


def osm_tags(label: str, unit: str | None) -> dict[str, str]:
    if not (limit_on(label) or ends_limit(label)):
        kind = catalogue().get(label)
        return dict(kind.osm) if kind and kind.osm else {"traffic_sign": label}
    tags, limit = {"traffic_sign": "maxspeed"}, limit_on(label)
    if unit:
        # OpenStreetMap takes a bare number as km/h, and `implicit` as the end of a limit.
        number = f"{limit} mph" if unit == "mph" else str(limit)
        tags["maxspeed"] = number if limit else "implicit"
        if zone_limit_on(label):
            tags["zone:maxspeed"] = number
    return tags
