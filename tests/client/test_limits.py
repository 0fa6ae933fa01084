"""A simulated drive for each rule of the limit in force."""

from dataclasses import replace

import pytest

from signsight import Clip, SignSightError, SignWatcher
from signsight_drives.countries import DefaultLimits, default_limits, speed_unit
from signsight_drives.gps.route import METRES_A_DEGREE, Fix, Position, Route
from tests.client.road import MODEL, ZONE, Sign, changes, drive, limits, passed, waiting

EUROPE = "AT BE BG CH CY CZ DE DK EE ES FI FR GB GR HR HU IE IT LT LU LV MT NL NO PL PT RO SE SI SK"
SHORT = {"end": "end_of_speed_limit", "end_zone": "end_of_speed_limit_zone"}


@pytest.fixture(params=[5, 30])
def rate(request):
    return request.param


def road(text):
    """Signs 60 m apart, those joined by + on one pole. A number is a limit; ? marks weak reads."""
    signs = []
    for place, pole in enumerate(text.split(), 1):
        for height, name in enumerate(pole.split("+")):
            label = name.removesuffix("?").replace("zone_", "speed_limit_zone_")
            label = f"speed_limit_{label}" if label.isdigit() else label
            label = SHORT.get(label, label)
            read = label, 0.4 if name.endswith("?") else 0.95
            signs.append(Sign(label, 60 * place, y=3.1 - 0.8 * height, read=lambda *_, r=read: r))
    return signs


@pytest.mark.parametrize(
    ("country", "signs", "expected"),
    [
        (None, "80 30 stop", [80, 30]),
        (None, "80 end", [80, None]),
        (None, "80 end_of_all_limits", [80, None]),
        (None, "80 town_entry 30 town_exit", [80, None, 30, None]),
        ("US", "45 town_entry 25 end", [45, None, 25, None]),
        ("DE", "70 town_entry 30 end town_exit 70 end", [70, 50, 30, 50, 100, 70, 100]),
        ("DE", "70 end", [70, None]),  # in a town, or outside one?
        ("DE", "town_entry zone_30 20 end end_zone", [50, 30, 20, 30, 50]),
        ("DE", "zone_30 end_zone", [30, 50]),
        (None, "zone_30 end_zone", [30, None]),
        ("DE", "town_entry zone_30 end", [50, 30, None]),
        ("DE", "town_entry zone_30 town_exit", [50, 30, 100]),
        ("NL", "town_exit zone_60 end_zone", [80, 60, 80]),
        ("FR", "zone_30 living_street end_of_living_street", [30, 20, 30]),
        ("DE", "town_entry living_street end_of_living_street", [50, None, 50]),
        ("AT", "town_exit motorway 100 end_of_all_limits end_of_motorway", [100, 130] * 2 + [100]),
        ("CH", "town_exit expressway end_of_expressway", [80, 100, 80]),
        ("DE", "80 motorway 120 end", [80, None, 120, None]),
        ("uk", "40 motorway 50 end end_of_motorway", [40, 70, 50, 70, None]),
        ("NL", "80 motorway", [80, None]),  # it goes by the hour
        ("CZ", "town_entry motorway", [50, None]),
        ("BE", "70 town_entry", [70, None]),
        ("be-bru", "70 town_entry", [70, 30]),
        # Signs that stand together.
        ("DE", "70 town_entry+30 end", [70, 30, 50]),
        ("DE", "70 30+town_entry", [70, 30]),
        ("DE", "zone_30 end_zone+town_exit", [30, 100]),
        ("DE", "zone_30 end_zone+40", [30, 40]),
        ("DE", "zone_30 end_zone+30", [30, None]),
        ("DE", "80 end+80", [80, None]),
        (None, "80 30+90", [80, None]),
        # A limit that does not fit the road shows that a sign was missed.
        ("DE", "town_exit 30 end", [100, 30, None]),
        ("DE", "town_entry 100 end", [50, 100, None]),
        ("AT", "motorway 40 end", [130, 40, None]),
        ("DE", "zone_30 50 end", [30, 50]),
        # Signs that cannot be read, and look-alikes.
        (None, "80 30?", [80, None]),
        (None, "80 80?", [80]),
        (None, "80 end?", [80, None]),
        ("DE", "town_entry 30? end", [50, None, 50]),
        ("DE", "town_entry town_exit? 70 end", [50, None, 70, None]),
        ("DE", "town_entry zone_30? 20 end", [50, None, 20, None]),
        (None, "80 covered_speed_limit", [80, None]),
        (None, "45 school_speed_limit", [45, None]),
        (None, "45 night_speed_limit 45 speedLimitUrdbl", [45, None, 45, None]),
        (None, "45 70+truck_speed_limit speed_limit_ahead", [45, 70]),
        (None, "80 cycle_street", [80, None]),
        (None, "80 zone_20+30", [80, None]),
        (None, "80 advisory_speed minimum_speed height_limit width_limit weight_limit", [80]),
    ],
)
def test_the_rules_of_the_road(rate, country, signs, expected):
    assert limits(drive(road(signs), rate, speed=20), country=country) == expected


