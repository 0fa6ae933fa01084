import io
import json

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from signsight.commands.check import check as check_command
from signsight_core.media.pictures import read_picture
from signsight_training.catalogue import LABELS, OTHER
from signsight_training.datasets import looks
from signsight_training.datasets.corpus import DatasetError, Face, Sign
from signsight_training.datasets.discovery import check_datasets, read_datasets
from signsight_training.datasets.names import Naming
from tests.helpers import encoded

NAMES = "names: [give-way, toc-do-toi-da-cho-phep, no-kites, speed-limit-50]\ndownload: exit 1"
SVG = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 9 9"><circle r="4"/></svg>'
ROW, BOX = "0 .5 .5 .1 .2", (90, 40, 110, 60)


def view(seed, shift=0):
    """200x100, unlike any other seed's. A shift moves along it, as a video's frames do."""
    coarse = np.random.default_rng(seed).integers(0, 256, (4, 40, 3), np.uint8)
    wide = Image.fromarray(coarse).resize((2000, 100), Image.Resampling.BICUBIC)
    return np.asarray(wide)[:, shift : shift + 200].copy()


PICTURE, SECOND = encoded(view(0)), encoded(view(1))


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def dataset(folder, files, naming=None):
    return read_datasets([write(folder, files)], naming)


def voc(box=BOX, size=(200, 100), name="give-way", filename=""):
    x1, y1, x2, y2 = box
    corners = f"<xmin>{x1 + 1}</xmin><ymin>{y1 + 1}</ymin><xmax>{x2}</xmax><ymax>{y2}</ymax>"
    return (
        f"<annotation><filename>{filename}</filename>\n"
        f"<size><width>{size[0]}</width><height>{size[1]}</height></size>\n"
        f"<object><name>{name}</name><bndbox>{corners}</bndbox></object></annotation>"
    )


def coco(name, *boxes):
    marks = [
        {"id": 70 + n, "image_id": 3, "category_id": "5", "bbox": b} for n, b in enumerate(boxes)
    ]
    images = [{"id": 3, "file_name": name, "width": 200, "height": 100}]
    categories = [{"id": 0, "name": "signs"}, {"id": 5, "name": "Give Way"}]
    return json.dumps({"images": images, "annotations": marks, "categories": categories})


def without_boxes(**annotation):
    images = [{"id": 3, "file_name": "a.jpg"}]
    return json.dumps({"images": images, "annotations": [{"image_id": 3, **annotation}]})


