"""A camera's drive, carried from server to server in its token."""

import math
import random
import zlib
from dataclasses import replace

import msgspec
import pytest

from signsight import Detection, Frame, FrameResult, Position, SettingError
from signsight_drives import resume
from signsight_drives.camera import MOST_FIXES_AHEAD, Camera, CameraOptions
from signsight_drives.gps.route import METRES_A_DEGREE
from signsight_drives.resume import TokenError
from tests.client.road import MODEL, Sign, drive, random_signs

VAN = CameraOptions(name="van", country="DE", epoch=1.75e9)
RATE = 10


def at(seconds):
    return Position(48 + 14 * seconds / METRES_A_DEGREE, 11)


def watch(results, *, moves=False, options=VAN):
    """Each frame's update and token. With `moves`, every token goes to a new camera."""
    camera, answers = Camera(MODEL, options), []
    for result in results:
        if result.frame.number % RATE == 0:
            for second in (result.frame.time, result.frame.time + 1):
                camera.add_fix(second, at(second))
        update = camera.update(result)
        answers.append((update, token := camera.token_after(update)))
        if token and moves:
            camera = Camera(MODEL, options, token)
    return answers


def told(answers):
    return [
        (
            u.limit,
            u.result.detections,
            [replace(event, crop=None, crop_box=None) for event in u.events],
        )
        for u, _ in answers
    ]


def sealed(body):
    return b"\x01" + zlib.compress(body)


def opened(token):
    return zlib.decompress(token[1:])


@pytest.fixture(scope="module")
def token():
    """With a limit in force, and another sign in view."""
    results = drive([Sign("speed_limit_80", 30), Sign("speed_limit_30", 75)], RATE, seconds=4.5)
    return [token for _, token in watch(results) if token][-1]


@pytest.mark.parametrize("seed", range(3))
def test_a_drive_that_keeps_moving_gives_the_same_answers(seed):
    results = list(drive(random_signs(seed, 6), RATE, noise=1, seed=seed))
    still, moving = watch(results), watch(results, moves=True)
    assert told(moving) == told(still)
    passed = [event for u, _ in still for event in u.events if event.state == "passed"]
    assert len(passed) >= 5 and all(event.position for event in passed)
    assert all(token for update, token in still if update.events)
    assert max(len(token) for _, token in still) < 6000


def test_a_crowd_is_cut_to_fit_and_its_limit_is_unknown(token):
    camera = Camera(MODEL, VAN, token)
    boxes = [(x, y, x + 20, y + 20) for x in range(5, 1200, 60) for y in range(5, 700, 70)]
    crowd = tuple(Detection("stop", 0.9, box, b"crop" * 999) for box in boxes)
    update = camera.update(FrameResult(Frame(b"", 4.5, "van"), 1280, 720, crowd))
    cut = camera.token_after(update)
    assert update.limit == 80 and resume.MOST_BYTES / 2 < len(opened(cut)) <= resume.MOST_BYTES
    assert b"cropcrop" not in opened(cut)
    assert Camera(MODEL, VAN, cut).update(FrameResult(Frame(b"", 4.6, "van"), 1, 1)).limit is None


@pytest.mark.parametrize(
    ("model", "options", "seconds", "limit"),
    [
        (MODEL, VAN, 4.5, 80),
        (MODEL, VAN, 9, None),
        (MODEL, VAN, 0, None),
        (MODEL, replace(VAN, country="GB"), 4.5, None),
        (replace(MODEL, labels=MODEL.default_signs), VAN, 4.5, None),
    ],
    ids=["at once", "after a gap", "clock reset", "other country", "fewer signs"],
)
def test_the_limit_stays_only_while_it_is_sure(token, model, options, seconds, limit):
    result = FrameResult(Frame(b"", seconds, "van"), 1280, 720)
    assert Camera(model, options, token).update(result).limit == limit


def test_tokens_that_are_refused(token):
    for options, bad, cause in [
        (replace(VAN, name="other"), token, "another camera's"),
        (replace(VAN, epoch=0), token, "another epoch"),
        (VAN, token[:-1], "damaged"),
        (VAN, b"x", "damaged"),
        (VAN, b"\x02" + token[1:], "another release"),
        (VAN, token + bytes(2**16), "longer"),
        (VAN, sealed(bytes(2**24)), "damaged"),
        (VAN, sealed(b"\x81\xa1x" + b"\x91" * 60_000), "not valid"),
        (VAN, sealed(opened(token).replace(b"speed_limit_80", b"speed_limit_81")), "does not know"),
    ]:
        with pytest.raises(TokenError, match=cause):
            Camera(MODEL, options, bad)


def forgeries(token, count):
    """With one value changed, and the checksum made good."""
    rng = random.Random(0)
    odd = [0, -1, 1e-300, -1e11, 1e11, 2**63, math.nan, -math.inf, None, "stop", [], {}]

    def places(node):
        keys = node if isinstance(node, dict) else range(len(node))
        for key in keys:
            yield node, key
            if isinstance(node[key], dict | list):
                yield from places(node[key])

    for _ in range(count):
        tree = msgspec.msgpack.decode(opened(token))
        node, key = rng.choice(list(places(tree)))
        node[key] = rng.choice(odd)
        yield sealed(msgspec.msgpack.encode(tree))


def test_a_wild_fix_places_nothing():
    camera = Camera(MODEL, VAN)
    fixes = [Position(1, 1), at(1), at(2), Position(-30, 100), at(4), Position(math.nan, 0), at(6)]
    for second, position in enumerate(fixes):
        camera.add_fix(second, position)
    clip = camera.update(FrameResult(Frame(b"", 0, "van"), 1, 1)).clip
    assert clip.position(0) is None
    assert all(clip.position(second).distance(at(second)) < 0.1 for second in range(1, 7))


def test_a_whole_log_ahead_of_the_frames_is_refused():
    camera = Camera(MODEL, VAN)
    with pytest.raises(SettingError, match="ahead of the frames"):
        for second in range(MOST_FIXES_AHEAD + 1):
            camera.add_fix(second, at(second))


def test_ids_depend_on_the_camera_and_the_drive_and_on_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def first_id(**changes):
        options = replace(VAN, **changes)
        results = drive([Sign("stop", 30)], RATE, source=options.name)
        return next(e.id for u, _ in watch(results, options=options) for e in u.events)

    before = first_id()
    (tmp_path / "van").write_text("a file of the server's")
    assert first_id() == before
    others = first_id(name="bus"), first_id(epoch=0), first_id(epoch=None), first_id(epoch=None)
    assert len({before, *others}) == 5
