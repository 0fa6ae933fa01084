"""Whatever befalls a drive's clips, clocks and logs, a sign is in its place or has a warning."""

import math
import random
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import PurePath

import pytest

from signsight import Clip, Route, read_log
from signsight_drives.clocks.dating import date_recordings
from signsight_drives.clocks.evidence import Overrides, Recording, Stamp
from signsight_drives.clocks.routes import why_unplaced
from signsight_drives.gps.embedded import EmbeddedTrack
from signsight_drives.gps.outliers import plausible
from signsight_drives.gps.route import METRES_A_DEGREE, Fix, Position
from signsight_drives.times import HOUR, ROLLOVER, posix_time
from tests.drives.logs import gpx_of, nmea_of

DRIVES = 400
TOLERANCE_METRES = 30
ORIGINS = [(48, 11), (-16.8, 179.999), (64, -21.9), (-33.9, 151.2)]
STARTS = ["2025-06-01T12:00:00", "2024-12-31T23:59:30", "2025-03-30T00:59:40"]
ZONES = [0, HOUR, 2 * HOUR, -8 * HOUR, 5.5 * HOUR, 13 * HOUR]
FAULTS = ["dropout", "late lock", "spike", "zero", "stale", "overlap", "cut short", "garbled"]


class Road:
    """It winds, and the van's speed swings between about 7 and 23 m/s."""

    def __init__(self, rng):
        self.start, self._origin = posix_time(rng.choice(STARTS)), rng.choice(ORIGINS)
        self._phase = rng.uniform(0, 7)

    def at(self, time):
        time -= self.start
        east = 15 * time + 65 * math.sin(time / 9 + self._phase)
        north = 80 * math.sin(time / 11 - self._phase)
        latitude, longitude = self._origin
        longitude += east / METRES_A_DEGREE / math.cos(math.radians(latitude))
        return Position(latitude + north / METRES_A_DEGREE, (longitude + 180) % 360 - 180)

    def fixes(self, start, end):
        return [Fix(time, self.at(time)) for time in range(math.ceil(start), math.ceil(end))]


def moved(fix, degrees):
    return Fix(fix.time, fix.position._replace(latitude=fix.position.latitude + degrees))


def disturbed(fixes, fault, rng):
    """The tracks that a receiver with that fault records."""
    fixes, at = list(fixes), rng.randrange(1, len(fixes) - 1)
    if fault == "dropout":
        del fixes[at : at + rng.choice([4, 12, 25, 50])]
    elif fault == "late lock":
        del fixes[: max(at, 5)]
    elif fault == "spike":
        fixes[at] = moved(fixes[at], rng.choice([0.0006, 0.005, 0.9]))
    elif fault == "zero":
        fixes[at] = Fix(fixes[at].time, fixes[at].position._replace(longitude=0))
    elif fault == "stale":  # the last known place, until there is a lock
        frozen = moved(fixes[0], 0.5).position
        fixes[: max(at, 5)] = [Fix(fix.time, frozen) for fix in fixes[: max(at, 5)]]
    elif fault == "overlap":
        return [fixes, [moved(fix, 0.3) for fix in fixes[at : at + 20]]]
    return [fixes]


