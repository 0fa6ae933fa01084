"""Files that only their own names and their folders' names describe."""

import re
from pathlib import Path

import resvg_py

from signsight_core.errors import FrameError
from signsight_core.media.pictures import read_picture
from signsight_training.datasets.corpus import Corpus, DatasetError, Face
from signsight_training.datasets.files import Files
from signsight_training.datasets.listing import FRACTIONS, Entry, Findings, Listing, Mark
from signsight_training.datasets.names import Naming

FACE_SUFFIXES = (".svg", ".png")
FONT_SUFFIXES = (".ttf", ".otf")
UNLABELLED = "unlabelled pictures"
_BACKGROUNDS = "backgrounds"
_PUBLIC_ARTWORK = re.compile(r".+--.+--g\d+|DE_.+")


def read_plain(files: Files, naming: Naming, findings: Findings) -> tuple[Listing, Corpus]:
    """The folder's pictures, and then its artwork, faces and typefaces."""
    listing = _backgrounds(files) or _crops(files, naming)
    drawn = Corpus(fonts=files.ending(*FONT_SUFFIXES))
    for path in files.ending(".svg") if listing else files.ending(*FACE_SUFFIXES):
        is_svg, is_public = path.suffix.lower() == ".svg", _PUBLIC_ARTWORK.fullmatch(path.stem)
        if naming.knows(path.stem) or (is_svg and naming.keep_unknown and not is_public):
            drawn.faces.append(read_face(path, naming))
        elif is_svg:
            drawn.artwork.append(path)
            if not is_public:
                findings.note(path, "its name has no label, so it counts as another sign")
    faces = {face.path for face in drawn.faces}
    frames = [Entry(path, finished=False) for path in files.pictures if path not in faces]
    if frames and not listing and (unread := files.ending(".csv", ".json", ".txt")):
        findings.note(unread[0], "if this holds labels, their format is not one that is read")
    return listing or Listing(UNLABELLED if frames else "artwork", frames), drawn


def read_face(path: Path, naming: Naming) -> Face:
    """Giving a face asks for its sign, so an unknown name becomes a new label."""
    try:
        if path.suffix.lower() == ".svg":
            resvg_py.svg_to_bytes(svg_path=str(path), width=16, height=16, skip_system_fonts=True)
        else:
            read_picture(path)
    except ValueError as error:
        raise DatasetError(f"{path}: the SVG cannot be drawn: {error}") from error
    except FrameError as error:
        raise DatasetError(str(error)) from error
    label = naming.label_for(path.stem, keep_unknown=True)
    if label is None:
        raise DatasetError(f"{path}: name the file after its sign, or map its name to a label")
    return Face(path, label)


def _backgrounds(files: Files) -> Listing | None:
    # Asked for by name, since teaching a folder of signs as background would ruin a model.
    if files.folder.resolve().name.lower() != _BACKGROUNDS:
        return None
    return Listing(_BACKGROUNDS, [Entry(path) for path in files.pictures], are_backgrounds=True)


def _crops(files: Files, naming: Naming) -> Listing | None:
    root = files.folder.resolve().name
    entries, names = [], set()
    for path in files.pictures:
        folders = files.subfolders(path) or [root]
        name = next(filter(naming.knows, reversed(folders)), folders[-1])
        track = "/".join(folders) if name != folders[-1] else None
        marks = [Mark(str(path), name, (0, 0, 1, 1))]
        entries.append(Entry(path, marks, FRACTIONS, group=track))
        names.add(name)
    is_labelled = any(naming.knows(name) and naming.label_for(name) for name in names)
    if is_labelled or (naming.keep_unknown and len(names) > 1):
        return Listing("folders of crops", entries, are_crops=True)
    return None
