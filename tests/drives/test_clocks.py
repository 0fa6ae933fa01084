"""When each clip began, by the evidence that each kind of camera leaves."""

from dataclasses import replace
from pathlib import PurePath

import pytest

from signsight import Clip, Route
from signsight_core.errors import SettingError
from signsight_drives.clocks.dating import date_recordings
from signsight_drives.clocks.evidence import Overrides, Recording, Stamp
from signsight_drives.clocks.joins import group_into_drives, offsets
from signsight_drives.clocks.routes import why_unplaced
from signsight_drives.gps.embedded import EmbeddedTrack
from signsight_drives.gps.route import Fix, Position
from signsight_drives.names import parse_name
from signsight_drives.times import HOUR, ROLLOVER
from tests.client.footage import NOON
from tests.drives.logs import north

PHONE, ALL_DAY = north(range(-100, 200)), north(range(-4 * HOUR, 4 * HOUR, 10))
LOCAL = 2 * HOUR


def clip(name, created=None, *, seconds=10, log=(), track=(), scale=None, **fields):
    """`created` and the fixes' times are seconds from noon. `scale` synchronises the track."""
    fixes = north(track)
    sample_times = {fix.time: (fix.time - fixes[0].time) / scale for fix in fixes if scale}
    return Recording(
        PurePath(f"card/{name}.mp4"),
        seconds,
        None if created is None else NOON + created,
        track=EmbeddedTrack(fixes, sample_times),
        sidecar=north(log),
        backwards=parse_name(PurePath(name)).is_rear,
        **fields,
    )


def outcomes(recordings, gps=None, **options):
    """For each clip, its start in seconds from noon, or why it has no positions."""
    route, found = gps and Route(gps), []
    for timing in date_recordings(recordings, Overrides(route=route, **options))[0]:
        timing.apply_to(dated := Clip("a"))
        found.append(why_unplaced(timing, route) or timing.start - NOON)
        if position := dated.position(2):
            assert position[:2] == pytest.approx((48 + (dated.utc(2) - NOON) / 1e4, 11), abs=1e-6)
    return found


DATED = {
    "creation time": ([clip("a", 5)], {"gps": PHONE}, [5]),
    "offset": ([clip("a", LOCAL)], {"gps": PHONE, "clock_offset": -LOCAL}, [0]),
    "start": ([clip("a", LOCAL)], {"gps": PHONE, "start": NOON}, [0]),
    "name and offset": ([clip("20240323_140000")], {"gps": PHONE, "clock_offset": -LOCAL}, [0]),
    "name of a copy": (
        [clip("240323_140000", 99_999)],
        {"gps": PHONE, "clock_offset": -LOCAL},
        [0],
    ),
    "first fix and offset": ([clip("a", log=range(600))], {"clock_offset": 30}, [30]),
    "log as long": ([clip("a", log=range(11))], {}, [0]),
    "log nearly as long": ([clip("a", log=range(8))], {}, [0]),
    "given log as long": ([clip("1"), clip("2")], {"gps": north(range(21))}, [0, 10]),
    "the same, local": ([clip("a", LOCAL)], {"gps": north(range(11))}, [0]),
    "the same, at its end": ([clip("a", 10)], {"gps": north(range(11))}, [0]),
    "clock agrees to a second": ([clip("a", 1, log=range(11))], {}, [1]),
    "clock has drifted": ([clip("a", 6, log=range(11))], {}, [0]),
    "late lock, local": ([clip("a", 5.5 * HOUR, log=range(6, 10))], {}, [0]),
    "late lock, at its end": ([clip("a", LOCAL + 10, track=range(1, 5))], {}, [0]),
    "logs pin it together": (
        [clip("1", 44, log=range(5)), clip("2", 54, log=range(15, 21))],
        {},
        [0, 10],
    ),
    "a logger's long sidecar": ([clip("a", 0, log=range(-50, 50))], {}, [0]),
    "it began late": ([clip("a", 0, log=range(4, 50))], {}, [0]),
    "name and end": ([clip("VID_20240323_140000", 10)], {"gps": ALL_DAY}, [0]),
    "android": ([clip("a", 10, stamp=Stamp.UTC_END)], {"gps": PHONE}, [0]),
    "ends, by their spacing": ([clip("1", 60, seconds=60), clip("2", 70)], {"gps": PHONE}, [0, 60]),
    "shared time": ([clip("p2", 0), clip("p1", 0), clip("p3", 0)], {"gps": PHONE}, [10, 0, 20]),
    "shared time, names": (
        [clip("20240323_140000", 0), clip("20240323_140100", 0)],
        {"gps": PHONE},
        [0, 60],
    ),
    "gopro chapters": (
        [clip("GOPR0007", 0), clip("GOPR0008", 90), clip("GP010007", 0)],
        {"gps": PHONE},
        [0, 90, 10],
    ),
    "two lenses": ([clip("cam1", 0), clip("cam2", 0)], {"gps": PHONE}, [0, 0]),
    "own track beside a log": ([clip("a", 500, track=range(10), scale=1)], {"gps": ALL_DAY}, [0]),
    "own track where the log ends": ([clip("a", track=range(300, 310))], {"gps": PHONE}, [300]),
    "a fix from before power-off": ([clip("a", track=[-9000, *range(10)])], {}, [0]),
    "the rear lens": (
        [clip("20240323_140007_NF", log=range(11)), clip("20240323_140008_NR")],
        {},
        [0, 1],
    ),
    "a later drive": (
        [
            clip("20240323_140007", LOCAL + 7, track=range(11)),
            clip("20240323_150007", 3 * HOUR + 7),
        ],
        {"gps": ALL_DAY},
        [0, HOUR],
    ),
    "numbers between two logs": (
        [clip("1", log=range(11)), clip("2"), clip("3", log=range(20, 31))],
        {},
        [0, 10, 20],
    ),
    "summer time begins": (
        [clip("20240323_015955"), clip("20240323_030005"), clip("20240323_030015")],
        {"gps": PHONE, "clock_offset": 10 * HOUR},
        [-5, 5, 15],
    ),
    "summer time ends": (
        [clip("20240323_025955"), clip("20240323_020005")],
        {"gps": PHONE, "clock_offset": 9 * HOUR},
        [-5, 5],
    ),
    "a name in UTC": ([clip("20240323_120000")], {"gps": PHONE}, [0]),
    "another clip's sidecar": (
        [
            clip("1", 0, log=range(11)),
            clip("2", 10, log=range(11)),
            clip("3", 20, log=range(20, 31)),
        ],
        {},
        [0, 10, 20],
    ),
    "week rollover": ([clip("a", 0)], {"gps": north(range(-50, 50), -ROLLOVER)}, [0]),
}


