import json
import tomllib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw, ImageFont

from signsight_core.catalogue import catalogue
from signsight_models.cpu.backend import CpuBackend
from signsight_models.manifest import DEFAULT_MODEL, Manifest
from signsight_training.catalogue import OTHER
from signsight_training.datasets import icons
from signsight_training.datasets.corpus import Corpus, Picture
from signsight_training.datasets.discovery import read_datasets
from signsight_training.loop.batches import Crops, Tiles
from signsight_training.loop.losses import importance_sample
from signsight_training.loop.mining import survey
from signsight_training.loop.replay import CropReplay, TileReplay, replayed
from signsight_training.networks.graphs import as_network
from signsight_training.networks.weights import load_graph
from signsight_training.recipe import Recipe
from signsight_training.synthesis.artwork import label_of, read_drawing
from signsight_training.synthesis.designs.designer import Designer
from signsight_training.synthesis.designs.figures import figure, subjects_of
from signsight_training.synthesis.designs.limits import round_limit
from signsight_training.synthesis.designs.pictograms import lift_pictogram
from signsight_training.synthesis.materials import Materials
from signsight_training.synthesis.photos import Photo
from signsight_training.synthesis.renumbering import blanks_of, renumbered
from signsight_training.synthesis.rng import Rng


def test_every_design_varies_and_repeats_with_its_seed():
    designer = Designer()
    for label in (*designer.labels, OTHER):
        first, again, second = (designer.sprite(label, Rng(seed)).levels[0] for seed in (1, 1, 2))
        assert np.array_equal(first, again) and not np.array_equal(first, second), label


def test_every_sign_has_a_design_or_a_drawing(real_data):
    labels = {path.stem: label_of(path) for path in real_data("artwork").rglob("*.svg")}
    assert {*labels.values(), *Designer().labels} == {*catalogue(), OTHER, None}
    assert labels["regulatory--maximum-speed-limit-50--g3"] == "speed_limit_50"  # the US plate
    assert labels["regulatory--truck-speed-limit-50--g1"] == "truck_speed_limit"


def test_icons_become_the_pictograms_of_their_subjects(tmp_path):
    subjects = tomllib.loads(Path(icons.__file__).with_suffix(".toml").read_text("utf-8"))
    names = [name.split(":") for listed in subjects.values() for name in listed]
    bar = {"body": '<path fill="currentColor" d="M0 0h24v6H0z"/>'}
    for prefix in {prefix for prefix, _ in names}:
        collection = {"width": 24, "height": 24, "icons": {name: bar for _, name in names}}
        (tmp_path / f"{prefix}.json").write_text(json.dumps(collection))
    icons.write_icons(tmp_path, tmp_path / "icons")
    artwork = read_datasets([tmp_path / "icons"]).artwork
    kit = Designer(map(read_drawing, artwork)).kit(Rng(0))
    assert len(artwork) == len(names) and figure(kit, "tractor").shape == (36, 144)
    assert {subject for label in catalogue() for subject in subjects_of(label, kit)} >= {*subjects}
    assert subjects_of("tractors", Designer().kit(Rng(0))) == []


def test_sampling_the_hard_crops_keeps_all_of_them_and_the_mean_of_the_batch():
    torch.manual_seed(0)
    doubts = torch.cat([torch.ones(8), torch.rand(120) * 0.05 + 0.03])[torch.randperm(128)]
    values, estimates = torch.rand(128) + doubts * 5, []
    for _ in range(400):
        rows, weights = importance_sample(doubts, 32)
        assert len(rows) == 32 and len(rows[doubts[rows] == 1].unique()) == 8
        estimates.append((values[rows] * weights).mean().item())
    assert np.mean(estimates) == pytest.approx(values.mean().item(), rel=0.02)


def test_a_pictogram_is_lifted_without_its_frame():
    face = Image.new("RGBA", (144, 126))
    pen = ImageDraw.Draw(face)
    pen.polygon([(72, 0), (143, 125), (0, 125)], "#d01020")
    pen.polygon([(72, 26), (121, 112), (23, 112)], "white")
    pen.rectangle((62, 60, 81, 99), "black")
    pictogram = lift_pictogram(np.asarray(face))
    assert (pictogram.family, pictogram.mark.shape) == ("triangle", (40, 20))


