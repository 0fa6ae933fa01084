"""A user's Ultralytics file: its graph, its classes, and what Ultralytics itself finds with it."""

import ast
import shutil
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from torchvision.ops import nms
from ultralytics import YOLO

from signsight_core.detection import Floats, Pixels
from signsight_core.errors import ModelError
from signsight_training.datasets.names import as_label
from signsight_training.export.to_onnx import OPSET
from signsight_training.export.wrapping import Before, Inlet
from signsight_training.networks.slots import NMS_OVERLAP, SLOTS

_ANY_SCORE = 1e-6


class UltralyticsSource:
    """A `.pt` file is a pickle, so opening one runs whatever code it holds."""

    def __init__(self, file: Path, scratch: Path) -> None:
        # Ultralytics writes beside the file, and reads meanings into its name.
        self._file = Path(shutil.copyfile(file, scratch / f"source{file.suffix.lower()}"))
        try:
            self.graph = onnx.load(self._as_onnx())
        except ModelError:
            raise
        except Exception as error:  # unpickling and tracing may raise anything
            cause = next(iter(str(error).strip().splitlines()), "").replace(str(self._file), "it")
            raise ModelError(f"Ultralytics 8 cannot open it: {cause or repr(error)}") from error
        stored = {entry.key: entry.value for entry in self.graph.metadata_props}
        try:
            _require_detection(stored["task"])
            names = ast.literal_eval(stored["names"])
            self.labels = tuple(as_label(str(names[index])) for index in range(len(names)))
            self.long_side: int = max(ast.literal_eval(stored["imgsz"]))
            self.stride = int(stored["stride"])
        except (KeyError, ValueError, SyntaxError) as error:
            raise ModelError(
                "it lacks the task, names and sizes that Ultralytics 8 writes: give the .pt file"
            ) from error
        self.inlet = Inlet.of(self.graph)
        self._model = YOLO(self._file, task="detect")

    def __call__(self, canvases: Pixels) -> Floats:
        """Ultralytics' own predictions, as a finder's rows."""
        answers = np.zeros((len(canvases), SLOTS, 6), np.float32)
        for answer, canvas in zip(answers, canvases, strict=True):
            levels, scale = Before(self.inlet.size)(torch.from_numpy(canvas[None]))
            batch = levels.clamp(0, 1).repeat(self.inlet.batch or 1, 1, 1, 1)
            found = self._model.predict(
                batch, conf=_ANY_SCORE, iou=NMS_OVERLAP, agnostic_nms=True, device="cpu"
            )[0].boxes.data
            # An end-to-end model may give one box two labels, where a finder gives the better.
            rows = found[nms(found[:, :4], found[:, 4], NMS_OVERLAP)[:SLOTS]]
            answer[: len(rows)] = torch.cat([rows[:, :4] * scale[..., 0], rows[:, 4:]], 1).numpy()
        return answers

    def _as_onnx(self) -> Path:
        if self._file.suffix == ".onnx":
            return self._file
        model = YOLO(self._file)
        _require_detection(model.task)
        with warnings.catch_warnings(action="ignore"):
            options = {"dynamic": True, "simplify": False, "opset": OPSET, "device": "cpu"}
            return Path(model.export(format="onnx", **options))


def _require_detection(task: str) -> None:
    if task != "detect":
        raise ModelError(f"its task is {task}, and only detect models can be served")
