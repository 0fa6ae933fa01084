import pytest

from signsight_core.labels import always_reported, ends_limit, limit_on, zone_limit_on

LIMITS = [
    "speed_limit_50",
    "Speed Limit 50",
    "speed-limit-50",
    "speedlimit50",
    "speedLimit50",
    "Speed limit (50km/h)",
    "maximum-speed-limit-50",
    "max speed 50",
    "limit 50",
    "50 km/h",
    "50mph",
    "speed_limit_050",
    "50 speed limit",
]
ZONES = ["speed_limit_zone_50", "Zone 50", "speed limit 50 zone"]
ENDS = [
    "end_of_speed_limit",
    "end_of_all_limits",
    "end_of_speed_limit_zone",
    "End of speed limit (80km/h)",
    "End of all speed and passing limits",
    "speed_limit_50_end",
    "end speed limit",
    "end-of-zone-30",
]
OTHERS = [
    "stop",
    "50",
    "speed_limit",
    "speed_limit_0",
    "speed_limit_5000",
    "minimum_speed_50",
    "school_speed_limit_25",
    "truckSpeedLimit55",
    "weight_limit_20",
    "limit 3.5",
    "limit_20t",
    "speed_bump",
    "end_of_no_passing",
    "end_of_minimum_speed",
    "end_of_zone",
    "end_of_motorway",
    "covered_speed_limit",
    "50 km",
    "",
]


@pytest.mark.parametrize("label", LIMITS + ZONES + ENDS + OTHERS)
def test_a_label_means_the_same_however_it_is_spelt(label):
    assert limit_on(label) == (50 if label in LIMITS + ZONES else None)
    assert zone_limit_on(label) == (50 if label in ZONES else None)
    assert ends_limit(label) == (label in ENDS)


def test_limits_and_their_ends_are_always_reported():
    assert always_reported(OTHERS + LIMITS + ZONES + ENDS) == (*LIMITS, *ZONES, *ENDS)