@pytest.mark.parametrize("case", DATED)
def test_what_the_evidence_settles(case):
    recordings, options, starts = DATED[case]
    assert outcomes(recordings, **options) == pytest.approx(starts)


ELSEWHERE = [Fix(fix.time, Position(fix.position.latitude, 12)) for fix in PHONE]
UNDECIDED = {
    "no clock": ([clip("a", log=range(600))], None, "Give --start"),
    "a name alone": ([clip("20240323_140000")], PHONE, "fits -7200"),
    "local time misses the log": ([clip("a", LOCAL)], PHONE, "begins -7300 s"),
    "local time in a long log": ([clip("20240323_140000", LOCAL)], ALL_DAY, "unknown zone"),
    "so does a gopro": (
        [clip("GH010001", LOCAL, stamp=Stamp.LOCAL_START)],
        ALL_DAY,
        "unknown zone",
    ),
    "name against creation": ([clip("20240323_120000", 77)], PHONE, "does not bear out"),
    "drift and a late lock": ([clip("a", 40, log=range(6, 10))], None, "no time zone explains"),
    "first chapter missing": ([clip("GH020001", 0)], PHONE, "earlier chapters"),
    "a part missing": ([clip("p1", 0), clip("p3", 0)], PHONE, "shares its creation time"),
    "parts without numbers": ([clip("out", 0), clip("back", 0)], PHONE, "shares its creation time"),
    "copied together": ([clip("1", 0), clip("2", 1)], PHONE, "overlaps another clip"),
    "one log for two drives": ([clip("a"), clip("b")], north(range(11)), "Give --start"),
    "another van's log": ([clip("a", 0, track=range(10))], ELSEWHERE, "different places"),
    "an end, or a pause": ([clip("1", 0), clip("2", 20, seconds=20)], PHONE, "start or its end"),
    "a clock known to be off": (
        [clip("1", -86_400 + 70, track=range(-86_400, -86_390)), clip("9", 70)],
        PHONE,
        "needed -70 s",
    ),
    "a gap": ([clip("a", 0)], north([-99, -98, 98, 99]), "falls in a gap"),
    "a time-lapse by name": ([clip("LA20240323-120000-000001F", 0)], PHONE, "--time-scale"),
    "a track of odd length": ([clip("a", 0, track=range(76))], None, "--time-scale"),
}


@pytest.mark.parametrize("case", UNDECIDED)
def test_what_it_cannot_settle_is_explained(case):
    recordings, gps, why = UNDECIDED[case]
    assert why in outcomes(recordings, gps)[-1]


