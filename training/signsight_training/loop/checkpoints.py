"""A run's record of what it was started with, which says whether it may be resumed."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path

from signsight_core.errors import SettingError
from signsight_core.files import write_whole
from signsight_models.manifest import MANIFEST_NAME
from signsight_training.datasets.corpus import Corpus
from signsight_training.export.folder import require_no_model
from signsight_training.loop.trainer import Job

CHECKPOINTS = "checkpoints"
_RECORD = "run.json"


def require_own_folder(out: Path) -> None:
    """Training replaces only what an earlier run of it wrote."""
    checkpoints = out / CHECKPOINTS
    if _read_record(checkpoints) is None:
        require_no_model(out)
        if checkpoints.exists() and any(checkpoints.iterdir()):
            raise SettingError(f"{checkpoints} was not written by SignSight: choose another --out")


def claim_checkpoints(job: Job, data_digest: str) -> None:
    """Refuses to carry on from checkpoints that other data or settings made."""
    run = asdict(job.recipe) | {
        "data": data_digest,
        "weights": _weights_digest(job.weights),
        "labels": job.manifest.labels,
    }
    text = json.dumps(run, indent=2)
    stored = json.loads(text)  # as the record gives it back: tuples have become lists
    earlier = _read_record(job.checkpoints) or stored
    if changed := [key for key in stored if earlier.get(key) != stored[key]]:
        raise SettingError(
            f"{job.checkpoints} belongs to a run with other data or settings "
            f"(changed: {', '.join(changed)}): choose another --out, or remove that model"
        )
    job.checkpoints.mkdir(parents=True, exist_ok=True)
    write_whole(job.checkpoints / _RECORD, text.encode())


def data_digest(corpus: Corpus) -> str:
    """Changes with any picture, box or label, but not when the data is moved."""
    parts: list[object] = [
        [(_digest(p.path), p.signs, sorted(p.covers)) for p in pictures]
        for pictures in (corpus.scenes, corpus.crops, corpus.unfinished)
    ]
    parts += [(_digest(face.path), face.label) for face in corpus.faces]
    parts += [(_digest(path), path.name) for path in corpus.artwork + corpus.fonts]
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _weights_digest(weights: Path | None) -> list[str]:
    if weights is None:
        return []
    if weights.is_file():
        return [_digest(weights)]
    return [_digest(p) for p in (weights / MANIFEST_NAME, *sorted(weights.glob("*.safetensors")))]


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read_record(checkpoints: Path) -> dict[str, object] | None:
    try:
        record = json.loads((checkpoints / _RECORD).read_bytes())
    except (OSError, ValueError):
        return None
    is_ours = isinstance(record, dict) and {"data", "weights", "labels"} <= record.keys()
    return record if is_ours else None
