"""What each sign does to the limit: the rules of the road, with no geometry."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from enum import IntEnum, auto
from functools import lru_cache
from typing import Literal

from signsight_core.labels import ends_limit, ends_zone, letters_and_digits, limit_on, zone_limit_on
from signsight_drives.countries import DefaultLimits

LimitOrigin = Literal["sign", "default"]

_KMH_A_MPH = 1.609
# A limit that does not fit the kind of road means that a sign was missed. All are in km/h.
_FASTEST_IN_TOWN = 70
_SLOWEST_OUT_OF_TOWN = 60
_FASTEST_URBAN_ZONE = 30


class Meaning(IntEnum):
    """In the order in which signs that stand together take effect."""

    END_OF_LIMIT = auto()
    END_OF_ZONE = auto()
    END_OF_ROAD_KIND = auto()
    TOWN_EXIT = auto()
    TOWN_ENTRY = auto()
    EXPRESSWAY = auto()
    MOTORWAY = auto()
    ZONE = auto()
    LIVING_STREET = auto()
    LIMIT = auto()
    UNKNOWN_LIMIT = auto()
    """One for schools or nights, or with no number in its label. A covered one too, since it may
    be crossed out or only hidden by snow."""


_NAMED = {
    "townentry": Meaning.TOWN_ENTRY,
    "townexit": Meaning.TOWN_EXIT,
    "livingstreet": Meaning.LIVING_STREET,
    "expressway": Meaning.EXPRESSWAY,
    "motorway": Meaning.MOTORWAY,
    "endoflivingstreet": Meaning.END_OF_ROAD_KIND,
    "endofexpressway": Meaning.END_OF_ROAD_KIND,
    "endofmotorway": Meaning.END_OF_ROAD_KIND,
    "cyclestreet": Meaning.UNKNOWN_LIMIT,
    "endofcyclestreet": Meaning.UNKNOWN_LIMIT,
    "pedestrianzone": Meaning.UNKNOWN_LIMIT,
    "endofpedestrianzone": Meaning.UNKNOWN_LIMIT,
}
_NOT_BINDING = re.compile("^min|minimum|advisory|ahead|truck")  # on a car, here


@lru_cache(4096)
def meaning_of(label: str) -> Meaning | None:
    name = letters_and_digits(label)
    if limit_on(label):
        return Meaning.ZONE if zone_limit_on(label) else Meaning.LIMIT
    if ends_limit(label):
        return Meaning.END_OF_ZONE if ends_zone(label) else Meaning.END_OF_LIMIT
    if "speedlimit" in name and not _NOT_BINDING.search(name):
        return Meaning.UNKNOWN_LIMIT
    return _NAMED.get(name)


def bears_on_limit(label: str) -> bool:
    return meaning_of(label) is not None


@dataclass(frozen=True, slots=True)
class Sign:
    labels: tuple[str, ...]
    """What it may be."""
    is_sure: bool
    """It has one label, and it is for this vehicle here and now."""


@dataclass(frozen=True, slots=True)
class Setting:
    """What decides the limit once a posted one has ended. None is unknown, or not in one."""

    area: Literal["urban", "rural"] | None = None
    kind: Literal["living_street", "expressway", "motorway"] | None = None
    zone: int | None = None


@dataclass(frozen=True, slots=True)
class Road:
    limit: int | None = None
    origin: LimitOrigin | None = None
    setting: Setting = Setting()


def road_after(road: Road, signs: Collection[Sign], defaults: DefaultLimits) -> Road:
    """Past signs that stand together: what holds however the doubts about them are settled."""
    sure = {label for sign in signs if sign.is_sure for label in sign.labels}
    doubtful = {label for sign in signs for label in sign.labels} - sure
    readings = [sure, *(sure | {label} for label in doubtful)]
    return _agreed([_after_all(road, labels, defaults) for labels in readings])


def _after_all(road: Road, labels: Iterable[str], defaults: DefaultLimits) -> Road:
    numbers: dict[Meaning, set[int]] = {}
    for label in labels:
        if meaning := meaning_of(label):
            numbers.setdefault(meaning, set()).add(limit_on(label) or 0)
    if posted := numbers.get(Meaning.LIMIT):
        # An end sign shows the number that it ends, so a limit beside it may be its twin misread.
        may_have_ended = road.limit is None or road.limit in posted
        if Meaning.END_OF_LIMIT in numbers or (Meaning.END_OF_ZONE in numbers and may_have_ended):
            numbers[Meaning.UNKNOWN_LIMIT] = {0}
    if Meaning.LIMIT in numbers and Meaning.ZONE in numbers:
        numbers[Meaning.LIMIT] |= numbers[Meaning.ZONE]  # they must agree
    for meaning, rivals in sorted(numbers.items()):
        road = _agreed([_after(road, meaning, number, defaults) for number in rivals])
    return road


def _agreed(roads: list[Road]) -> Road:
    road = roads[0]
    if any(other.limit != road.limit for other in roads):
        road = Road(setting=road.setting)
    if any(other.setting != road.setting for other in roads):
        road = replace(road, setting=Setting())
    return road


def _after(road: Road, meaning: Meaning, number: int, defaults: DefaultLimits) -> Road:
    setting = road.setting
    speed = number * (_KMH_A_MPH if defaults.unit == "mph" else 1)
    match meaning:
        case Meaning.LIMIT:
            return Road(number, "sign", _under_limit(setting, number, speed))
        case Meaning.UNKNOWN_LIMIT:
            return Road(setting=setting)
        case Meaning.END_OF_LIMIT if setting.zone and road.limit in (None, setting.zone):
            return Road()  # with no other limit to end, it may be the zone's end misread
        case Meaning.END_OF_ZONE:
            setting = replace(setting, zone=None)
        case Meaning.END_OF_ROAD_KIND:
            setting = replace(setting, kind=None)
        case Meaning.TOWN_ENTRY:
            setting = Setting("urban")
        case Meaning.TOWN_EXIT:
            setting = Setting("rural", None if setting.kind == "living_street" else setting.kind)
        case Meaning.EXPRESSWAY:
            setting = Setting(setting.area, "expressway")
        case Meaning.MOTORWAY:
            setting = Setting(setting.area, "motorway")
        case Meaning.LIVING_STREET:
            setting = Setting(
                None if setting.area == "rural" else setting.area, "living_street", setting.zone
            )
        case Meaning.ZONE:
            is_urban = speed <= _FASTEST_URBAN_ZONE and setting.area is None
            area = "urban" if is_urban else _under_limit(setting, number, speed).area
            setting = Setting(area, zone=number)
    return _unposted(setting, defaults)


def _under_limit(setting: Setting, number: int, speed: float) -> Setting:
    """What is still believable of `setting` past a limit sign. `speed` is its number in km/h."""
    if setting.zone and number > setting.zone:
        setting = replace(setting, zone=None)
    if setting.kind == "living_street":
        setting = replace(setting, kind=None)
    if setting.area == "urban" and speed > _FASTEST_IN_TOWN:
        return replace(setting, area=None)
    if speed < _SLOWEST_OUT_OF_TOWN and (setting.kind or setting.area == "rural"):
        return Setting(zone=setting.zone)
    return setting


def _unposted(setting: Setting, defaults: DefaultLimits) -> Road:
    if setting.zone and setting.kind != "living_street":
        return Road(setting.zone, "sign", setting)
    is_fast_road = setting.kind in ("motorway", "expressway")
    if is_fast_road and setting.area == "urban" and defaults.slower_in_towns:
        return Road(setting=setting)
    column = setting.kind or setting.area
    limit: int | None = getattr(defaults, column) if column else None
    return Road(limit, "default" if limit else None, setting)
