import asyncio
import logging
import pickle
from collections import Counter
from dataclasses import replace
from itertools import chain
from types import SimpleNamespace
from unittest.mock import ANY

import msgspec
import pytest

from signsight import Clip, Detection, Frame, FrameResult, ServerError, SignSightError, SignWatcher
from signsight_drives.gps.route import Fix, Position, Route
from signsight_drives.limits.in_force import LimitInForce
from signsight_drives.tracking.tracker import MOST_TRACKS, Tracker
from signsight_drives.watcher import MOST_SOURCES
from tests.client.road import MODEL, Sign, drive, limits, passed, random_signs, waiting


def labels(results, **options):
    return [event.label for event in passed(results, **options)]


@pytest.mark.parametrize("rate", [3, 5, 10, 30, 60])
@pytest.mark.parametrize("speed", [5, 14, 30])
def test_each_sign_once_on_a_rough_ride(rate, speed):
    readable = mistakes = 0
    for seed in range(100, 100 + max(1, 40 // rate)):
        results = list(drive(random_signs(seed), rate, speed=speed, noise=1, seed=seed))
        reads = Counter(d.crop.rsplit(b" ", 1)[0] for r in results for d in r.detections)
        events = Counter(event.crop.rsplit(b" ", 1)[0] for event in passed(results))
        due = [sign for sign, count in reads.items() if count >= max(2, 0.3 * rate)]
        readable += len(due)
        mistakes += sum(events[sign] != 1 for sign in due)
    assert readable >= 12
    assert mistakes <= (0.04 if rate == 3 else 0.01) * readable


def test_stacked_signs_keep_their_ids_across_skipped_and_damaged_frames():
    results = [
        replace(result, detections=(), skipped=number % 2 == 0, error="damaged" * (number % 2))
        if number % 17 > 5
        else result
        for number, result in enumerate(drive([Sign("yield", 60, y=3.1), Sign("stop", 60)], 30))
    ]
    watcher = SignWatcher(MODEL)
    seen = {(d.label, d.track_id) for r in results for d in watcher.update(r).result.detections}
    assert len(seen) == len({track for _, track in seen}) == 2


@pytest.mark.parametrize("rate", [3, 30])
def test_a_wait_of_a_minute_is_one_event_though_a_lorry_passes(rate):
    sign = Sign("stop", 62, read=lambda _, time: None if 20 < time < 32 else ("stop", 0.9))
    (event,) = passed(drive([sign], rate, travelled=waiting, seconds=70))
    assert event.first_time < 3 and 65 < event.last_time < 66


@pytest.mark.parametrize("rate", [3, 30])
def test_a_far_sign_that_a_nearer_one_hides_for_a_while_is_one_event(rate):
    sign = Sign("stop", 45, read=lambda _, time: None if 1.5 < time < 5 else ("stop", 0.9))
    assert labels(drive([sign], rate, speed=6)) == ["stop"]


@pytest.mark.parametrize("travelled", [None, waiting])
def test_near_reads_correct_far_ones(travelled):
    def read(size, _):
        return "speed_limit_80" if size < 32 else "speed_limit_30", 0.95

    results = list(drive([Sign("", 80, read=read)], 10, travelled=travelled, seconds=72))
    events = list(SignWatcher(MODEL).events(results))
    assert [(event.state, event.label[-2:]) for event in events] == [
        ("confirmed", "80"),
        ("confirmed", "30"),
        ("passed", "30"),
    ]
    assert len({event.id for event in events}) == 1
    assert float(events[-1].crop.split()[-1]) > 90  # pixels wide
    assert limits(results) == [30]


def test_a_sign_that_proves_to_be_another_is_withdrawn():
    sign = Sign("", 70, read=lambda size, _: ("no_entry" if size < 25 else "no_trucks", 0.9))
    events = SignWatcher(MODEL).events(drive([sign], 10))
    assert [(e.state, e.label) for e in events] == [
        ("confirmed", "no_entry"),
        ("withdrawn", "no_entry"),
    ]


@pytest.mark.parametrize(
    "read",
    [
        lambda _, time: ("stop", 0.99) if round(time * 30) % 20 == 0 else None,
        lambda _, time: ("stop", 0.5),
    ],
    ids=["now and then", "weakly"],
)
def test_a_red_light_misread_through_a_wait_is_no_sign(read):
    assert labels(drive([Sign("", 62, read=read)], 30, travelled=waiting, seconds=70)) == []


def test_events_and_boxes_cover_the_same_signs_and_the_limit_needs_neither():
    names = ["speed_limit_90", "no_trucks", "stop", "town_entry"]
    results = list(drive([Sign(name, 60 * (n + 1)) for n, name in enumerate(names)], 5))
    for signs, expected in (((), ["speed_limit_90", "stop"]), ("all", names), ("stop", ["stop"])):
        watcher = SignWatcher(MODEL, signs=signs)
        boxes = {found.label for r in results for found in watcher.update(r).result.detections}
        assert labels(results, signs=signs) == expected
        assert boxes == set(expected)
        assert limits(results, signs=signs, country="DE") == [90, 50]


def reloaded(results, model, time):
    return [replace(r, model=model if r.frame.time >= time else MODEL) for r in results]


def test_a_reload_to_other_labels_and_scores_is_followed(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("signsight_drives"), "propagate", True)
    model = replace(MODEL, name="cones", labels=("cone",), default_signs=("cone",), min_score=0.4)
    signs = [Sign("speed_limit_80", 50), Sign("stop", 120)]
    signs.append(Sign("", 200, read=lambda *_: ("cone", 0.5)))
    results = reloaded(drive(signs, 5), model, time=8.3)  # as the stop sign leaves the frame
    assert labels(results) == ["speed_limit_80", "stop", "cone"]
    assert "now cones, which does not report end_of_all_limits" in caplog.text
    assert limits(results) == [80, None]
    with pytest.raises(SignSightError, match="no sign named 'stop'"):
        labels(results, signs="stop")


def test_a_reload_to_more_labels_keeps_the_limit():
    model = replace(MODEL, labels=(*MODEL.labels, "cone"))
    assert limits(reloaded(drive([Sign("speed_limit_80", 50)], 5, seconds=9), model, 7)) == [80]


@pytest.mark.parametrize("rate", [3, 5, 30])
@pytest.mark.parametrize("speed", [5, 14, 30])
def test_a_rear_camera_is_told_by_its_signs_and_never_sets_a_limit(rate, speed):
    for seed in range(30 // rate):
        signs = [replace(s, label="speed_limit_80", z=30 - s.z) for s in random_signs(seed, 4)]
        seconds = (60 - signs[-1].z) / speed
        results = list(drive(signs, rate, speed=-speed, seconds=seconds, noise=1, seed=seed))
        assert limits(results) == []
        if speed / rate < 10:  # or a sign is seldom seen twice running
            assert passed(results)[-1].backwards


@pytest.mark.parametrize("rate", [5, 30])
def test_even_the_first_sign_of_a_rear_camera_faces_backward(rate):
    results = list(drive([Sign("speed_limit_80", 1)], rate, speed=-14, seconds=8))
    assert [event.to_record()["facing"] for event in passed(results)] == ["backward"]
    watcher = SignWatcher(MODEL)
    assert [watcher.update(result).backwards for result in results][-1]


@pytest.mark.parametrize("rate", [5, 30])
@pytest.mark.parametrize("is_named", [True, False])
def test_a_rear_camera_sets_no_limit_while_its_vehicle_reverses(rate, is_named):
    def travelled(time):
        return -14 * min(time, 10) + 3 * max(0, time - 10)

    signs = [Sign("stop", 0), Sign("yield", -50), Sign("speed_limit_30", -120)]
    results = list(drive(signs, rate, travelled=travelled, seconds=22))
    clips = [Clip("van", backwards=is_named)]
    assert limits(results, clips=clips) == []
    assert {event.backwards for event in passed(results, clips=clips)} == {True}


@pytest.mark.parametrize("rate", [5, 30])
def test_a_front_camera_that_begins_by_reversing_stays_a_front_camera(rate):
    def travelled(time):
        return -2 * min(time, 8) + 10 * max(0, time - 8)

    signs = [Sign("speed_limit_30", 8), Sign("stop", 14, x=-3), Sign("speed_limit_80", 70)]
    results = list(drive(signs, rate, travelled=travelled, seconds=20))
    assert limits(results) == [30, 80]
    assert [event.backwards for event in passed(results)] == [False] * 3


def test_cameras_that_take_turns_are_tracked_apart():
    cameras = [drive([Sign("stop", 50)], 5, source=name) for name in "ab"]
    events = passed(chain.from_iterable(zip(*cameras, strict=True)))
    assert [(event.camera, event.track_id) for event in events] == [("a", 1), ("b", 1)]
    assert events[0].id != events[1].id


def test_ids_follow_the_footage_wherever_its_card_is_mounted(tmp_path):
    def ids(mount, footage):
        path = tmp_path / mount / "0001.mp4"
        path.parent.mkdir()
        path.write_bytes(footage)
        results = drive(random_signs(1), 5, source=str(path))
        return [event.id for event in passed(results, clips=[Clip(str(path), camera=mount)])]

    first = ids("card", b"Monday")
    assert len(set(first)) == len(first) > 10
    assert ids("card1", b"Monday") == first
    assert not set(ids("card2", b"Friday")) & set(first)


def test_a_sign_in_view_is_recorded_when_the_stream_fails():
    def results():
        yield from drive([Sign("stop", 50)], 5, seconds=2)
        raise ServerError("gone")

    async def results_async():
        for result in results():
            yield result

    async def gather():
        async for event in SignWatcher(MODEL).events_async(results_async()):
            states.append(event.state)

    states = []
    with pytest.raises(ServerError):
        states.extend(event.state for event in SignWatcher(MODEL).events(results()))
    with pytest.raises(ServerError):
        asyncio.run(gather())
    assert states == ["confirmed", "passed"] * 2


def test_a_bad_frame_does_not_pass_in_silence(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("signsight_drives"), "propagate", True)
    assert passed([FrameResult(Frame(b"", source="gone.mp4"), error="no such file")]) == []
    assert "gone.mp4, frame 0: no such file" in caplog.text
    passed([FrameResult(Frame(b"", source="busy.mp4"), 64, 64, truncated=True)])
    assert "busy.mp4, frame 0: too many signs" in caplog.text


def test_frames_without_times_are_refused():
    results = [FrameResult(Frame(b"", number=number), 64, 64) for number in range(2)]
    with pytest.raises(SignSightError, match="each frame's time"):
        passed(results)


def test_state_is_bounded():
    def size(results):
        watcher = SignWatcher(MODEL)
        for result in results:
            watcher.update(result)
        return len(pickle.dumps([(d.tracker, d._starts, d.in_force) for d in drives(watcher)]))

    def drives(watcher):
        return watcher._drives.values()

    def gantries(count):
        signs = [Sign("speed_limit_80", 30 * n, x) for n in range(2, count) for x in (-3, 3)]
        return drive(signs, 3)

    def specks(count):
        for n in range(count):
            box = n * 37 % 1200, n * 91 % 700, n * 37 % 1200 + 9, n * 91 % 700 + 9
            yield FrameResult(Frame(b"", n / 1e4), 1280, 720, (Detection(str(n), 0.5, box),))

    def misreadings(count):
        return drive(
            [Sign("", 20, read=lambda _, time: (f"{time:5}", 0.9))], 1, speed=0, seconds=count
        )

    def sources(count):
        return (FrameResult(Frame(b"", 0, f"{n:5}"), 64, 64) for n in range(count))

    counts = {gantries: 20, specks: MOST_TRACKS + 9, misreadings: 20, sources: MOST_SOURCES}
    for results, count in counts.items():
        assert size(results(3 * count)) < 1.1 * size(results(count))


def test_a_drive_goes_on_the_same_from_its_tracks_and_limit_as_plain_data():
    signs = [Sign("town_entry", 40), *random_signs(3), Sign("end_of_all_limits", 700)]
    kept, carried = (SignWatcher(MODEL, country="DE") for _ in range(2))
    for result in drive(signs, 5, noise=1):
        assert carried.update(result) == replace(kept.update(result), clip=ANY)
        state = carried._drives["van"]
        packed = msgspec.msgpack.encode((state.tracker, state.in_force))
        assert len(packed) < 8000
        state.tracker, state.in_force = msgspec.msgpack.decode(
            packed, type=tuple[Tracker, LimitInForce]
        )


def test_a_live_source_is_dated_by_its_promptest_frame(monkeypatch):
    def ever_later():
        for result in drive([Sign("stop", 50)], 5, seconds=2):
            clock.time = lambda seconds=result.frame.time: 1000 + 2 * seconds
            yield result

    monkeypatch.setattr("signsight_drives.clips.time", clock := SimpleNamespace())
    route = Route(Fix(1000 + second, Position(48 + second / 1000, 11)) for second in range(9))
    (event,) = passed(ever_later(), clips=[Clip("van", is_live=True, route=route)])
    assert event.utc.timestamp() == pytest.approx(1001.8, abs=0.01)
    assert event.position == pytest.approx((48.0018, 11, 0))