LAYOUTS = {
    "roboflow": ("train/images/a.jpg", {"data.yaml": NAMES, "train/labels/a.txt": ROW}, ""),
    "one split": ("valid/images/a.jpg", {"data.yaml": NAMES, "valid/labels/a.txt": ROW}, "valid"),
    "ultralytics": (
        "images/val/a.JPG",
        {"d.yml": "names: {0: yield}", "labels/val/a.txt": ROW},
        "",
    ),
    "its images": ("images/val/a.jpg", {"d.yaml": NAMES, "labels/val/a.txt": ROW}, "images/val"),
    "by its yaml": ("x/a.jpg", {"y/d.yaml": "path: ../x\n" + NAMES, "x/a.txt": ROW}, "y/d.yaml"),
    "labelimg": (
        "pics/a.jpg",
        {"out/classes.txt": "\ufeffyield\r\n", "out/a.txt": ROW + " .9"},
        "",
    ),
    "darknet": ("o/a.jpg", {"obj.names": "yield", "train.txt": "o/a.jpg", "o/a.txt": ROW}, ""),
    "keypoints": ("a.jpg", {"d.yaml": "kpt_shape: [1, 2]\n" + NAMES, "a.txt": ROW + " .1 .1"}, ""),
    "voc": ("JPEGImages/a.jpg", {"Annotations/a.xml": voc(), "__MACOSX/a.xml": ""}, ""),
    "voc renamed": ("a.jpg", {"b.xml": voc(filename="C:\\pics\\a.png", size=(0, 0))}, ""),
    "voc resized": ("a.jpg", {"a.xml": voc((180, 80, 220, 120), (400, 200))}, ""),
    "coco": ("val/a.jpg", {"annotations/val.json": coco("a.jpg", [90, 40, 20, 20])}, ""),
    "coco with captions and masks": (
        "val/a.jpg",
        {
            "annotations/instances.json": coco("a.jpg", [90, 40, 20, 20]),
            "annotations/captions.json": without_boxes(caption="a road"),
            "annotations/panoptic.json": without_boxes(segments_info=[]),
        },
        "",
    ),
    "coco by url": (
        "pics/cô té.jpg",
        {"result.json": coco("/local-files/?d=pics%2Fc%C3%B4%20t%C3%A9.jpg", [90, 40, 20, 20])},
        "",
    ),
    "label studio": (
        "images/côté.jpg",
        {"classes.txt": "yield", "labels/c%C3%B4t%C3%A9.txt": ROW},
        "",
    ),
    "zipped on macos": ("co\u0302te.jpg", {"c\xf4te.xml": voc()}, ""),
    "powershell": (
        "a.jpg",
        {"classes.txt": "yield\r\n".encode("utf-16"), "a.txt": ROW.encode("utf-16")},
        "",
    ),
    "gtsdb": ("a.jpg", {"gt.txt": "\ufeffa.ppm;90;40;109;59;13\r\n\r\na.ppm,90,40,109,59,13"}, ""),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_scene_and_is_left_untouched(tmp_path, layout):
    picture, files, given = LAYOUTS[layout]
    write(tmp_path, files | {picture: PICTURE + b"trailing bytes"})
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    check = check_datasets([tmp_path / given])
    ((sign,),) = [scene.signs for scene in check.corpus.scenes]
    assert (sign.label, sign.box, check.findings.faults) == ("yield", pytest.approx(BOX), [])
    assert before == {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}


def test_namesakes_keep_their_own_labels_and_their_own_numbering(tmp_path):
    files = {"x/images/a.jpg": PICTURE, "x/labels/a.txt": ROW, "x/data.yaml": NAMES}
    files |= {"y/images/a.jpg": SECOND, "y/labels/a.txt": ROW, "y/data.yaml": "names: [stop]"}
    assert [s.signs[0].label for s in dataset(tmp_path / "1", files).scenes] == ["yield", "stop"]
    files = {"train2017/a.jpg": PICTURE, "annotations/instances_train2017.json": coco("a.jpg")}
    files |= {"val2017/a.jpg": SECOND, "annotations/val2017.json": coco("a.jpg", [1, 1, 9, 9])}
    scenes = dataset(tmp_path / "2", files).scenes
    assert {s.path.parent.name: len(s.signs) for s in scenes} == {"train2017": 0, "val2017": 1}


def test_names_that_differ_only_in_spelling_keep_their_own_labels(tmp_path):
    files = {"a b.jpg": PICTURE, "a%20b.jpg": SECOND, "classes.txt": "stop\nyield"}
    corpus = dataset(tmp_path, files | {"a%20b.txt": ROW})
    assert [scene.path.name for scene in corpus.scenes] == ["a%20b.jpg"]
    corpus = dataset(tmp_path, {"a b.txt": "1" + ROW[1:]})
    assert [scene.signs[0].label for scene in corpus.scenes] == ["yield", "stop"]


@pytest.mark.parametrize("name", ["Max speed 40", "40 mph", "SPEED LIMIT (40 KPH)", "speed_040"])
def test_a_limit_is_known_in_any_spelling(name):
    assert Naming().label_for(name) == "speed_limit_40"
    assert Naming(["Speed Limit 40"]).label_for(name) == "Speed Limit 40"


def test_yolo_boxes_polygons_and_vague_names(tmp_path):
    rows = "0 .5 .5 .1 .2\n2 .1 .1 .2 .1 .2 .3\n3 .8 .5 .1 .2\n1 .8 .5 .1 .2\n1 .3 .8 .1 .2"
    name = "van1_f0012_jpg.rf.0a1b"
    files = {"data.yaml": NAMES, f"t/images/{name}.jpg": PICTURE, f"t/labels/{name}.txt": rows}
    (scene,) = dataset(tmp_path, files).scenes
    assert [sign.label for sign in scene.signs] == ["yield", OTHER, "speed_limit_50", None]
    assert scene.signs[1].box == pytest.approx((20, 10, 40, 30))
    assert (scene.group, scene.covers) == ("van1", {"yield", "speed_limit_50"})


def test_crops_in_folders_and_in_tables(tmp_path):
    files = {"274030/a.jpg": PICTURE, "999001/a.jpg": SECOND}
    assert [c.signs for c in dataset(tmp_path / "1", files).crops] == [
        (Sign((0, 0, 200, 100), label),) for label in ("speed_limit_30", OTHER)
    ]
    table = "Width,Height,Roi.X1,Roi.Y1,Roi.X2,Roi.Y2,ClassId,Path\n9,9,5,6,50,60,14,T/14_3_0.png"
    (crop,) = dataset(tmp_path / "2", {"Train.csv": table, "T/14_3_0.png": PICTURE}).crops
    assert (crop.signs, crop.group) == ((Sign((5, 6, 50, 60), "stop"),), "14_3")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("3 .2 .2 0 .1", "is empty"),
        ("3 .2 .2 -.1 .1", "is empty"),
        ("3 nan .2 .1 .1", "is empty"),
        ("3 40 20 10 10", "out of range"),
        ("3 0,2 0,2 0,1 0,1", "expected a class and a box"),
        ("3 .2 .2", "expected a class and a box"),
    ],
)
def test_a_bad_row_is_named_and_its_picture_teaches_no_background(tmp_path, row, cause):
    files = {"data.yaml": NAMES, "a.jpg": PICTURE, "a.txt": f"{ROW}\n\n{row}"}
    check = check_datasets([write(tmp_path, files | {"b.jpg": SECOND, "b.txt": ""})])
    (fault,) = check.findings.faults
    assert fault.startswith(f"{tmp_path / 'a.txt'}:3: ") and cause in fault
    assert [scene.path.name for scene in check.corpus.scenes] == ["b.jpg"]
    (crop,), (unfinished,) = check.corpus.crops, check.corpus.unfinished
    assert crop.signs[0].label == "yield" and not unfinished.covers


