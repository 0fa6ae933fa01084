"""Files as cameras and phones really save them, and folders as they come off a card."""

from collections import defaultdict

import grpc
import pytest

from signsight_client.sources.inputs import find_sources
from signsight_proto.v1 import detection_pb2 as pb
from tests.awkward_files import write_pictures, write_videos
from tests.helpers import STOP, drawn, json_lines, signsight
from tests.serving import refusal, stub_at

SCENE = drawn(STOP, 640, 360)
(SIGN,) = SCENE.signs


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("awkward")


@pytest.fixture(scope="module")
def pictures(folder):
    return write_pictures(folder, SCENE.pixels)


def is_the_sign(label, box, width):
    scaled = [edge * 640 / width for edge in box]
    return label == "stop" and scaled == pytest.approx(SIGN.box, abs=5)


def test_every_file_through_detect(server, folder, pictures):
    cases = pictures + write_videos(folder, SCENE.pixels)
    done = signsight("detect", ".", "--server", server.address, "--jsonl=-", cwd=folder, status=1)
    lines = defaultdict(list)
    for line in json_lines(done.stdout):
        lines[line["source"]].append(line)
    assert len(cases) == len(list(folder.iterdir())) == 50
    for case in cases:
        name, frames = case.name, lines[case.name]
        said = [text for text in done.stderr.splitlines() if text.startswith(name)]
        assert bool(said) == bool(case.refusal or case.is_damaged), name
        if case.refusal:
            assert not frames and case.refusal in said[0].removeprefix(name), name
            continue
        assert (frames[0]["width"], frames[0]["height"]) == case.size, name
        times = tuple(round(1000 * frame["time"]) for frame in frames)
        if case.is_damaged:
            assert len(times) >= 4 and set(times) < set(case.times_ms), name
        else:
            assert times == case.times_ms, name
        for frame in frames:
            best = frame["detections"][0]
            assert is_the_sign(best["label"], best["box"], frame["width"]), name


def test_every_picture_through_the_single_call(server, folder, pictures):
    with stub_at(server.address) as stub:
        for case in pictures:
            name = case.name
            request = pb.DetectRequest(frame=pb.Frame(picture=(folder / name).read_bytes()))
            if case.refusal:
                code, cause = refusal(stub.Detect.future(request).result)
                is_large = code == grpc.StatusCode.RESOURCE_EXHAUSTED
                assert case.refusal in cause and is_large == name.startswith("huge"), name
                continue
            result = stub.Detect(request).result
            assert (result.width, result.height) == case.size, name
            best, box = result.detections[0], result.detections[0].box
            assert is_the_sign(best.label, (box.x1, box.y1, box.x2, box.y2), result.width), name


def test_a_cards_thumbnails_and_sidecars_are_passed_over(tmp_path):
    footage = [
        "DCIM/100GOPRO/GX010001.MP4",
        "DCIM/Movie/0001.MP4",
        "DCIM/Movie/RO/0002.MP4",
        "DCIM/Photo/lone_thumb.jpg",
        "PRIVATE/AVCHD/BDMV/STREAM/00000.MTS",
        "PRIVATE/M4ROOT/CLIP/C0001.MP4",
    ]
    clutter = [
        *("DCIM/100GOPRO/GX010001.THM", "DCIM/100GOPRO/GL010001.LRV", "MISC/version.txt"),
        *("DCIM/Movie/0001_thumb.jpg", "DCIM/Movie/0001.MP4.thm.JPG", "DCIM/Movie/0001.SRT"),
        *("DCIM/Movie/._0001.MP4", "DCIM/.thumbnails/1.jpg", "DCIM/Photo/Thumbs.db"),
        *("PRIVATE/M4ROOT/THMBNL/C0001T01.JPG", "PRIVATE/M4ROOT/CLIP/C0001M01.XML"),
        *(".Trashes/501/old.mp4", "$RECYCLE.BIN/old.mp4", "System Volume Information/a.jpg"),
    ]
    for name in footage + clutter:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert [source.name.as_posix() for source in find_sources([tmp_path])] == footage
