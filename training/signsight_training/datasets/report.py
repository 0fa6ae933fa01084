"""The data check, as it is printed."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from signsight_core.text import printable
from signsight_training.catalogue import OTHER
from signsight_training.datasets.corpus import Corpus
from signsight_training.datasets.listing import Findings

_UNNAMED = "(unnamed)"
_RARE_ONE_IN = 10


@dataclass(frozen=True)
class Check:
    parts: list[tuple[Path, str, Corpus]]
    """Each dataset's path, format and content."""
    findings: Findings
    new_labels: tuple[str, ...]

    @cached_property
    def corpus(self) -> Corpus:
        return sum((corpus for _, _, corpus in self.parts), Corpus())

    def lines(self, *, by_class: bool = True) -> Iterator[str]:
        return map(printable, self._lines(by_class=by_class))

    def _lines(self, *, by_class: bool) -> Iterator[str]:
        for path, kind, corpus in self.parts:
            yield f"{path} ({kind}): {corpus.summary()}"
        if by_class and self.corpus.labels():
            yield from self._classes()
        if by_class and (self.corpus.scenes or self.corpus.crops):
            held = self.corpus.split(held_out=True)
            groups = {picture.group for picture in held.scenes + held.crops}
            yield (
                f"Held out: {len(held.scenes)} scenes and {len(held.crops)} crops, "
                f"from {len(groups)} drives or tracks"
            )
        for title, found in (("Notes", self.findings.notes), ("Faults", self.findings.faults)):
            if found:
                yield f"{title} ({len(found)}):"
                yield from (f"  {line}" for line in found)

    def _classes(self) -> Iterator[str]:
        everything, held = _counts(self.corpus), _counts(self.corpus.split(held_out=True))
        faces = Counter(face.label for face in self.corpus.faces)
        labels = self.corpus.labels()
        rows = dict.fromkeys(
            [*labels, *self.new_labels, *filter(everything.get, (OTHER, _UNNAMED))]
        )
        width = max(map(len, ["Label", *rows]))
        yield f"  {'Label':{width}}  Examples  Held out"
        for label in rows:
            remarks = ["new"] * (label in self.new_labels) + ["has a face"] * (label in faces)
            row = f"  {label:{width}}  {everything[label]:8}  {held[label]:8}  {', '.join(remarks)}"
            yield row.rstrip()
        boxed = sorted(filter(everything.get, labels), key=everything.__getitem__)
        if len(boxed) > 1:
            most, least = everything[boxed[-1]], everything[boxed[0]]
            rare = sum(everything[label] * _RARE_ONE_IN < most for label in boxed)
            yield (
                f"Imbalance: {most / least:.1f} to 1, from {boxed[-1]} ({most}) to {boxed[0]} "
                f"({least}); {rare} of {len(boxed)} labels have under a tenth of the most"
            )


def _counts(corpus: Corpus) -> Counter[str]:
    pictures = corpus.scenes + corpus.crops
    return Counter(sign.label or _UNNAMED for picture in pictures for sign in picture.signs)