def test_the_check_names_everything_and_decodes_each_picture_once(tmp_path, monkeypatch):
    rows = f"{ROW}\n{ROW}\n9 .1 .1 .1 .1\n2 .99 .5 .1 .2\n0 .3 .7 .1 .2\n3 .3 .7 .1 .2"
    files = {"data.yaml": NAMES, "a.jpg": PICTURE, "a.txt": rows, "copy.jpg": PICTURE}
    files |= {"copy.txt": "", "cut.jpg": SECOND[:700], "cut.txt": ROW, "lone.jpg": SECOND}
    files |= {"orphan.txt": ROW, "README.txt": "About", "phone.heic": "?", "phone.txt": ROW}
    decoded, decode = [], looks.decode_picture
    monkeypatch.setattr(looks, "decode_picture", lambda data: decoded.append(1) or decode(data))
    monkeypatch.chdir(write(tmp_path, files))
    result = CliRunner().invoke(check_command, ["."])
    assert (result.exit_code, len(decoded)) == (1, 5)
    for line in (
        "a.txt:2: a duplicate of the box at a.txt:1",
        "a.txt:3: data.yaml has no class 9",
        "a.txt:4: the box (188, 40, 208, 60) is partly out of range",
        "a.txt:4: 'no-kites' (1 in all) is not mapped",
        "a.txt:6: one sign is speed_limit_50 here and yield at a.txt:5",
        "copy.jpg: a duplicate of a.jpg, labelled differently",
        "cut.jpg: the picture is damaged",
        "lone.jpg: its label file or row is missing",
        "orphan.txt: there is no picture",
        "phone.heic: not a picture",
        "Faults (6)",
    ):
        assert line in result.stdout
    (scene,) = read_datasets([tmp_path]).scenes
    assert [sign.label for sign in scene.signs] == ["yield", None, OTHER, None]