def test_the_option_that_is_named_settles_it():
    assert outcomes([clip("20240323_140000", LOCAL)], ALL_DAY, clock_offset=-LOCAL) == [0]
    assert outcomes([clip("GH020001", 0)], PHONE, start=NOON + 9) == [9]
    assert outcomes([clip("a_timelapse", 0)], PHONE, time_scale=5) == [0]
    wrong = replace(clip("a", 0), track=EmbeddedTrack(ELSEWHERE[100:111]))
    assert outcomes([wrong], PHONE, clock_offset=0) == [0]
    with pytest.raises(SettingError, match="one drive"):
        outcomes([clip("a"), clip("20240323_140000_NF")], PHONE, start=NOON)


@pytest.mark.parametrize(
    ("recordings", "scale"),
    [
        ([clip("a", track=range(50), scale=5)], 5),
        ([clip("a", seconds=40, track=range(10), scale=0.25)], 0.25),
        ([clip("a", track=range(150))], 15),
        ([clip("VID_20240323_120000", 50, log=range(51))], 5),
        ([clip("20240323_115910", log=range(-50, 1)), clip("20240323_120000", log=range(51))], 5),
        ([clip("a", 50, stamp=Stamp.UTC_END, time_scale=5, log=range(-99, 99))], 5),
        ([clip("a", 0, log=range(51))], 1),
    ],
)
def test_video_time_need_not_be_real_time(recordings, scale):
    date_recordings(recordings, Overrides())[0][-1].apply_to(dated := Clip("a"))
    assert dated.utc(8) - NOON == pytest.approx(8 * scale)
    assert dated.position(8) == pytest.approx((48 + 8 * scale / 1e4, 11, 0))
    assert dated.speed(8) == pytest.approx(11.12, abs=0.01)


def test_a_recording_that_was_paused():
    fixes = north([*range(7), *range(100, 103)])
    track = EmbeddedTrack(fixes, {fix.time: second for second, fix in enumerate(fixes)})
    (timing,), _ = date_recordings([replace(clip("a"), track=track)], Overrides())
    timing.apply_to(dated := Clip("a"))
    assert [dated.position(at).latitude for at in (2, 8)] == pytest.approx([48.0002, 48.0101])


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("20240323_120000_NF 20240323_120010_EF 20240323_130000_NF", [[0, 10], [0]]),
        ("20240323_120000_001F 20240323_120000_002R 20240323_120010_003F", [[0, 10], [0]]),
        ("20240323_120000_01_N_A 20240323_120010_02_E_A", [[0, 10]]),
        ("2024_0323_120000 2024_0323_120009 2024_0323_120018", [[0, 9, 18]]),
        ("20240323_235955 20240324_000005", [[0, 10]]),
        ("20240323_120000_1 20240323_120000_2", [[0], [0]]),
        ("FILE0009 FILE0010 FILE0012", [[0, 10], [0]]),
        ("GX010001 GX010002 GX020001", [[0, 10], [0]]),
        ("home work", [[0], [0]]),
    ],
)
def test_consecutive_clips(names, expected):
    timings, _ = date_recordings([clip(name) for name in names.split()], Overrides())
    assert [offsets(drive) for drive in group_into_drives(timings)] == expected


def test_a_rear_cameras_names():
    rear = """
        20240323_120000_NR 20240323_120000_IR 20240323_120000_TR 2024_0323_120000_001R
        2024_0323_120000_0001PR 2024_0323_120000_I REC_2024_03_23_12_00_47_R REC_20240323_120000_R
        20240323_120000_00001_N_C 2024_03_23_120000_E_B NO20240323-120000-000001B FILE0001_R
        240323_120000_001_RH 240323_120000_001_RL Rear/a Back/a 12-00-00-back 12-00-00-rear_view
        12-00-00-left_repeater van_rear_2
    """
    front = """
        20240323_120000_NF 20240323_120000_IF 20240323_120000_RF REC_2024_03_23_12_00_47_F
        20240323_120000_00001_N_A 240323_120000_001_FH 12-00-00-front 12-00-00-left_pillar
        drive_back FILE0001 GRMN0001 TOUR rearranged 4k_HDR rear/front/a trip_2024_B take_12_R
    """
    names = (rear + front).split()
    assert [name for name in names if parse_name(PurePath(f"{name}.mp4")).is_rear] == rear.split()


@pytest.mark.parametrize(
    "name",
    [
        "PXL_20240323_120000123",
        "240323_120000_001_FH",
        "FILE240323-120000F",
        "2024-03-23 at 12.00.00",
    ],
)
def test_the_time_in_a_name(name):
    assert parse_name(PurePath(f"{name}.mp4")).time == NOON
