"""The unit of a country's speed limit signs, which show only a number."""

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


def speed_unit(country: str) -> str:
    code = "GB" if country.upper() == "UK" else country.upper()
    for codes, unit in ((_MPH, "mph"), (_KMH, "km/h")):
        if code in codes.split():
            return unit
    raise SettingError(f"no speed unit is known for {country!r}: give a code such as DE or GB")