@pytest.mark.parametrize(
    ("files", "fault"),
    [
        ({"a.xml": voc(), "b.xml": voc((50, 50, 40, 60))}, "b.xml:3: the box"),
        ({"a.xml": voc(), "b.xml": "<annotation>"}, "b.xml: not Pascal VOC"),
        ({"a.xml": voc(), "b.xml": voc(size=(200, 200))}, "b.jpg: it is 200x100 but labelled as"),
        ({"a.json": coco("a.jpg", [1, 1, 9, 9]), "b.json": coco("b.jpg", [])}, "annotation 70"),
        ({"gt.txt": "a.ppm;1;2;30;40;5\nb.ppm;1;2;3"}, "gt.txt:2: expected four corners"),
    ],
    ids=range(5),
)
def test_other_formats_survive_a_fault_too(tmp_path, files, fault):
    check = check_datasets([write(tmp_path, files | {"a.jpg": PICTURE, "b.jpg": SECOND})])
    assert [fault in line for line in check.findings.faults] == [True]
    assert [scene.path.name for scene in check.corpus.scenes] == ["a.jpg"]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "expected YOLO"),
        ({"gt.txt": "a.ppm;1;2;3;4;5"}, r"gt\.txt:1: there is no picture"),
        ({"gt.txt": "", "a.jpg": PICTURE}, "the file is empty"),
        ({"data.yaml": "nc: 3", "a.jpg": PICTURE, "a.txt": ROW}, "list of `names`"),
        ({"data.yaml": NAMES, "a.jpg": PICTURE, "a.txt": "0 50 50 9 9"}, r"a\.txt:1: the box"),
        ({"a.yaml": NAMES, "b.yaml": "names: [x]", "a.jpg": PICTURE, "a.txt": ROW}, "different"),
        ({"a.jpg": PICTURE, "a.json": '{"images": ['}, "not COCO"),
        ({"stop.svg": "<svg"}, "cannot be drawn"),
    ],
    ids=range(8),
)
def test_a_dataset_with_nothing_usable_is_refused(tmp_path, files, cause):
    with pytest.raises(DatasetError, match=cause):
        dataset(tmp_path, files)


def test_only_a_folder_named_backgrounds_is_taken_to_be_free_of_signs(tmp_path):
    frames = dataset(tmp_path / "frames", {"a.jpg": PICTURE})
    assert (len(frames.unfinished), frames.scenes) == (1, [])
    (scene,) = dataset(tmp_path / "backgrounds", {"a.jpg": PICTURE}, Naming(["mine"])).scenes
    assert scene.covers == {"mine", OTHER}


def turned(orientation):
    """Stored as 200x100, with a white sign at (20, 10, 50, 30)."""
    pixels, file, exif = np.zeros((100, 200, 3), np.uint8), io.BytesIO(), Image.Exif()
    pixels[10:30, 20:50], exif[0x0112] = 255, orientation
    Image.fromarray(pixels).save(file, "JPEG", exif=exif, quality=95)
    return file.getvalue()


def test_boxes_land_on_the_sign_whether_or_not_the_labelling_tool_turned_the_photo(tmp_path):
    as_stored = {f"{n}.jpg": turned(n) for n in range(1, 9)}
    as_stored |= {f"{n}.xml": voc((20, 10, 50, 30)) for n in range(1, 9)}
    upright = {"a.jpg": turned(6), "a.xml": voc((70, 20, 90, 50), (100, 200))}
    upright |= {"b.jpg": turned(3), "b.xml": voc((150, 70, 180, 90))}
    in_yolo = {"data.yaml": NAMES, "a.jpg": turned(6), "a.txt": "0 .8 .175 .2 .15"}
    folders = [write(tmp_path / str(n), f) for n, f in enumerate((as_stored, upright, in_yolo))]
    scenes = read_datasets(folders).scenes
    assert len(scenes) == 11
    for scene in scenes:
        ys, xs = np.nonzero(read_picture(scene.path)[..., 0] > 128)
        assert scene.signs[0].box == pytest.approx((xs.min(), ys.min(), xs.max() + 1, ys.max() + 1))


def test_names_are_mapped_by_the_file_then_the_labels_then_public_names(tmp_path):
    text = "No Kites: no_kites\nno: Stop\n010: other\ncar: ignore\ngive-way: mine\nunused: stop"
    naming = Naming(LABELS, write(tmp_path, {"names.yaml": text}) / "names.yaml")
    expected = {"no-kites": "no_kites", "no": "stop", "010": OTHER, "car": None, "give-way": "mine"}
    expected |= {"Speed limit (50km/h)": "speed_limit_50", "speedlimit": None, "horse": OTHER}
    expected |= {"speed_limit_5.0": OTHER}
    assert {name: naming.label_for(name) for name in expected} == expected
    assert naming.new_labels == ["no_kites", "mine"]
    assert naming.unused() == [(f"{tmp_path / 'names.yaml'}:6", "unused")]
    assert Naming(["Give Way"]).label_for("yield") == "Give Way"
    own = Naming([], keep_unknown=True)
    assert own.label_for("speedlimit") == "speedlimit"
    names = "No Parking", "no-parking", "give-way", "a,b"
    assert list(map(own.label_for, names)) == ["No Parking", "No Parking", "give-way", "a b"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("", "expected"), ("a: [", "line 1"), ("\na: [b]", ":2: expected"), ("a: b\nA: c", ":2: 'A'")],
)
def test_a_bad_names_file_is_refused(tmp_path, text, cause):
    with pytest.raises(DatasetError, match=cause):
        Naming(LABELS, write(tmp_path, {"names.yaml": text}) / "names.yaml")


