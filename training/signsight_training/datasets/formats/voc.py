"""Pascal VOC: an XML file for each picture."""

from contextlib import suppress
from pathlib import Path, PureWindowsPath
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from signsight_core.detection import Size
from signsight_training.datasets.files import Files, by_stem, pair_up, plain_name
from signsight_training.datasets.listing import Entry, Findings, Listing, Mark

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read_voc(files: Files, findings: Findings) -> Listing | None:
    annotations = files.ending(".xml")
    paired = {xml: picture for picture, xml in pair_up(files.pictures, annotations).items()}
    unpaired = by_stem(set(files.pictures) - set(paired.values()))
    entries = []
    for annotation in annotations:
        picture = paired.get(annotation)
        try:
            root = _parse(annotation)
        except (expat.ExpatError, ValueError, LookupError) as error:
            findings.fault(annotation, f"not Pascal VOC: {error}")
            entries += [Entry(picture, finished=False)] if picture else []
            continue
        # The name inside is second choice: it goes stale whenever files are renamed.
        stated = plain_name(PureWindowsPath(root.findtext("filename", "").strip()).stem)
        if picture is None and len(unpaired.get(stated, [])) == 1:
            (picture,) = unpaired.pop(stated)
        if picture:
            entries.append(_entry(picture, annotation, root, findings))
        else:
            findings.fault(annotation, "there is no picture of the same name")
    return Listing("Pascal VOC", entries) if entries else None


def _parse(annotation: Path) -> Element:
    """As ElementTree does it, but giving each element its line."""
    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler = lambda tag, _: builder.start(
        tag, {"line": str(parser.CurrentLineNumber)}
    )
    parser.EndElementHandler, parser.CharacterDataHandler = builder.end, builder.data
    parser.Parse(annotation.read_bytes(), True)
    root = builder.close()
    if root.tag != "annotation":
        raise ValueError(f"expected <annotation>, not <{root.tag}>")
    return root


def _entry(picture: Path, annotation: Path, root: Element, findings: Findings) -> Entry:
    entry = Entry(picture)
    with suppress(ValueError, OverflowError):
        sides = (int(float(root.findtext(f"size/{side}", ""))) for side in ("width", "height"))
        entry.drawn_on = Size(*sides)
    for element in root.iter("object"):
        place = f"{annotation}:{element.get('line')}"
        try:
            x1, y1, x2, y2 = (float(element.findtext(f"bndbox/{c}", "")) for c in _CORNERS)
        except ValueError:
            findings.fault(place, f"expected a <bndbox> with numbers for {', '.join(_CORNERS)}")
            entry.finished = False
            continue
        name = element.findtext("name", "").strip() or None
        if name is None:
            findings.fault(place, "the object has no <name>; kept as an unnamed sign")
        elif element.findtext("difficult", "").strip() == "1":
            findings.note(place, f"this {name!r} is marked difficult; kept as an unnamed sign")
            name = None
        # VOC counts pixels from 1 and includes both corners. Tools write a stray click as a point.
        start = 1 if x1 < x2 and y1 < y2 else 0
        entry.marks.append(Mark(place, name, (x1 - start, y1 - start, x2, y2)))
    return entry
