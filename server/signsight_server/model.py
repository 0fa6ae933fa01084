"""The model as clients see it, and their filters, which follow it through a reload."""

import hashlib

from signsight_core import VERSION
from signsight_core.errors import SettingError
from signsight_core.frames import ModelInfo
from signsight_core.selection import Selection
from signsight_models.detector import Detector
from signsight_proto.v1 import detection_pb2 as pb


class Model:
    """It does not keep the detector alive, so a stream may hold one for as long as it likes."""

    def __init__(self, detector: Detector) -> None:
        self.manifest = manifest = detector.manifest
        self.description = pb.DescribeModelResponse(
            name=manifest.name,
            labels=manifest.labels,
            default_signs=manifest.default_signs,
            min_score=manifest.min_score,
        )
        digest = hashlib.sha256(self.description.SerializeToString()).digest()
        self.id = self.description.model_id = int.from_bytes(digest[:8])
        self.description.device = detector.engine.device
        self.description.runtime = detector.engine.runtime
        self.description.precision = detector.engine.precision
        self.description.server_version = VERSION
        self.info = ModelInfo(
            name=manifest.name,
            labels=manifest.labels,
            default_signs=manifest.default_signs,
            min_score=manifest.min_score,
            device=detector.engine.device,
            runtime=detector.engine.runtime,
            precision=detector.engine.precision,
        )


class Filter:
    """What one call wants reported, in the terms of whichever model examines its frame."""

    def __init__(self, wanted: pb.Filter, model: Model) -> None:
        """Raises SettingError if `model` cannot honour it."""
        self._min_score = wanted.min_score if wanted.HasField("min_score") else None
        self._signs, self._crops, self._visibility = (
            tuple(wanted.signs),
            wanted.crops,
            wanted.visibility,
        )
        self._share = wanted.score_share or 1
        if not 0 < self._share <= 1:
            raise SettingError(f"score_share must be from 0 to 1, not {self._share:g}")
        self._latest = model, self._resolve(model)

    def selection(self, model: Model) -> Selection:
        """It selects nothing under a model that `check` refuses."""
        known, selection = self._latest
        if known is not model:
            try:
                selection = self._resolve(model)
            except SettingError:
                selection = Selection(min_score=1, signs=frozenset(), crops=False)
            self._latest = model, selection
        return selection

    def check(self, model: Model) -> None:
        """Raises SettingError if a reload has taken away a label that the call named."""
        try:
            self._resolve(model)
        except SettingError as error:
            raise SettingError(f"the server has changed its model: {error}") from None

    def _resolve(self, model: Model) -> Selection:
        asked = Selection.of(model.manifest, self._min_score, self._signs, self._crops)
        return Selection(asked.min_score * self._share, asked.signs, asked.crops, self._visibility)