def test_each_limit_says_where_it_came_from():
    results = drive(road("town_entry 50 zone_30 town_exit motorway"), 5)
    assert changes(results, country="DE") == [
        (50, "default"),
        (50, "sign"),
        (30, "sign"),
        (100, "default"),
        (None, None),
    ]


def test_every_country_in_europe_has_defaults_and_others_have_none():
    for country in EUROPE.split():
        assert default_limits(country) != DefaultLimits(unit=speed_unit(country))
    assert default_limits("US") == DefaultLimits(unit="mph")
    with pytest.raises(SignSightError, match="'DE-XX'"):
        SignWatcher(MODEL, country="DE-XX")


def torn(*labels):
    return lambda _, time: (labels[round(time * 5) % 2], 0.9)


def plate(y, **place):
    return Sign("supplementary_plate", **{"z": 150, "y": y, "height": 0.4} | place)


def thirty(**place):
    return Sign("speed_limit_30", **{"z": 150} | place)


AFTER_AN_80 = {
    "two in quick succession": ([Sign("speed_limit_90", 125), thirty()], [90, 30]),
    "reads that disagree": ([thirty(read=torn("speed_limit_30", "speed_limit_90"))], [None]),
    "a limit or a height": ([thirty(read=torn("speed_limit_30", "height_limit"))], [None]),
    "a plate below": ([thirty(), plate(1.7)], [None]),
    "a plate above": ([thirty(), plate(2.9)], [None]),
    "a plate read only from near": (
        [thirty(), plate(1.7, read=lambda size, _: size > 55 and ("supplementary_plate", 0.9))],
        [None],
    ),
    "a plate under a reminder": ([Sign("speed_limit_80", 150), plate(1.7)], []),
    "the plate of the sign above": ([thirty(), plate(2.9), Sign("danger", 150, y=3.5)], [30]),
    "the plate of the sign below": ([thirty(y=3.1), Sign("no_passing", 150), plate(1.7)], [30]),
    "a plate across the road": ([thirty(), plate(1.7, x=-4)], [30]),
    "a plate further on": ([thirty(), plate(1.7, z=170)], [30]),
    "on both verges": ([thirty(), thirty(x=-14)], [30]),
    "another across the road": ([thirty(), Sign("speed_limit_90", 150, x=-14)], [None]),
    "over each lane": ([thirty(x=x, y=5.5) for x in (0, 3.5, 7)], [30]),
    "far to one side": ([thirty(x=12)], [None]),
    "on both verges of a slip road": ([thirty(x=4), thirty(x=11)], []),
    "under a wide town sign": ([thirty(), Sign("town_entry", 150, y=3.2, width=1.5)], [30]),
}


@pytest.mark.parametrize("case", AFTER_AN_80)
def test_whom_a_sign_is_for(rate, case):
    signs, expected = AFTER_AN_80[case]
    results = drive([Sign("speed_limit_80", 60), *signs], rate)
    assert limits(results, country="DE") == [80, *expected]


