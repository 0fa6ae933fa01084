"""Frames on which an export is calibrated and checked."""

from collections.abc import Sequence

import cv2
import numpy as np

from signsight_core.detection import Pixels
from signsight_core.media.pictures import read_picture
from signsight_core.media.resampling import resize
from signsight_core.selection import MAIN_SIGNS
from signsight_training.datasets.corpus import Picture
from signsight_training.synthesis import camera
from signsight_training.synthesis.clutter import draw_clutter
from signsight_training.synthesis.designs.designer import Designer
from signsight_training.synthesis.pasting import paste
from signsight_training.synthesis.rng import Rng

_WIDTH, _HEIGHT = 1000, 600
_CELL = 200
_REAL_SCENES = 160


def sample_scenes(scenes: Sequence[Picture]) -> list[Pixels]:
    chosen = Rng("export").sample(scenes, min(_REAL_SCENES, len(scenes)))
    return [read_picture(scene.path) for scene in chosen]


def drawn_frames(count: int) -> list[Pixels]:
    """Designed signs on mottled ground. They serve where there is no data, and add sure boxes."""
    rng = Rng("samples")
    designer = Designer()
    labels = [label for label in designer.labels if label in MAIN_SIGNS]
    sprites = [designer.sprite(label, rng) for label in labels * 4]
    frames = []
    for _ in range(count):
        frame = _mottled(rng)
        for y in range(_CELL // 2, _HEIGHT, _CELL):
            for x in range(_CELL // 2, _WIDTH, _CELL):
                size = rng.log_uniform(20, 130)
                if rng.happens(0.5):
                    paste(frame, rng.choice(sprites), (x, y), size, rng)
                elif rng.happens(0.4):
                    draw_clutter(frame, (x, y), size / 3, rng)
        frames.append(camera.record(camera.expose(frame, rng), rng, blur=1))
    return frames


def _mottled(rng: Rng) -> Pixels:
    def layer(cells: int, channels: int) -> Pixels:
        noise = np.frombuffer(rng.randbytes(cells * cells * channels), np.uint8)
        coarse = np.broadcast_to(noise.reshape(cells, cells, channels), (cells, cells, 3))
        return resize(np.ascontiguousarray(coarse), _WIDTH, _HEIGHT)

    broad = cv2.addWeighted(layer(5, 1), 0.7, layer(9, 3), 0.3, 0)
    return np.asarray(cv2.addWeighted(broad, 0.8, layer(120, 1), 0.2, 0), np.uint8)