def plate(label, text):
    picture = Image.new("RGB", (120, 120), "grey")
    pen = ImageDraw.Draw(picture)
    pen.rectangle((20, 20, 100, 100), "#107030")
    pen.text((60, 60), text, "white", ImageFont.load_default(44), "mm", stroke_width=1)
    return Photo(np.asarray(picture), (20, 20, 100, 100), label)


def test_a_plates_other_numbers_are_never_taught_as_its_own():
    (blank,) = blanks_of([plate("dock_25", "25"), plate("class_12", "H")])
    assert blank.photo.pixels[..., 0].max() < 140  # the white digits are gone
    kit, labels = Designer().kit(Rng(0)), {"dock_25", "dock_40"}
    made = [renumbered(blank, labels, kit) for _ in range(100)]
    assert labels | {"dock_60"} < {photo.label for photo, _ in made}
    for photo, accepted in made:
        assert accepted == {photo.label if photo.label in labels else OTHER}
        assert photo.pixels[..., 0].max() > 200


@pytest.mark.parametrize(("covers", "named"), [("stop", ["parking"]), ("parking", [])])
def test_a_survey_names_signs_that_a_dataset_leaves_out_but_no_limit(tmp_path, covers, named):
    picture, rng = Image.new("RGB", (640, 360), "#789"), Rng(3)
    parking = Designer().sprite("parking", rng).levels[1]
    limit = round_limit(Designer().kit(rng), 50).image.reduce(2)
    for x, face in ((100, Image.fromarray(parking)), (400, limit)):
        picture.paste(face, (x, 100), face)
    picture.save(tmp_path / "road.png")
    scenes = [Picture(tmp_path / "road.png", (), None, frozenset([covers]))]
    manifest = Manifest.load(DEFAULT_MODEL)
    networks = (as_network(load_graph(DEFAULT_MODEL, manifest, n)) for n in manifest.networks)
    materials = Materials(Corpus(scenes=scenes), Recipe(), manifest)
    found = survey(
        CpuBackend(*networks), manifest, materials, Rng(0), most_roads=2, names_signs=True
    )
    assert [photo.label for photo in found.photos] == named
    boxed = [sign.label for scene in found.roads for sign in scene.source.signs]
    assert sorted(boxed, key=str) == [None, *named]


def test_a_replayed_tile_keeps_its_box_on_its_sign():
    pixels = torch.zeros(1, 32, 32, 3, dtype=torch.uint8)
    pixels[0, 4:12, 2:8] = 255
    fresh = iter([Tiles(pixels, torch.tensor([[0.0, 0, 2, 4, 8, 12]]), torch.tensor([False]))] * 40)
    lefts = set()
    batches = replayed(fresh, TileReplay("cpu", mirrors=True))
    for _, tiles in zip(range(40), batches, strict=False):
        x1, y1, x2, y2 = tiles.boxes[0, 2:].int().tolist()
        assert tiles.pixels[0, y1:y2, x1:x2].min() > 150
        lefts.add(x1)
    batches.close()
    assert lefts == {2, 24}


def test_replayed_crops_keep_their_answers_and_hard_ones_come_up_more():
    torch.manual_seed(0)
    is_bright = torch.arange(400) % 2 == 0
    pixels = (is_bright * 255).byte()[:, None, None, None].expand(-1, 8, 8, 3)
    loss = SimpleNamespace()
    replay = CropReplay("cpu", loss)
    replay.add(Crops(pixels, is_bright[:, None]))
    for _ in range(20):
        crops, accepted = replay.draw()
        assert ((crops.mean(dim=(1, 2, 3)) > 128) == accepted[:, 0]).all()
        loss.of_each_crop = accepted[:, 0].float()
    assert 0.7 < accepted.float().mean() < 0.9
