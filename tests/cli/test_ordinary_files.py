"""Files as cameras and phones really save them, and folders as they come off a card."""

import csv
import subprocess
import sys
from collections import defaultdict

import grpc
import pytest

from signsight_client.sources.inputs import find_sources
from signsight_proto.v1 import detection_pb2 as pb
from tests.helpers import SHARED_DATA, STOP, drawn, encoded, json_lines, signsight
from tests.serving import refusal, stub_at

MAKER = SHARED_DATA.parent / "tools" / "awkward_media.py"
SCENE = drawn(STOP, 640, 360)
(SIGN,) = SCENE.signs
CAUSES = {
    "truncated.jpg": "truncated",
    "empty.jpg": "empty",
    "text.jpg": "not a picture",
    "huge_header.jpg": "too large",
    "huge_header.png": "too large",
    "no_index.mp4": "no index",
    "audio_only.mp4": "no video track",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    if not MAKER.exists():
        pytest.skip(f"{MAKER} is absent")
    made = tmp_path_factory.mktemp("awkward")
    (made / ".scene.png").write_bytes(encoded(SCENE.pixels, "PNG"))
    subprocess.run([sys.executable, MAKER, made / ".scene.png", made], check=True)
    return made


@pytest.fixture(scope="module")
def cases(folder):
    rows = (folder / "expected.tsv").read_text("utf-8").splitlines()
    return list(csv.DictReader(rows, delimiter="\t"))


def is_the_sign(label, box, width):
    scaled = [edge * 640 / width for edge in box]
    return label == "stop" and scaled == pytest.approx(SIGN.box, abs=5)


def test_every_file_through_detect(server, folder, cases):
    done = signsight("detect", ".", "--server", server.address, "--jsonl=-", cwd=folder, status=1)
    lines = defaultdict(list)
    for line in json_lines(done.stdout):
        lines[line["source"]].append(line)
    assert len(cases) == 50
    for case in cases:
        name, frames = case["file"], lines[case["file"]]
        said = [text for text in done.stderr.splitlines() if text.startswith(name)]
        assert bool(said) == (case["expect"] != "same"), name
        if case["expect"] == "refuse":
            assert not frames and CAUSES[name] in said[0].removeprefix(name), name
            continue
        assert [frames[0]["width"], frames[0]["height"]] == [*map(int, size_of(case))], name
        got, most = (len(frames), frames[-1]["time"]), (int(case["frames"]), float(case["last_s"]))
        assert got == most if case["expect"] == "same" else 4 <= got[0] <= most[0], name
        for frame in frames:
            best = frame["detections"][0]
            assert is_the_sign(best["label"], best["box"], frame["width"]), name


def test_every_picture_through_the_single_call(server, folder, cases):
    with stub_at(server.address) as stub:
        for case in (case for case in cases if case["kind"] == "image"):
            name = case["file"]
            request = pb.DetectRequest(frame=pb.Frame(picture=(folder / name).read_bytes()))
            if case["expect"] == "refuse":
                code, cause = refusal(stub.Detect.future(request).result)
                is_large = code == grpc.StatusCode.RESOURCE_EXHAUSTED
                assert CAUSES[name] in cause and is_large == name.startswith("huge"), name
                continue
            result = stub.Detect(request).result
            assert [result.width, result.height] == [*map(int, size_of(case))], name
            best, box = result.detections[0], result.detections[0].box
            assert is_the_sign(best.label, (box.x1, box.y1, box.x2, box.y2), result.width), name


def size_of(case):
    return case["width"], case["height"]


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
