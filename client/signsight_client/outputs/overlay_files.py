"""Where overlays go, and how an earlier one is told from a user's own picture or video."""

import filecmp
import io
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import ExifTags, Image

from signsight_client.sources.inputs import Source
from signsight_core.detection import Pixels
from signsight_core.errors import FrameError, SettingError
from signsight_core.files import check_output, has_content, read_head, real_path
from signsight_core.media.pictures import PICTURE_SUFFIXES, decode_picture, read_picture

VIDEO_SUFFIX = ".mp4"
MARK = "SignSight overlay"
# Colours that no sign has, light enough for black text.
LIMIT_COLOUR, SIGN_COLOUR = (0, 235, 255), (120, 255, 70)

_QUALITY = 92
_LONGEST_WEBP_SIDE = 16_383
_BMP_MARK, _BMP_RESERVED = b"SgSt", slice(6, 10)  # all the room that a BMP leaves to its writer
# Release 0.1.0 marked nothing. Its videos are told by their fragments and x264 settings.
_UNMARKED_VIDEO = (b"mvex", b" subme=2 ", b" bframes=0 ", b" crf=21.0 ")
_LABEL_WIDTH, _COLOUR_SLACK = 40, 24


def plan_overlays(sources: Sequence[Source], target: Path) -> dict[str, Path]:
    """Where each source's overlay goes. `target` is a file for one source, or else a folder."""
    usable = [source for source in sources if not source.problem]
    suffix = target.suffix.lower()
    if target.is_dir() or not suffix:
        return _plan_folder(usable, target)
    if len(usable) > 1:
        raise SettingError(
            f"--overlay {target} is one file: for {len(usable)} inputs, name a folder"
        )
    for source in usable:
        allowed = [VIDEO_SUFFIX] if source.is_video else sorted(PICTURE_SUFFIXES)
        if suffix not in allowed:
            raise SettingError(f"the overlay of {source.path} must end in {' or '.join(allowed)}")
    return {str(source.path): target for source in usable}


def _plan_folder(sources: Sequence[Source], folder: Path) -> dict[str, Path]:
    plan = {}
    used: Counter[str] = Counter()
    for source in sources:
        name = source.name.with_suffix(VIDEO_SUFFIX) if source.is_video else source.name
        path = folder / name
        # Case is folded, because many file systems do so.
        while repeats := used[str(path).casefold()]:
            used[str(path).casefold()] += 1
            path = path.with_stem(f"{path.stem}-{repeats + 1}")
        used[str(path).casefold()] = 1
        plan[str(source.path)] = path
    return plan


def check_overlays(plan: Mapping[str, Path]) -> None:
    """Raises SettingError if one would replace a picture or video that is not an overlay."""
    there = {path: Path(source) for source, path in plan.items() if has_content(path)}
    drawn = {path for path, original in there.items() if is_overlay(path, original)}

    def is_own(path: Path) -> bool:
        """An unmarked overlay with no signs can equal its source, as a backup does."""
        return path in drawn or (bool(drawn) and _is_bare_overlay(path, there[path]))

    for path in plan.values():
        check_output(path, is_own=is_own, new_folders=True)


def without_overlays(sources: Sequence[Source], target: Path) -> list[Source]:
    """Leaves out the earlier overlays in `target`, where it lies inside a folder of inputs."""
    real = real_path(target)

    def is_earlier(source: Source) -> bool:
        if not source.was_found_in(real):
            return False
        path = real_path(source.path)
        return is_overlay(path, original=source.top / path.relative_to(real))

    return [source for source in sources if not is_earlier(source)]


def encode_picture(pixels: Pixels, suffix: str) -> bytes:
    """In the format that `suffix` names, with the mark that lets a later job replace it."""
    if suffix.lower() == ".webp" and max(pixels.shape) > _LONGEST_WEBP_SIDE:
        raise FrameError(f"WebP holds at most {_LONGEST_WEBP_SIDE} px a side")
    exif = Image.Exif()
    exif[ExifTags.Base.Software] = MARK
    data = bytearray(_encoded(pixels, suffix, exif.tobytes()))
    if data.startswith(b"BM"):
        data[_BMP_RESERVED] = _BMP_MARK
    elif data.startswith(b"P6\n"):
        data[3:3] = f"# {MARK}\n".encode()
    return bytes(data)


def is_overlay(path: Path, original: Path) -> bool:
    """Whether SignSight drew it. `original` is what it would be the overlay of."""
    head = read_head(path)
    if MARK.encode() in head or head[:2] + head[_BMP_RESERVED] == b"BM" + _BMP_MARK:
        return True
    if path.suffix.lower() not in PICTURE_SUFFIXES:
        return all(trait in head for trait in _UNMARKED_VIDEO)
    if MARK.encode() in (data := path.read_bytes()):
        return True
    # Release 0.1.0's have no EXIF, and are told by their labels or by the original.
    with suppress(FrameError):
        if b"Exif\0\0" not in head and _has_label(decode_picture(data)):
            return True
    return _is_bare_overlay(path, original) and not filecmp.cmp(path, original, shallow=False)


def _is_bare_overlay(path: Path, original: Path) -> bool:
    """Whether it is just what release 0.1.0 made of `original`, where it found no signs."""
    try:
        is_picture = path.suffix.lower() in PICTURE_SUFFIXES and original.is_file()
        return is_picture and path.read_bytes() == _encoded(read_picture(original), path.suffix)
    except (FrameError, OSError, ValueError):
        return False


def _has_label(pixels: Pixels) -> bool:
    """A label has a plain top edge in one of two colours, and black text just below it."""
    if pixels.shape[1] < _LABEL_WIDTH:
        return False
    for colour in (LIMIT_COLOUR, SIGN_COLOUR):
        least, most = np.subtract(colour, _COLOUR_SLACK), np.add(colour, _COLOUR_SLACK)
        is_near = ((pixels >= least) & (pixels <= most)).all(axis=2)
        runs = sliding_window_view(is_near, _LABEL_WIDTH, axis=1)
        rows, columns = np.nonzero(runs.all(axis=2))
        if rows.size:
            y, x, side = rows[0], columns[0], max(_LABEL_WIDTH, max(pixels.shape) // 20)
            if pixels[y : y + side, x : x + side].max(axis=2).min() < 4 * _COLOUR_SLACK:
                return True
    return False


def _encoded(pixels: Pixels, suffix: str, exif: bytes = b"") -> bytes:
    file, kind = io.BytesIO(), Image.registered_extensions()[suffix.lower()]
    options = {"quality": _QUALITY} if kind in ("JPEG", "WEBP") else {}
    Image.fromarray(pixels).save(file, kind, **options, **({"exif": exif} if exif else {}))
    return file.getvalue()