def logged(fixes, fault, rng, path):
    """Through a real file."""
    tracks = disturbed(fixes, fault, rng)
    text = gpx_of(*tracks) if len(tracks) > 1 or rng.random() < 0.5 else nmea_of(tracks[0])
    at = rng.randrange(len(text) // 2, len(text) * 3 // 4)
    if fault == "cut short":
        text = text[:at]
    elif fault == "garbled":
        text = text[:at] + rng.choice(["7", "\0" * 40, "#"]) + text[at + 1 :]
    path.write_text(text)
    return read_log(path)


@dataclass
class Filmed:
    recording: Recording
    start: float
    time_scale: float
    is_intact: bool
    """Its own log runs from end to end without a fault."""


def film(seed, scratch):
    """Leaves out only what no evidence could reveal, as docs/gps.md lists it."""
    rng = random.Random(seed)
    road, zone, count = Road(rng), rng.choice(ZONES), rng.randint(1, 4)
    own = rng.choice([None, None, "sidecar", "track", "synchronised track"])
    naming = rng.choice(["time", "time", "number", "chapter"])
    stamping = rng.choice(["start", "end", "local", "local end", "shared", "copied", None])
    faults = [rng.choice([None, None, *FAULTS]) for _ in range(count)]
    has_witness = own == "synchronised track" or (own and None in faults)
    if naming != "time" and not has_witness and stamping in ("local", "local end", "copied"):
        stamping = None
    drift = rng.choice([0, 0, 7, -45, 3 * 86_400 + 500]) if own and None in faults else 0
    time_scale = rng.choice([1, 1, 1, 5, 0.25]) if own == "synchronised track" else 1
    early = ROLLOVER * (rng.random() < 0.15 and (naming == "time" or stamping is not None))
    lengths = [rng.choice([20, 30])] * count
    lengths[-1] -= rng.choice([0, 8])
    filmed, start = [], road.start + rng.random() * 0.3
    for number, (length, fault) in enumerate(zip(lengths, faults, strict=True)):
        clock = math.floor(start + drift)
        name = {
            "time": f"{datetime.fromtimestamp(clock + zone, UTC):%Y%m%d_%H%M%S}_NF",
            "number": f"FILE{number + 9:04}",
            "chapter": f"GH{number + 1:02}0042",
        }[naming]
        created = {
            "start": clock,
            "end": clock + length,
            "local": clock + zone,
            "local end": clock + zone + length,
            "shared": road.start + drift,
            "copied": road.start + 40_000 + 2 * number,
        }.get(stamping)
        fixes = [Fix(time - early, at) for time, at in road.fixes(start, start + length)]
        track, sidecar = EmbeddedTrack(), ()
        if own == "sidecar":
            sidecar = logged(fixes, fault, rng, scratch)
        elif own:
            seconds = {fix.time: (fix.time + early - start) / time_scale for fix in fixes}
            kept = plausible(disturbed(fixes, fault, rng))
            track = EmbeddedTrack(kept, seconds if own == "synchronised track" else {})
        is_android = stamping == "end" and naming != "time" and not has_witness
        stamp = Stamp.UTC_END if is_android else Stamp.UNKNOWN
        path = PurePath(f"card/{name}.mp4")
        recording = Recording(path, length / time_scale, created, stamp, None, track, sidecar)
        filmed.append(Filmed(recording, start, time_scale, bool(own) and fault is None))
        start += length
    route = None
    if not own or rng.random() < 0.3:
        fixes = road.fixes(road.start - rng.choice([0, 40]), start + rng.choice([0, 45]))
        fixes = [Fix(time - early, at) for time, at in fixes]
        route = Route(logged(fixes, rng.choice([None, *FAULTS]), rng, scratch))
        is_clockless = naming != "time" and stamping is None
        if is_clockless and is_as_long_by_chance(route.fixes, road.start, start):
            route = None
    rng.shuffle(filmed)
    return road, filmed, route


def is_as_long_by_chance(fixes, start, end):
    is_as_long = fixes and abs(fixes[-1].time - fixes[0].time - (end - start)) <= 3.5
    return is_as_long and abs(fixes[0].time - start) > 1


def check(seed, scratch, caplog):
    """Returns whether each sign was placed."""
    road, filmed, route = film(seed, scratch)
    timings, _ = date_recordings([one.recording for one in filmed], Overrides(route=route))
    placed = []
    for one, timing in zip(filmed, timings, strict=True):
        timing.apply_to(clip := Clip(str(one.recording.path)))
        caplog.clear()
        for share in (0.1, 0.3, 0.5, 0.7, 0.9):
            seconds = share * one.recording.seconds
            position = clip.sign_position(seconds)
            placed.append(position is not None)
            if position:
                truth = road.at(one.start + seconds * one.time_scale)
                assert position.distance(truth) <= TOLERANCE_METRES, seed
            else:
                assert caplog.records or why_unplaced(timing, route) or not has_log(one, route), (
                    seed
                )
                assert route or not one.is_intact, seed
    return placed


def has_log(one, route):
    return (route and route.fixes) or one.recording.sidecar or one.recording.track.fixes


@pytest.mark.usefixtures("warnings")
def test_a_sign_is_in_its_place_or_has_a_warning(tmp_path, caplog):
    placed = [sign for seed in range(DRIVES) for sign in check(seed, tmp_path / "log", caplog)]
    assert 2 / 3 < sum(placed) / len(placed) < 1  # refusing everything is no answer
