"""Whether the device reports what the CPU's float model does, for pictures and for video."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np
from av.video.reformatter import ColorRange, Colorspace

from signsight_bench.gpu_check.trial import Outcome, Trial
from signsight_bench.measure.footage import awkward_frames, damaged_scans
from signsight_bench.measure.videos import Form, decode
from signsight_core.detection import Detection, Floats, Pixels
from signsight_core.errors import FrameError
from signsight_core.media.pictures import decode_picture
from signsight_core.media.video_format import Orientation
from signsight_core.selection import Selection
from signsight_models.agreement import compare
from signsight_models.detector import Detector, Findings

LEAST_AGREEMENT = 0.99
_MOST_LEVELS_APART = 2  # of 255, on average; a wrong colour matrix or range gives several times it
_MOST_SHARES_APART = 0.03  # in how much is lit, or in sharpness

FORMS = {
    "H.264": Form(),
    "H.265, 10-bit": Form("hevc", "yuv420p10le"),
    "H.264, turned by 90": Form(orientation=Orientation(90)),
    "H.264, B-frames, BT.601": Form(colours=Colorspace.ITU601, settings="bframes=2"),
    "H.264, full range": Form(levels=ColorRange.JPEG),
    "H.264, 1080p, turned by 180": Form(size=(1920, 1080), orientation=Orientation(180)),
    "H.264, wide pixels": Form(size=(960, 720), orientation=Orientation(0, 4 / 3)),
    "H.264, 4:4:4": Form(layout="yuv444p"),
    "H.264, 10-bit": Form(layout="yuv420p10le"),
    "H.265, turned by 270": Form("hevc", orientation=Orientation(270), settings="bframes=2"),
    "H.265, 4:4:4": Form("hevc", "yuv444p"),
    "H.265, 4K": Form("hevc", size=(3840, 2160)),
}


def of_pictures(trial: Trial) -> Outcome:
    sound = trial.jpegs[len(trial.jpegs) // 2]
    frames = awkward_frames(sound) + trial.jpegs[:: 5 if trial.is_rehearsal else 1]
    if not trial.engine.trusts_jpeg:
        frames += damaged_scans(sound)
    ours, theirs = (
        detector.detect_batch(frames, min_score=0, signs="all")
        for detector in (trial.detector, trial.reference)
    )
    refused = [[isinstance(found, FrameError) for found in side] for side in (ours, theirs)]
    outcome = _agreement(trial, ours, theirs) | {"refused": sum(refused[0])}
    if refused[0] != refused[1]:
        outcome["error"] = "it does not refuse the same frames as the CPU"
    return outcome


def of_video(trial: Trial) -> Outcome:
    """Boxes are compared, and so are the pixels of the crops that come with them."""
    by_signs = sorted(trial.jpegs[::3], key=lambda jpeg: -len(trial.reference.detect(jpeg)))
    pictures = [decode_picture(jpeg) for jpeg in by_signs[: 1 if trial.is_rehearsal else 4]]
    wanted = Selection.of(trial.reference.manifest, 0, "all", crops=True)
    ours: list[list[Detection]] = []
    theirs: list[list[Detection]] = []
    forms = {}
    for name, form in list(FORMS.items())[: 3 if trial.is_rehearsal else None]:
        packets, count = form.encode(pictures), len(pictures)
        on_device, on_cpu = (
            detector.infer(list(decode(detector, form, packets)), [wanted] * count)
            for detector in (trial.detector, trial.reference)
        )
        apart = [0.0]
        for one, other in zip(on_device.outcomes, on_cpu.outcomes, strict=True):
            assert isinstance(one, Findings) and isinstance(other, Findings)
            if one.size != other.size:
                return {"error": f"{name} comes out as {one.size}, not {other.size}"}
            ours.append(one.detections)
            theirs.append(other.detections)
            apart += _levels_apart(one.detections, other.detections)
        forms[name] = {"on_device": on_device.on_device, "levels_apart": max(apart)}
    outcome = _agreement(trial, ours, theirs) | {"forms": forms}
    if wrong := [name for name in forms if forms[name]["levels_apart"] > _MOST_LEVELS_APART]:
        outcome["error"] = f"the colours differ from the CPU's in: {'; '.join(wrong)}"
    if not trial.is_rehearsal and not forms["H.264"]["on_device"]:
        outcome["error"] = "NVDEC was not used: in a container, add the `video` driver capability"
    return outcome


def of_visibility(trial: Trial) -> Outcome:
    """What a camera's health is judged by. A repeated frame must give the very same levels."""
    picture = decode_picture(trial.jpegs[len(trial.jpegs) // 2])
    frames = [picture, picture // 4, np.rot90(picture).copy(), picture]
    frames = frames[2:] if trial.is_rehearsal else frames
    wanted = replace(Selection.of(trial.reference.manifest), visibility=True)

    def measured(detector: Detector, batch: Sequence[Pixels]) -> Floats:
        outcomes = detector.infer(batch, [wanted] * len(batch)).outcomes
        seen = [
            each.visibility for each in outcomes if isinstance(each, Findings) and each.visibility
        ]
        return np.array([(lit, sharp, *levels) for lit, sharp, levels in seen], np.float32)

    ours = measured(trial.detector, frames)
    apart = np.abs(ours - measured(trial.reference, frames))
    outcome: Outcome = {"shares_apart": float(apart[:, :2].max())}
    outcome["levels_apart"] = float(apart[:, 2:].max())
    if outcome["shares_apart"] > _MOST_SHARES_APART or outcome["levels_apart"] > _MOST_LEVELS_APART:
        outcome["error"] = "its visibility differs from the CPU's"
    elif (measured(trial.detector, [picture])[0, 2:] != ours[-1, 2:]).any():
        outcome["error"] = "one frame gives other levels in another batch"
    return outcome


def _levels_apart(ours: Sequence[Detection], theirs: Sequence[Detection]) -> list[float]:
    """For each sign whose two crops have the same bounds, how far its mean colours differ."""
    apart = []
    for one in ours:
        for other in theirs:
            if one.crop and other.crop and np.allclose(one.box, other.box, atol=0.2):
                first, second = decode_picture(one.crop), decode_picture(other.crop)
                if first.shape == second.shape:
                    apart.append(float(np.abs((first * 1.0 - second).mean(axis=(0, 1))).max()))
    return apart


def _agreement(trial: Trial, *sides: Sequence[list[Detection] | FrameError]) -> Outcome:
    ours, theirs = ([[] if isinstance(f, FrameError) else f for f in side] for side in sides)
    agreement = compare(ours, theirs, trial.reference.manifest.min_score)
    outcome: Outcome = asdict(agreement)
    if agreement.share < LEAST_AGREEMENT:
        outcome["error"] = f"{agreement.matched} of {agreement.confident} confident boxes agree"
    return outcome