def test_a_face_adds_its_label_to_the_datasets_beside_it(tmp_path):
    files = {"set/data.yaml": NAMES, "set/a.jpg": PICTURE, "set/a.txt": "2 .5 .5 .1 .2"}
    files |= {"no_kites.svg": SVG, "art/DE_206.svg": SVG, "art/x.png": SECOND, "n.yaml": "x: stop"}
    write(tmp_path, files)
    paths = [tmp_path / name for name in ("set", "art", "no_kites.svg")]
    corpus = read_datasets(paths, Naming(LABELS, tmp_path / "n.yaml"))
    assert corpus.faces == [Face(paths[2], "no_kites"), Face(paths[1] / "x.png", "stop")]
    assert corpus.artwork == [paths[1] / "DE_206.svg"]
    assert (corpus.scenes[0].signs[0].label, corpus.labels()) == ("no_kites", ("stop", "no_kites"))


def yolo_of(pictures):
    files = {f"{name}.jpg": encoded(pixels) for name, pixels in pictures.items()}
    return files | {f"{name}.txt": ROW for name in pictures} | {"data.yaml": NAMES}


@pytest.mark.parametrize(
    "pattern",
    ["d{0}_{1:06}", "d{0}/frame{1}", "d{0}/{1}", "d{0}_mp4-{1}_jpg.rf.{1}a", "d{0}_jpg.rf.{1}a"],
)
@pytest.mark.parametrize("drives", [3, 9])
def test_whole_drives_are_held_out_however_their_frames_are_named(tmp_path, pattern, drives):
    names = {
        f"{('train', 'valid')[n % 2]}/{pattern.format('abcdefghi'[drive], n)}": (drive, n)
        for drive in range(drives)
        for n in range(4)
    }
    scenes = dataset(tmp_path, yolo_of({k: view(d, n * 200) for k, (d, n) in names.items()})).scenes
    sides = {(names[str(s.path.relative_to(tmp_path))[:-4]][0], s.held_out) for s in scenes}
    assert len(sides) == drives and 1 <= sum(held for _, held in sides) <= drives / 3


def test_a_lone_video_is_cut_in_stretches_and_numbered_photos_are_not(tmp_path):
    video = dataset(tmp_path / "1", yolo_of({f"{n:03}": view(0, n * 12) for n in range(80)})).scenes
    held = [scene.held_out for scene in video]
    assert 0 < sum(held) <= 80 / 3 and np.count_nonzero(np.diff(held)) <= 4
    photos = dataset(tmp_path / "2", yolo_of({f"IMG_{n}": view(n) for n in range(30)})).scenes
    assert len({photo.group for photo in photos}) == 30


def test_copies_stay_on_one_side_even_across_datasets(tmp_path):
    names = [f"{first}{second}" for first in "abc" for second in "abcdefgh"]
    originals = {name: view(seed) for seed, name in enumerate(names)}
    larger = {
        f"x{n}": np.asarray(Image.fromarray(v).resize((320, 160))) for n, v in originals.items()
    }
    folders = [
        write(tmp_path / str(n), yolo_of(each)) for n, each in enumerate((originals, larger))
    ]
    held = {s.path.stem for s in read_datasets(folders).scenes if s.held_out}
    assert held and all((name in held) == (f"x{name}" in held) for name in names)
    assert {s.path.stem for s in read_datasets(folders[:1]).scenes if s.held_out} <= held


@pytest.mark.parametrize("name", ["gtsrb-train", "vietnam-train"])
def test_no_track_or_drive_is_on_both_sides_of_the_split(real_data, name):
    corpus = read_datasets([real_data(name)])
    held, kept = (corpus.split(held_out=side) for side in (True, False))
    held, kept = held.scenes + held.crops, kept.scenes + kept.crops
    assert 0.05 < len(held) / len(kept) < 0.3
    assert len({picture.group for picture in kept}) < len(kept) / 4
    assert {picture.group for picture in held}.isdisjoint(picture.group for picture in kept)


def test_a_public_name_keeps_its_meaning_beside_a_label_that_is_spelt_alike():
    assert Naming().label_for("pedestrian-crossing") == "pedestrians"
    assert Naming().label_for("pedestrian_crossing") == "pedestrian_crossing"
