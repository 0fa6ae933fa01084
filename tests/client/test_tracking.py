import asyncio
import logging
import pickle
from collections import Counter
from dataclasses import replace
from itertools import chain
from types import SimpleNamespace

import pytest

from signsight import Clip, Detection, Frame, FrameResult, ServerError, SignSightError, SignWatcher
from signsight_drives.gps.route import Fix, Position, Route
from signsight_drives.tracking.tracker import MOST_TRACKS
from signsight_drives.watcher import MOST_SOURCES
from tests.client.road import MODEL, Sign, drive, passed, random_signs


def labels(results, **options):
    return [event.label for event in passed(results, **options)]


def limits(results, **options):
    """The limit in force, each time that it changes."""
    watcher, changes = SignWatcher(MODEL, **options), [None]
    for result in results:
        if (limit := watcher.update(result).limit) != changes[-1]:
            changes.append(limit)
    return changes[1:]


def waiting(time):
    """Metres travelled: 50, a minute's wait, and on again."""
    return 10 * (min(time, 5) + max(0, time - 65))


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


def test_events_cover_all_limits_but_boxes_only_what_was_asked():
    names = ["speed_limit_90", "no_trucks", "stop", "end_of_speed_limit"]
    results = list(drive([Sign(name, 60 * (n + 1)) for n, name in enumerate(names)], 5))
    assert labels(results) == ["speed_limit_90", "stop", "end_of_speed_limit"]
    assert labels(results, signs="all") == names
    assert labels(results, signs="stop") == ["stop"]
    assert limits(results, signs="stop") == [90, None]
    watcher = SignWatcher(MODEL)
    assert {d.label for r in results for d in watcher.update(r).result.detections} == {"stop"}


def unsure(_, time):
    return f"speed_limit_{(30, 90)[round(time * 10) % 2]}", 0.5


@pytest.mark.parametrize(
    ("then", "expected"),
    [
        ([Sign("speed_limit_30", 150)], [80, 30]),
        ([Sign("speed_limit_90", 150), Sign("speed_limit_30", 175)], [80, 90, 30]),
        ([Sign("end_of_speed_limit", 150)], [80, None]),
        ([Sign("end_of_all_limits", 150)], [80, None]),
        ([Sign("", 150, read=unsure)], [80, None]),
        ([Sign("", 150, read=lambda *_: ("speed_limit_30", 0.4))], [80, None]),
        ([Sign("", 150, read=lambda *_: ("speed_limit_80", 0.4))], [80]),
        ([Sign("speed_limit_30", 150), Sign("speed_limit_90", 150, y=3.1)], [80, None]),
        ([Sign("speed_limit_30", 150), Sign("speed_limit_90", 150, x=-14)], [80, None]),
        ([Sign("speed_limit_30", 150), Sign("speed_limit_30", 150, x=-14)], [80, 30]),
        ([Sign("stop", 150)], [80]),
    ],
)
def test_the_limit_in_force(then, expected):
    assert limits(drive([Sign("speed_limit_80", 60), *then], 10)) == expected


def test_a_limit_begins_as_its_sign_is_passed_and_goes_stale():
    watcher = SignWatcher(MODEL)
    updates = map(watcher.update, drive([Sign("speed_limit_80", 70)], 5, seconds=200))
    times = [update.result.frame.time for update in updates if update.limit == 80]
    assert times[0] == pytest.approx(70 / 14, abs=0.5)
    assert times[-1] == pytest.approx(times[0] + 180, abs=1)


def test_a_limit_is_forgotten_when_the_camera_has_been_blind():
    results = drive([Sign("speed_limit_80", 70)], 5, seconds=30)
    assert limits(result for result in results if not 10 < result.frame.time < 20) == [80, None]


@pytest.mark.parametrize("is_marked", [True, False])
def test_a_rear_camera_sets_no_limit(is_marked):
    results = list(drive([Sign("speed_limit_80", 1)], 5, speed=-14, seconds=8))
    clips = [Clip("van", backwards=is_marked)]
    assert labels(results, clips=clips) == ["speed_limit_80"]
    assert limits(results, clips=clips) == []


def test_cameras_that_take_turns_are_tracked_apart():
    cameras = [drive([Sign("stop", 50)], 5, source=name) for name in "ab"]
    events = passed(chain.from_iterable(zip(*cameras, strict=True)))
    assert [(event.camera, event.track_id) for event in events] == [("a", 1), ("b", 1)]
    assert events[0].id != events[1].id


def test_ids_are_the_same_on_every_run():
    first, second = ([event.id for event in passed(drive(random_signs(1), 5))] for _ in range(2))
    assert first == second and len(set(first)) == len(first) > 10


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
    monkeypatch.setattr(logging.getLogger("signsight_client"), "propagate", True)
    assert passed([FrameResult(Frame(b"", source="gone.mp4"), error="no such file")]) == []
    assert "gone.mp4, frame 0: no such file" in caplog.text


def test_frames_without_times_are_refused():
    results = [FrameResult(Frame(b"", number=number), 64, 64) for number in range(2)]
    with pytest.raises(SignSightError, match="each frame's time"):
        passed(results)


def test_state_is_bounded():
    def size(results):
        watcher = SignWatcher(MODEL)
        for result in results:
            watcher.update(result)
        return len(
            pickle.dumps([(d.tracker.tracks, d._origins, d._limit) for d in drives(watcher)])
        )

    def drives(watcher):
        return watcher._drives.values()

    def gantries(count):
        signs = [Sign("speed_limit_80", 30 * n, x) for n in range(2, count) for x in (-3, 3)]
        return drive(signs, 3)

    def specks(count):
        for n in range(count):
            box = n * 37 % 1200, n * 91 % 700, n * 37 % 1200 + 9, n * 91 % 700 + 9
            yield FrameResult(Frame(b"", n / 1e4), 1280, 720, (Detection(str(n), 0.9, box),))

    def sources(count):
        return (FrameResult(Frame(b"", 0, f"{n:5}"), 64, 64) for n in range(count))

    for results, count in ((gantries, 20), (specks, MOST_TRACKS + 9), (sources, MOST_SOURCES)):
        assert size(results(3 * count)) < 1.1 * size(results(count))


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
