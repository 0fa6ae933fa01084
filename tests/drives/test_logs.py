"""Which fixes a log gives, and which it does not."""

import math
import time

import pytest

from signsight import Route, SignSightError, read_log
from signsight_drives.gps.outliers import plausible
from signsight_drives.gps.route import METRES_A_DEGREE, Fix, Position
from tests.client.footage import NOON
from tests.drives.logs import gga, gll, gpx_of, nmea_of, north, rmc, sentence, zda

TRACK = north(range(40))
GPX, NMEA = gpx_of(TRACK), nmea_of(TRACK)
ELSEWHERE = [Fix(fix.time, Position(fix.position.latitude, 12)) for fix in TRACK]


def lost(fixes):
    """The seconds of TRACK that are missing. Every fix must be one of its own."""
    places = {fix.time: fix.position[:2] for fix in TRACK}
    assert [fix.position[:2] for fix in fixes] == [pytest.approx(places[f.time]) for f in fixes]
    return sorted(round(time - NOON) for time in places.keys() - {fix.time for fix in fixes})


@pytest.fixture
def read(tmp_path):
    def read(content, name="log.txt"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_log(str(tmp_path / name))

    return read


def replaced(*fixes):
    return list(({fix.time: fix for fix in TRACK} | {fix.time: fix for fix in fixes}).values())


WHOLE = {
    "gpx": GPX,
    "bom and crlf": GPX.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": GPX.encode("utf-16"),
    "latin-1": GPX.replace("<trk>", "<trk><name>Straße & Weg</name>").encode("latin-1"),
    "blank first line": "\n" + GPX,
    "no zone": GPX.replace("+00:00", ""),
    "another zone": GPX.replace("T12:", "T14:").replace("+00:00", ".000+02:00"),
    "prefixed": GPX.replace("<trkpt", "<g:trkpt").replace("</trkpt", "</g:trkpt"),
    "two files joined": gpx_of(TRACK[20:]) + gpx_of(TRACK[:20]),
    "one track twice": gpx_of(TRACK, TRACK[5:30]),
    "stray markup": GPX.replace("<trk>", "<trk><![x]><name><![CDATA[<b>]]></name>"),
    "reversed": gpx_of(TRACK[::-1]),
    "commented out": GPX.replace("<trk>", f"<!-- {gpx_of(ELSEWHERE)} --><trk>"),
    "nmea": NMEA,
    "nmea in utf-16": NMEA.encode("utf-16"),
    "nmea on one line": NMEA.replace("\r\n", "\r"),
    "nmea amid noise": b"\xff\0" + NMEA.replace("$", "[1711195201000]$").encode(),
    "no checksums": "\n".join(line[:-3] for line in NMEA.split()),
    "garmin": sentence("PGRMC,A,218.8,100,,,,,,A,3,1,2,4,30") + NMEA,
    "gga and zda": "".join(gga(fix) + zda(fix) for fix in TRACK),
    "gll and one rmc": "".join(map(gll, TRACK)) + rmc(TRACK[-1]),
}


@pytest.mark.parametrize("kind", WHOLE)
def test_a_log_is_told_by_its_content(read, kind):
    assert lost(read(WHOLE[kind], "a.gpx" if "$" in str(WHOLE[kind]) else "a.nmea")) == []


DAMAGED = {
    "cut short": (GPX[: GPX.rindex("<time>")], [39]),
    "empty latitude": (GPX.replace("48.0007000", ""), [7]),
    "unreadable time": (GPX.replace("12:00:07", "12:00:0x"), [7]),
    "no end tag": (GPX.replace("07+00:00</time></trkpt>", "07+00:00</time>"), [7]),
    "zero longitude": (gpx_of(replaced(Fix(NOON + 7, Position(48.0007, 0)))), [7]),
    "60 m spike": (gpx_of(replaced(Fix(NOON + 7, Position(48.0007, 11.0008)))), [7]),
    "first fix": (gpx_of(replaced(ELSEWHERE[0])), [0]),
    "last fix": (gpx_of(replaced(ELSEWHERE[39])), [39]),
    "a burst": (gpx_of(replaced(*ELSEWHERE[10:18])), range(10, 18)),
    "a wrong start": (gpx_of(replaced(*ELSEWHERE[:6])), range(6)),
    "stale place": (
        gpx_of(replaced(*(Fix(NOON + n, Position(45, 5)) for n in range(30)))),
        range(30),
    ),
    "a jump halfway": (gpx_of(replaced(*ELSEWHERE[20:])), range(40)),
    "overlapping tracks": (gpx_of(TRACK, ELSEWHERE[10:20]), range(10, 20)),
    "two receivers": (NMEA + nmea_of(ELSEWHERE), range(40)),
    "wrong checksum": (NMEA.replace("4800.04200", "4800.04300"), [7]),
    "absurd year": (NMEA + sentence("GPZDA,120000,1,1," + "9" * 30), []),
    "sentence cut short": (NMEA.replace(rmc(TRACK[7]), rmc(TRACK[7])[:-12] + "\n"), [7]),
    "every checksum wrong": (NMEA.replace(",20,", ",21,"), range(40)),
    "routes only": (GPX.replace("trkpt", "rtept"), range(40)),
}


@pytest.mark.parametrize("kind", DAMAGED)
def test_what_is_whole_is_kept_with_a_warning(read, kind, warnings):
    text, seconds = DAMAGED[kind]
    assert lost(read(text)) == list(seconds)
    assert f"GPS fixes kept: {len(TRACK) - len(seconds)}" in warnings()


@pytest.mark.parametrize(
    "unlocked",
    [
        rmc(TRACK[7], status="V"),
        rmc(TRACK[7], mode="N"),
        rmc(TRACK[7], mode="E"),
        rmc(TRACK[7]) + gga(TRACK[7], quality=0),
    ],
)
def test_a_fix_without_a_lock(read, unlocked):
    assert lost(read(NMEA.replace(rmc(TRACK[7]), unlocked))) == [7]


def test_nmea_across_midnight_in_the_south_west(read):
    midnight = NOON + 12 * 3600
    fixes = [Fix(midnight + n, Position(-33.5 - n / 1e4, -70.25)) for n in range(-2, 3)]
    found = read(zda(fixes[0]) + "".join(map(gga, fixes)))
    assert [(time, *at[:2]) for time, at in found] == [
        pytest.approx((time, *at[:2]), abs=1e-6) for time, at in fixes
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("<gpx><trk>", "cut short"),
        ('<gpx><trkpt lat="1" lon="2"/></gpx>', "track points have no times"),
        (GPX.replace("48.0", "48,0"), "48,0"),
        ("lat,lon\n1,2\n", "neither GPX nor NMEA"),
        (gga(TRACK[0]), "no date"),
    ],
    ids=range(5),
)
def test_an_unreadable_log_names_its_cause(read, text, cause):
    with pytest.raises(SignSightError, match=cause):
        read(text)


