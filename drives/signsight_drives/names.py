"""What a camera says in the name of a file: when, which lens, and which clip of a series."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePath

from signsight_drives.times import posix_time

_TIME = re.compile(
    r"(?:(20\d\d)[-_.]?([01]\d)[-_.]?([0-3]\d)(?:[-_ T]| at )?"
    r"|(?<!\d)([1-3]\d)([01]\d)([0-3]\d)[-_])"  # Nextbase and Mio: 250601_120000
    r"([0-2]\d)[-_.:h]?([0-5]\d)[-_.:m]?([0-5]\d)"
)
# The mark of one lens, at the end of a name. `why` is normal, event, parking and so on.
_LETTERS = (
    r"(?<=\d{8}_\d{6}_)(?P<why>[A-Z])(?P<lens>[FRIO])[LS]?$",  # BlackVue: 20250601_120000_NF
    r"(?<=\d_)(?P<why>[NEPT])_(?P<lens>[A-D])$",  # Vantrue: …_00001_N_A
    r"(?<=\d_)(?P<lens>[FRB])[HL]$",  # Nextbase: …_001_FH
    r"(?<=\d{3})_?(?P<why>[NEPM]?)(?P<lens>[FR])$",  # Viofo, Mio: …_0001PR
    r"(?:(?<=\d{6})_?|(?<=\d{3}))(?P<why>[EP]?)(?P<lens>[IB])$",  # Viofo, 70mai: …-000001B
    r"(?<=\d\d_\d\d_)(?P<lens>[FR])(?:_[A-Z])?$",  # Thinkware: REC_2025_06_01_12_00_47_R
)
_WORDS = (
    r"(?<=\d)[-_ ]?(?P<lens>front|rear|back|(?:left|right)_(?:repeater|pillar))(?:_view)?$",
    r"(?:^|[-_ ])(?P<lens>front|rear)(?=[-_ \d]|$)",
    r"(?:^|[-_ \d])(?P<lens>(?:cam|camera|ch|channel)[-_ ]?\d)$",
)
_LENSES = [*map(re.compile, _LETTERS), *(re.compile(words, re.IGNORECASE) for words in _WORDS)]
# B is the back, or a cabin camera, which sees signs through the rear window as I does.
_BACKWARDS = {"r", "b", "c", "d", "i", "rear", "back", "left_repeater", "right_repeater"}
_LENS_FOLDERS = ("front", "rear", "back")
_TIME_LAPSE_FOLDERS = ("lapse", "timelapse", "time-lapse")
_GOPRO = re.compile(r"(?:GOPR|G[PHX](\d\d))(\d{4})")  # the chapter comes before the number
_TIME_LAPSE = re.compile(r"time[-_ ]?(lapse|warp)|hyperlapse|^LA\d{8}-|\d_T_[A-D]$", re.I)


@dataclass(frozen=True)
class ClipName:
    time: float | None
    """On the camera's clock, in a zone that it does not give."""
    device: str
    """The same for every clip of one dashcam in one folder, whichever lens filmed it."""
    lens: str
    """Empty if the name does not say."""
    numbers: tuple[int, ...]
    chapter: int | None
    """From 0, where a GoPro has split one recording."""
    is_rear: bool
    is_time_lapse: bool
    shared_stem: str
    """The name without its lens, under which one log may serve them all."""

    @property
    def series(self) -> tuple[str, str]:
        return self.device, self.lens

    def is_next_after(self, other: "ClipName") -> bool:
        """By their numbers alone."""
        pairs = zip(other.numbers, self.numbers, strict=False)
        return [after - before for before, after in pairs if after != before] == [1]


def parse_name(path: PurePath) -> ClipName:
    stem, folder = path.stem, path.parent
    lens, shared_stem, bare = "", stem, stem
    if mark := next(filter(None, (pattern.search(stem) for pattern in _LENSES)), None):
        lens = mark["lens"].lower()
        shared_stem = stem[: mark.start("lens")].rstrip("-_ ") or stem
        rest = "" if "why" in mark.groupdict() else stem[mark.end("lens") :]
        bare = stem[: mark.start()] + rest
    is_rear = lens in _BACKWARDS
    if (folder_name := folder.name.lower()) in _LENS_FOLDERS:
        is_rear = is_rear or folder_name in _BACKWARDS
        lens, folder = f"{folder_name}/{lens}", folder.parent
    pattern, numbers = re.sub(r"\d+", "#", bare), tuple(map(int, re.findall(r"\d+", bare)))
    chapter = None
    if gopro := _GOPRO.fullmatch(stem):
        # GOPR0001 is followed by GP010001, and GH010001 by GH020001.
        chapter = int(gopro[1] or 0) - (stem[1] in "HX")
        pattern, numbers = f"GoPro {gopro[2]}", (chapter,)
    return ClipName(
        time=_time_in(stem),
        device=str(folder / (pattern + path.suffix.lower())),
        lens=lens,
        numbers=numbers,
        chapter=chapter,
        is_rear=is_rear,
        is_time_lapse=bool(_TIME_LAPSE.search(stem)) or folder.name.lower() in _TIME_LAPSE_FOLDERS,
        shared_stem=shared_stem,
    )


def _time_in(stem: str) -> float | None:
    if named := _TIME.search(stem):
        year, *rest = filter(None, named.groups())
        with suppress(ValueError):
            return posix_time("20{}-{}-{}T{}:{}:{}".format(year[-2:], *rest))
    return None