def sticker(gap, across=lambda time: 0, x=0.3):
    """A 30 on a lorry that appears at 6 s, `gap(seconds since)` ahead of a van doing 14 m/s."""
    return Sign(
        "",
        0,
        x,
        y=1.5,
        width=0.3,
        height=0.3,
        read=lambda _, time: ("speed_limit_30", 0.95) if 6 < time < 18 else None,
        moves=lambda time: (across(time - 6), 14 * time + gap(time - 6)),
    )


OVERTAKEN = sticker(lambda s: 12 - 3 * max(0, s - 7), across=lambda s: min(1.5, max(0, s - 7)))
LORRIES = {
    "followed": (sticker(lambda s: 12), []),
    "in the next lane": (sticker(lambda s: 12, x=3), []),
    "pulling away": (sticker(lambda s: 5 + 2 * s, x=1), []),
    "caught up with": (sticker(lambda s: max(8, 17 - 3 * s)), []),
    "lost while closing": (sticker(lambda s: 17 - s), [None]),
    "followed and overtaken": (OVERTAKEN, [None]),
    "passed in the next lane": (sticker(lambda s: 17 - 3 * s, x=4), [None]),
}


@pytest.mark.parametrize("case", LORRIES)
def test_a_sticker_on_a_lorry_sets_no_limit(rate, case):
    lorry, expected = LORRIES[case]
    signs = [Sign("speed_limit_80", 60), lorry, Sign("speed_limit_90", 340)]
    assert limits(drive(signs, rate)) == [80, *expected, 90]


