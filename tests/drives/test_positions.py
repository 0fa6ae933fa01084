from dataclasses import replace

import pytest

from signsight import Clip
from signsight_drives.gps.route import Fix, Position, Route
from signsight_drives.positions.locating import locate
from signsight_drives.tracking.trail import MOST_VIEWS, View, extend_trail
from tests.client.road import Sign, drive, passed, waiting
from tests.drives.survey import CASES, measure

HOME = Position(48, 11)


def going_north(travelled=lambda time: 14 * time, home=HOME, seconds=range(-5, 80), **options):
    route = Route(Fix(second, home.moved(0, travelled(second))) for second in seconds)
    return [Clip("van", route=route, **options)]


@pytest.mark.parametrize(("knows_fov", "most"), [(True, 3), (False, 5)])
def test_signs_are_placed_on_drawn_drives_with_3_m_of_gps_noise(knows_fov, most):
    figures = measure(range(16), knows_fov=knows_fov)
    assert figures["signs"] > 100 and figures["placed"] > 0.95
    assert figures["median"] < most
    assert figures["within"] >= 0.9 and figures["stated"] < 12
    assert figures["right side"] > 0.95 and figures["wrong side"] < 0.01


@pytest.mark.parametrize("case", ["rear camera", "live", "3 m of jitter on each axis"])
def test_the_stated_error_holds_in_other_conditions(case):
    figures = measure(range(4), CASES[case], knows_fov=False)
    assert figures["placed"] > 0.9 and figures["median"] < 5 and figures["within"] >= 0.9


@pytest.mark.parametrize("home", [HOME, Position(-17, 179.99999), Position(78, 15)])
@pytest.mark.parametrize(("x", "side"), [(3.5, "right"), (-6, "left"), (0, None)])
def test_a_sign_is_placed_anywhere_on_earth_and_the_vehicle_keeps_its_fields(home, x, side):
    (event,) = passed(drive([Sign("stop", 60, x)], 10), clips=going_north(home=home, fov=67))
    record = event.to_record()
    place = Position(record["sign_latitude"], record["sign_longitude"])
    assert place.is_real and place.distance(home.moved(x, 60)) < 1
    assert (record["side"], record["speed_kmh"]) == (side, 50.4)
    assert event.position.distance(home.moved(0, 14 * event.last_time)) < 0.01


def test_the_lens_s_angle_tells_a_large_far_sign_from_a_small_near_one():
    def miss(fov):
        sign = Sign("stop", 90, x=12, width=1.6, height=1.6)
        (event,) = passed(drive([sign], 10), clips=going_north(fov=fov))
        return event.sign_position.distance(HOME.moved(12, 90)), event.sign_error_m

    (known, stated), (unknown, widened) = miss(67), miss(None)
    assert known < unknown < widened and known < 3 and stated < widened


def test_a_sign_that_was_waited_at_is_placed():
    results = drive([Sign("stop", 58)], 5, travelled=waiting, seconds=70)
    (event,) = passed(results, clips=going_north(waiting))
    assert event.sign_position.distance(HOME.moved(3.5, 58)) < 3


def test_a_track_that_began_on_another_sign_is_placed_by_its_nearer_views():
    def view(time, x, ahead):
        return View(time, 0.75 * x / ahead, -0.75 / ahead, 0.75**2 / ahead)

    trail = [view(time, -9, 70 - 14 * time) for time in (0, 0.5, 1)]
    trail += [view(n / 4, 3.5, 95 - 14 * n / 4) for n in range(17, 26)]
    location = locate(trail, going_north()[0].route, fov=67, backwards=False)
    assert location.position.distance(HOME.moved(3.5, 95)) < 1


def test_a_time_lapse_is_placed_in_real_seconds():
    results = [
        replace(result, frame=replace(result.frame, time=result.frame.time / 10))
        for result in drive([Sign("stop", 60)], 3)
    ]
    (event,) = passed(results, clips=going_north(time_scale=10))
    assert event.sign_position.distance(HOME.moved(3.5, 60)) < 1.5


@pytest.mark.parametrize(("speed", "is_rear"), [(-14, True), (-3, False)])
def test_the_side_is_the_driver_s_for_a_rear_camera_and_while_reversing(speed, is_rear):
    """Either way the camera looks south, and has the sign to its right."""
    results = drive([Sign("stop", 2)], 10, speed=speed, seconds=6)
    (event,) = passed(results, clips=going_north(lambda time: -speed * time, backwards=is_rear))
    assert event.sign_position.distance(HOME.moved(-3.5, -2)) < 1.5
    assert event.side == ("left" if is_rear else "right")


WEAK = {
    "no GPS": (Sign("stop", 60), [Clip("van")]),
    "a receiver that stands still": (Sign("stop", 60), going_north(lambda time: 0)),
    "a log that has ended": (Sign("stop", 90), going_north(seconds=range(-9, 3))),
    "a glimpse from afar": (
        Sign("", 60, read=lambda size, _: size < 19 and ("stop", 0.9)),
        going_north(),
    ),
    "on a lorry ahead": (Sign("stop", 20, moves=lambda time: (0, 14 * time)), going_north()),
    "on a lorry that is caught up with": (
        Sign("stop", 20, moves=lambda time: (0, 12.5 * time)),
        going_north(fov=67),
    ),
}


@pytest.mark.parametrize("case", WEAK)
def test_weak_geometry_gives_no_position(case):
    sign, clips = WEAK[case]
    (event,) = passed(drive([sign], 30, seconds=8), clips=clips)
    assert (event.sign_latitude, event.sign_longitude, event.sign_error_m, event.side) == (
        None,
    ) * 4


def test_a_trail_is_bounded_and_a_wait_does_not_push_out_the_approach():
    trail = []
    for number in range(2000):
        extend_trail(trail, View(number / 30, 0, 0, 1 / (60 - min(number, 150) / 3)))
    assert len(trail) == MOST_VIEWS
    assert sum(view.time < 5 for view in trail) >= MOST_VIEWS - 3 and trail[-1].time == 1999 / 30
