"""What a country's signs leave unsaid: their unit, and the limits that need no sign."""

from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files

import msgspec

from signsight_core.errors import SettingError

# ISO 3166-1, and XK for Kosovo. Samoa, whose signs show both units, is in neither list.
_MPH = "AG AI AS BS BZ DM FK FM GB GD GG GU IM JE KN KY LC LR MH MP MS PR PW SH TC UM US VC VG VI "
_KMH = (
    "AD AE AF AL AM AO AQ AR AT AU AW AX AZ BA BB BD BE BF BG BH BI BJ BL BM BN BO BQ BR BT BV "
    "BW BY CA CC CD CF CG CH CI CK CL CM CN CO CR CU CV CW CX CY CZ DE DJ DK DO DZ EC EE EG EH "
    "ER ES ET FI FJ FO FR GA GE GF GH GI GL GM GN GP GQ GR GS GT GW GY HK HM HN HR HT HU ID IE "
    "IL IN IO IQ IR IS IT JM JO JP KE KG KH KI KM KP KR KW KZ LA LB LI LK LS LT LU LV LY MA MC "
    "MD ME MF MG MK ML MM MN MO MQ MR MT MU MV MW MX MY MZ NA NC NE NF NG NI NL NO NP NR NU NZ "
    "OM PA PE PF PG PH PK PL PM PN PS PT PY QA RE RO RS RU RW SA SB SC SD SE SG SI SJ SK SL SM "
    "SN SO SR SS ST SV SX SY SZ TD TF TG TH TJ TK TL TM TN TO TR TT TV TW TZ UA UG UY UZ VA VE "
    "VN VU WF XK YE YT ZA ZM ZW "
)


@dataclass(frozen=True, slots=True)
class DefaultLimits:
    """A row of `default_limits.toml`. None is unknown."""

    living_street: int | None = None
    urban: int | None = None
    rural: int | None = None
    expressway: int | None = None
    motorway: int | None = None
    slower_in_towns: bool = False
    unit: str = "km/h"


def default_limits(country: str | None) -> DefaultLimits:
    if country is None:
        return DefaultLimits()
    return replace(_table().get(_code(country), DefaultLimits()), unit=speed_unit(country))


def speed_unit(country: str) -> str:
    code = _code(country)
    if code in _table():  # it may be a region, such as BE-VLG
        code = code.partition("-")[0]
    for codes, unit in ((_MPH, "mph"), (_KMH, "km/h")):
        if code in codes.split():
            return unit
    raise SettingError(f"no speed unit is known for {country!r}: give a code such as DE or GB")


def _code(country: str) -> str:
    return "GB" if country.upper() == "UK" else country.upper()


@cache
def _table() -> dict[str, DefaultLimits]:
    text = files("signsight_drives").joinpath("default_limits.toml").read_bytes()
    return msgspec.toml.decode(text, type=dict[str, DefaultLimits])