def test_noise_takes_no_longer_than_its_length():
    def seconds(count):
        noise = [Fix(n // 3, Position(n // 9 % 80, n % 3 * 50 + 1)) for n in range(count)]
        began = time.process_time()
        assert plausible([noise]) == []
        return time.process_time() - began

    assert seconds(9000) < 30 * seconds(900)


def test_a_route_gives_no_position_outside_itself_or_in_a_tunnel():
    places = {0: (1, 179.9999), 2: (1, -179.9999), 3: (0, 0), 100: (2, 9), 900: (2, 9.00001)}
    route = Route(Fix(time, Position(*place)) for time, place in places.items())
    assert route.at(1.5) == pytest.approx((1, -179.99995, 90))
    assert [route.at(time) for time in (-0.1, 3, 50, 900.1)] == [None] * 4
    assert route.at(500) == pytest.approx((2, 9.000005, None))  # parked


def test_a_gap_is_bridged_only_where_the_road_ran_straight():
    before = north(range(5))
    after = [Fix(NOON + 25 + n, Position(48.0015, 11.0015 + n * 1.5e-4)) for n in range(5)]
    assert Route(before + north(range(25, 30))).at(NOON + 15) == pytest.approx((48.0015, 11, 0))
    assert Route(before + after).at(NOON + 15) is None  # it turned east somewhere


def test_a_standing_vehicle_keeps_its_heading():
    places = [(1, 1), (1, 0.999), (1.00001, 0.999), (0.99999, 0.999, 17)]
    route = Route(Fix(time, Position(*place)) for time, place in enumerate(places))
    assert [route.at(time).heading for time in (1, 2, 3)] == pytest.approx([270] * 3)


def test_the_vehicles_speed():
    route = Route(Fix(n, Position(1 + n * n / METRES_A_DEGREE, 1)) for n in range(10))
    assert [route.speed(time) for time in (3, 4.5)] == pytest.approx([6, 9])
    assert [route.speed(time) for time in (-1, 9.5, math.inf)] == [None] * 3
    assert Route(route.fixes, hold=1.5).speed(10) == pytest.approx(17)


def test_a_live_routes_speed_follows_a_new_fix():
    start = Position(48, 9)
    route = Route([Fix(0, start), Fix(1, start.moved(10, 0))], hold=1.5)
    assert route.speed(1.75) == pytest.approx(10)
    route.add(Fix(2, start.moved(30, 0)))
    assert route.speed(1.75) == pytest.approx(20)
