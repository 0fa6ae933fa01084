"""Sorting a batch into the parts that can be processed together."""

from collections import defaultdict
from collections.abc import Hashable, Iterable


def places_by(keys: Iterable[Hashable]) -> list[list[int]]:
    """The positions of each distinct key."""
    places = defaultdict(list)
    for place, key in enumerate(keys):
        places[key].append(place)
    return list(places.values())
