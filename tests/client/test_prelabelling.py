from dataclasses import replace

import numpy as np
import pytest
import yaml

import signsight
from signsight import Clip, SettingError, SignWatcher
from signsight_client.drawn.drive import draw_frame
from signsight_client.outputs.labels import LabelWriter
from signsight_client.outputs.output import Totals
from signsight_core.media.pictures import encode_jpeg, read_picture
from signsight_training.datasets.discovery import check_datasets
from signsight_training.datasets.names import Naming
from tests.client.road import MODEL, Sign, drive
from tests.helpers import write_video

PIXELS = np.zeros((9, 16, 3), np.uint8)


def write(folder, results, labels=MODEL.labels, clips=()):
    writer, watcher = LabelWriter(folder, labels), SignWatcher(MODEL, clips=clips)
    for result in results:
        update = watcher.update(replace(result, frame=replace(result.frame, picture=PIXELS)))
        for event in update.events:
            if event.state == "passed":
                writer.sign(event)
        writer.frame(update)
    writer.close(Totals(examined=1))
    return rows(folder)


def rows(folder):
    """Each picture's labels and boxes, as a YOLO reader finds them."""
    names = yaml.safe_load((folder / "data.yaml").read_bytes())["names"]
    found = {}
    for picture in sorted(folder.glob("images/*/*.jpg"), key=lambda path: path.name):
        text = (folder / "labels" / picture.parent.name / f"{picture.stem}.txt").read_text()
        found[f"{picture.parent.name}/{picture.stem}"] = [
            (names[int(class_id)], *map(float, box))
            for class_id, *box in map(str.split, text.splitlines())
        ]
    return found


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("rate", [10, 60])
def test_frames_are_spread_over_each_approach_and_a_sign_stays_in_one_subset(tmp_path, rate):
    found = write(tmp_path, drive([Sign("stop", 60), Sign("yield", 160)], rate))
    for label, subset in (("stop", "train"), ("yield", "val")):
        chosen = {name: boxes[0][3] for name, boxes in found.items() if boxes[0][0] == label}
        widths = list(chosen.values())
        assert 4 <= len(widths) <= 6 and widths[-1] > 4 * widths[0]
        assert all(name.startswith(f"{subset}/van_f0") for name in chosen)


def test_near_reads_correct_far_labels_and_doubtful_frames_are_listed(tmp_path):
    def read(size, _):
        return "speed_limit_80" if size < 22 else "speed_limit_30", 0.95

    weak = Sign("", 160, read=lambda *_: ("yield", 0.4))
    found = write(tmp_path, drive([Sign("", 60, read=read), weak], 10))
    assert {box[0] for boxes in found.values() for box in boxes} == {"speed_limit_30", "yield"}
    _, *doubtful = (tmp_path / "doubtful.csv").read_text().split()
    names = [name.removeprefix("images/").removesuffix(".jpg") for name in doubtful]
    assert names == [
        n for i, (n, boxes) in enumerate(found.items()) if not i or "yield" in boxes[0]
    ]


def test_signs_that_were_not_asked_for_choose_no_frame_but_are_not_left_as_background(tmp_path):
    flicker = Sign("", 250, read=lambda _, time: time == 16 and ("yield", 0.9))
    signs = [Sign("stop", 60), Sign("no_trucks", 60, x=-4), Sign("no_trucks", 160), flicker]
    found = write(tmp_path, drive(signs, 10))
    assert {tuple(sorted(box[0] for box in boxes)) for boxes in found.values()} == {
        ("no_trucks", "stop")
    }


def test_odd_names_stay_text_and_sources_of_one_name_are_kept_apart(tmp_path):
    labels = ("no", "a: [b", 'Straße "7"\n#', "🛑")
    sources = ["a/../\udcff .mp4", "b/\udcff .mp4", "c/FRAME.mp4"]
    results = [r for source in sources for r in drive([Sign("stop", 60)], 5, source=source)]
    found = write(tmp_path, results, labels, [Clip(source, ends_drive=True) for source in sources])
    assert len({name.split("/")[1].split("_f")[0].lower() for name in found}) == 3
    names = yaml.safe_load((tmp_path / "data.yaml").read_bytes())["names"]
    assert list(names.values()) == [*labels, "stop"]


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    folder = tmp_path_factory.mktemp("footage")
    drawn = [draw_frame(number, 640, 360) for number in range(18, 48, 6)]
    write_video(folder / "drive.mp4", [frame.pixels for frame in drawn], range(0, 1000, 200))
    (folder / "nothing.jpg").write_bytes(encode_jpeg(np.zeros((64, 64, 3), np.uint8)))
    return folder, drawn


@pytest.fixture
def label(footage, server):
    def run(folder, *inputs, **options):
        inputs = inputs or [footage[0]]
        return list(
            signsight.watch_frames(*inputs, labels=folder, server=server.address, **options)
        )

    return run


def test_a_job_writes_its_frames_and_their_boxes(tmp_path, footage, label, client):
    updates = label(tmp_path)
    found = rows(tmp_path)
    assert [boxes for name, boxes in found.items() if name.endswith("/nothing")] == [[]]
    name, ((sign, x, y, width, _), *_) = [row for row in found.items() if "drive" in row[0]][-1]
    drawn = footage[1][int(name[-6:])]
    (x1, y1, x2, y2) = next(known.box for known in drawn.signs if known.label == sign)
    assert (640 * x, 360 * y, 640 * width) == pytest.approx(
        ((x1 + x2) / 2, (y1 + y2) / 2, x2 - x1), abs=3
    )
    assert abs(read_picture(tmp_path / f"images/{name}.jpg") - drawn.pixels.astype(int)).mean() < 4
    labels = client.describe().labels
    assert not check_datasets([tmp_path], Naming(labels, None, False)).findings.faults
    boxes = [*updates[-2].result.detections, *client.detect(drawn.pixels)]
    assert len(boxes) >= 2 and all(labels[box.class_id] == box.label for box in boxes)


def test_only_an_untouched_dataset_is_replaced(tmp_path, footage, label):
    label(tmp_path)
    (tmp_path / "labels/train.cache").write_bytes(b"Ultralytics was here")
    before = snapshot(tmp_path)
    with pytest.raises(signsight.FrameError):
        label(tmp_path, footage[0] / "gone.mp4")
    assert snapshot(tmp_path) == before
    label(tmp_path, footage[0] / "nothing.jpg")
    assert list(rows(tmp_path)) == ["train/nothing"]
    with pytest.raises(SettingError, match="a folder of its own"):
        label(tmp_path, tmp_path / "images")
    with pytest.raises(SettingError, match="a folder of its own"):
        label(tmp_path, events=tmp_path / "events.jsonl")
    with pytest.raises(SettingError, match="must be a folder"):
        label(tmp_path / "data.yaml")
    for name in ("labels/train/nothing.txt", "holiday.jpg"):
        (tmp_path / name).write_text("0 0.5 0.5 0.1 0.1\n")
        before = snapshot(tmp_path)
        with pytest.raises(SettingError, match=f"{name} is not as SignSight wrote it"):
            label(tmp_path)
        assert snapshot(tmp_path) == before
        (tmp_path / name).unlink()