@pytest.mark.parametrize("case", ["followed", "in the next lane", "pulling away", "caught up with"])
def test_a_lorry_that_stays_ahead_sets_no_limit_on_a_rough_ride(rate, case):
    for seed in range(30 // rate):
        assert 30 not in limits(drive([LORRIES[case][0]], rate, seconds=22, noise=1, seed=seed))


@pytest.mark.parametrize("case", list(LORRIES)[4:])
def test_a_lorry_that_is_closed_on_sets_no_limit_in_heavy_sway(case):
    for seed in range(60):
        assert 30 not in limits(drive([LORRIES[case][0]], 5, seconds=22, noise=1, seed=seed))


def test_a_sticker_high_on_a_lorry_sets_no_limit(rate):
    lost = replace(LORRIES["lost while closing"][0], y=2.2)
    assert limits(drive([lost], rate, seconds=22)) == []
    # Without GPS, this one is just like a sign that is passed at walking pace.
    overtaken = replace(sticker(lambda s: 17 - 1.3 * s, x=3.5), y=2.5)
    route = Route(Fix(s, Position(48 + 14 * s / METRES_A_DEGREE, 11)) for s in range(30))
    assert limits(drive([overtaken], rate, seconds=22), clips=[Clip("van", route=route)]) == []


@pytest.mark.parametrize("other", ["speed_limit_90", "end_of_speed_limit", "no_trucks"])
@pytest.mark.parametrize("rate", [3, 5, 10])
def test_a_sign_that_is_surely_read_as_two_by_turns_is_one_track_and_sets_no_limit(rate, other):
    for seed in range(12):

        def read(_, time, frames=1 + seed % 3):
            return ("speed_limit_30", other)[round(time * rate) // frames % 2], 0.95

        results = list(drive([Sign("", 70 + seed, read=read)], rate, speed=10, noise=1, seed=seed))
        assert limits(results) == []
        assert len(passed(results, signs="all")) <= 1


def test_gps_or_a_passing_sign_proves_that_a_sticker_moves(rate):
    signs = [Sign("speed_limit_80", 60), OVERTAKEN]
    route = Route(Fix(s, Position(48 + 14 * s / METRES_A_DEGREE, 11)) for s in range(30))
    assert limits(drive(signs, rate, seconds=22), clips=[Clip("van", route=route)]) == [80]
    assert limits(drive([*signs, Sign("stop", 170)], rate, seconds=22)) == [80]


def test_a_sign_that_is_waited_at_counts_once_it_is_passed(rate):
    signs = [Sign("speed_limit_80", 30), Sign("stop", 58), Sign("speed_limit_30", 70)]
    watcher = SignWatcher(MODEL)
    updates = list(map(watcher.update, drive(signs, rate, travelled=waiting, seconds=70)))
    assert {update.limit for update in updates[5 * rate : 66 * rate]} == {80}
    assert updates[-1].limit == 30


def test_a_town_sign_that_is_lost_early_still_comes_before_the_next_limit(rate):
    town = Sign("", 60, read=lambda _, time: ("town_entry", 0.9) if time < 3.2 else None)
    signs = [town, Sign("speed_limit_30", 64, width=0.4, height=0.4), *road("stop end")[1:]]
    assert limits(drive(signs, rate), country="DE")[-2:] == [30, 50]


@pytest.mark.parametrize("speed", [5, 14, 30])
def test_limits_hold_on_a_rough_ride(rate, speed):
    for seed in range(30 // rate):
        results = drive(road("80 town_entry 30 end"), rate, speed=speed, noise=1, seed=seed)
        assert limits(results, country="DE") == [80, 50, 30, 50]


@pytest.mark.parametrize("ring", ["speed_limit_30", "end_of_speed_limit"])
def test_a_zone_s_plate_and_the_ring_on_it_are_one_sign(rate, ring):
    def from_near(label):
        return lambda size, _: size > 40 and (label, 0.9)

    signs = [
        Sign("speed_limit_30", 60, y=2.4, width=0.6, height=0.6),
        Sign("", 60, width=0.9, height=0.9, read=from_near("speed_limit_zone_30")),
        Sign(ring, 120, y=2.4, width=0.6, height=0.6),
        Sign("", 120, width=0.9, height=0.9, read=from_near("end_of_speed_limit_zone")),
    ]
    results = list(drive(signs, rate))
    assert [event.label for event in passed(results)] == list(ZONE)
    assert limits(results, country="DE") == [30, 50]


def test_twin_signs_round_a_bend_are_not_another_road_s(rate):
    def bend(time):
        return max(0, 150 - 14 * time) ** 2 / 160, 0  # of 80 m radius

    signs = [Sign("speed_limit_80", 60), thirty(x=5, moves=bend), thirty(x=-3, moves=bend)]
    assert limits(drive(signs, rate)) == [80, 30]


def test_a_limit_begins_as_its_sign_is_passed_and_goes_stale():
    watcher = SignWatcher(MODEL)
    updates = map(watcher.update, drive([Sign("speed_limit_80", 70)], 5, seconds=200))
    times = [update.result.frame.time for update in updates if update.limit == 80]
    assert times[0] == pytest.approx(70 / 14, abs=0.5)
    assert times[-1] == pytest.approx(times[0] + 180, abs=1)


def test_the_kind_of_road_goes_stale_too():
    signs = [Sign("town_exit", 60), Sign("speed_limit_80", 3000), Sign("end_of_all_limits", 3060)]
    assert limits(drive(signs, 5), country="DE") == [100, None, 80, None]


def test_a_time_lapse_goes_stale_in_real_seconds():
    results = [
        replace(result, frame=replace(result.frame, time=result.frame.time / 10))
        for result in drive([Sign("speed_limit_80", 70)], 3, seconds=200)
    ]
    assert limits(results, clips=[Clip("van", time_scale=10)]) == [80, None]


def test_a_limit_is_forgotten_when_the_camera_has_been_blind():
    results = drive([Sign("speed_limit_80", 70)], 5, seconds=30)
    assert limits(result for result in results if not 10 < result.frame.time < 20) == [80, None]


@pytest.mark.parametrize("fault", [{"error": "damaged"}, {"skipped": True}])
def test_a_limit_does_not_outlast_three_seconds_of_unexamined_frames(fault):
    watcher = SignWatcher(MODEL)
    updates = [
        watcher.update(replace(result, **fault) if 10 < result.frame.time < 140 else result)
        for result in drive([Sign("speed_limit_80", 70)], 5, seconds=150)
    ]
    assert max(update.result.frame.time for update in updates if update.limit) == 13
