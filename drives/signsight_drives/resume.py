"""The resume token: a drive's state, as bytes that a client carries from one server to the next.

What comes back is untrusted. It can mislead only about its own camera, as its frames could.
"""

import math
import zlib
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import msgspec

from signsight_core.errors import SettingError
from signsight_drives.drive import DriveState
from signsight_drives.gps.route import Fix
from signsight_drives.limits.in_force import OPEN_SITES, LimitInForce
from signsight_drives.tracking.motion import Motion
from signsight_drives.tracking.tracker import MOST_TRACKS, Track
from signsight_drives.tracking.trail import MOST_VIEWS, View

MOST_BYTES = 2**16
MOST_FIXES = 48

_FORMAT = b"\x01"  # change it with the meaning of any field that a token holds
_MOST_UNPACKED = MOST_BYTES - 128  # so that it fits even if it does not compress
_LARGEST_NUMBER = 1e12
_LEAST_SHARE, _MOST_SHARE = 1e-5, 1e5  # of a frame's width, that a box can measure


class TokenError(SettingError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"the resume token {cause}: call again without it")


@dataclass(slots=True)
class Checkpoint:
    camera: str
    footage: str
    """What makes this drive's event ids differ from any other's."""
    epoch: float | None
    rules: int
    """A digest of what its limit was worked out by: the country, and the signs that are known."""
    fixes: list[Fix]
    drive: DriveState


_ENCODER, _DECODER = msgspec.msgpack.Encoder(), msgspec.msgpack.Decoder(Checkpoint)


def to_token(checkpoint: Checkpoint) -> bytes:
    """It holds no crops. In a crowd that would not fit, it keeps the best known signs."""
    state = checkpoint.drive
    tracks = [_without_crops(track) for track in state.tracker.tracks]
    while True:
        body = _ENCODER.encode(replace(checkpoint, drive=_with_tracks(state, tracks)))
        if len(body) <= _MOST_UNPACKED:
            return _FORMAT + zlib.compress(body, level=1)
        # A sign that is left out may have changed the limit.
        state = replace(state, in_force=LimitInForce(state.in_force.defaults))
        tracks.sort(key=lambda track: (track.label is None, -track.reading.seconds))
        del tracks[len(tracks) * 2 // 3 :]


def from_token(token: bytes) -> Checkpoint:
    """Raises TokenError."""
    if len(token) > MOST_BYTES:
        raise TokenError(f"is longer than {MOST_BYTES} bytes")
    if not token.startswith(_FORMAT):
        raise TokenError("is damaged, or from another release")
    body = _unpacked(token.removeprefix(_FORMAT))
    try:
        checkpoint = _DECODER.decode(body)
    except (ValueError, RecursionError, msgspec.MsgspecError):
        raise TokenError("is not valid") from None
    if not (_has_sane_numbers(msgspec.to_builtins(checkpoint)) and _is_consistent(checkpoint)):
        raise TokenError("is not valid")
    return checkpoint


def knows_labels(state: DriveState, labels: Collection[str]) -> bool:
    return all(label in labels for label in _labels(state))


def _unpacked(packed: bytes) -> bytes:
    unpacker = zlib.decompressobj()
    with suppress(zlib.error):
        body = unpacker.decompress(packed, MOST_BYTES)
        if unpacker.eof and not unpacker.unused_data:  # so its checksum has been checked
            return body
    raise TokenError("is damaged")


def _without_crops(track: Track) -> Track:
    tallies = track.reading.tallies
    if not any(tally.best.crop for tally in tallies.values()):
        return track
    bare = {
        # With no weight, so that the next crop is taken.
        label: replace(tally, best=replace(tally.best, crop=None), best_weight=0)
        for label, tally in tallies.items()
    }
    return replace(track, reading=replace(track.reading, tallies=bare))


def _with_tracks(state: DriveState, tracks: list[Track]) -> DriveState:
    starts = {track.id: state.starts[track.id] for track in tracks}
    return replace(state, tracker=replace(state.tracker, tracks=tracks), starts=starts)


def _has_sane_numbers(value: object) -> bool:
    if isinstance(value, dict):
        return all(map(_has_sane_numbers, value.values()))
    if isinstance(value, list | tuple):
        return all(map(_has_sane_numbers, value))
    # Minus infinity is the time of what has never happened.
    return not isinstance(value, float) or abs(value) < _LARGEST_NUMBER or value == -math.inf


def _is_consistent(checkpoint: Checkpoint) -> bool:
    state, tracks = checkpoint.drive, checkpoint.drive.tracker.tracks
    ids = {track.id for track in tracks}
    return (
        len(checkpoint.fixes) <= MOST_FIXES
        and all(math.isfinite(fix.time) for fix in checkpoint.fixes)
        and state.time is not None
        and state.time == state.tracker.time
        and math.isfinite(state.time + (checkpoint.epoch or 0))
        and len(state.in_force.sites) <= OPEN_SITES
        and len(ids) == len(tracks) <= MOST_TRACKS
        and ids == state.starts.keys() >= state.in_force.placements.keys()
        and all(0 < each <= state.tracker.last_id for each in ids)
        and all(_is_whole(track, state.time) for track in tracks)
    )


def _is_whole(track: Track, time: float) -> bool:
    motion, reading = track.motion, track.reading
    sightings = motion.first, motion.last, motion.rest, *motion.earlier
    return (
        bool(motion.earlier)
        and all(seen.size > 0 and seen.time <= time for seen in sightings)
        and len(track.trail) <= MOST_VIEWS
        and all(_is_possible(view, motion) for view in track.trail)
        and reading.likeliest in reading.tallies
        and reading.label in (None, reading.likeliest)
        and all(tally.best.label == label for label, tally in reading.tallies.items())
    )


def _is_possible(view: View, motion: Motion) -> bool:
    return (
        motion.first.time <= view.time <= motion.last.time
        and _LEAST_SHARE < view.height < _MOST_SHARE
        and math.hypot(view.x, view.y) < _MOST_SHARE
    )


def _labels(state: DriveState) -> Iterator[str]:
    for track in state.tracker.tracks:
        yield from track.reading.tallies
    for site in state.in_force.sites:
        for sign in site.signs.values():
            yield from sign.labels
