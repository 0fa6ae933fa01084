"""From a dataset's class names to a model's labels."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import yaml

from signsight_core.labels import limit_on, zone_limit_on
from signsight_core.selection import ALL_SIGNS
from signsight_training.catalogue import LABELS, OTHER
from signsight_training.datasets.corpus import DatasetError
from signsight_training.datasets.public_names import BROAD_NAMES, PUBLIC_NAMES

_UNNAMED = ("ignore", "~", "null")
# Between digits they mean something: 2.5 t is not 25 t.
_SEPARATORS = re.compile(r"(?<!\d)[\s_\-.,/()]+|[\s_\-.,/()]+(?!\d)")


def _key(name: str) -> str:
    """What is left of a name without its case and its separators."""
    return _SEPARATORS.sub("", unicodedata.normalize("NFKC", name).casefold())


_PUBLIC = {_key(name): label for name, label in PUBLIC_NAMES.items()}
_BROAD = {_key(name) for name in BROAD_NAMES}


def _meaning(name: str) -> str:
    # A limit under an unforeseen spelling would otherwise be taught as "not a limit".
    if (limit := limit_on(name)) and not zone_limit_on(name):
        return _key(f"speed_limit_{limit}")
    return _key(_PUBLIC.get(_key(name)) or name)


class Naming:
    """Looks a name up in the user's file, then among the labels, then in public datasets' names."""

    def __init__(
        self, labels: Sequence[str] = LABELS, file: Path | None = None, keep_unknown: bool = False
    ) -> None:
        """`labels` are the model's. With `keep_unknown`, an unmapped name is its own label."""
        self.keep_unknown = keep_unknown
        self.new_labels: list[str] = []
        """Those that the model lacks: the file's, then the names of faces and unknown names."""
        self._given = tuple(labels)
        self._by_key = {_meaning(label): label for label in labels}
        self._by_key |= {_key(label): label for label in (OTHER, *labels)}
        self._mapped: dict[str, str | None] = {}
        self._unused: dict[str, tuple[str, str]] = {}
        for place, name, target in _read_pairs(file) if file else []:
            label = None if target.casefold() in _UNNAMED else self._adopt(target)
            if self._mapped.setdefault(_key(name), label) != label:
                raise DatasetError(f"{place}: {name!r} has been given another label above")
            self._unused[_key(name)] = place, name

    @property
    def labels(self) -> tuple[str, ...]:
        return (*self._given, *self.new_labels)

    def knows(self, name: str) -> bool:
        is_listed = _key(name) in self._mapped or _key(name) in _BROAD
        return is_listed or bool(self._existing(name)) or _is_vague(name)

    def label_for(self, name: str, *, keep_unknown: bool = False) -> str | None:
        """OTHER for a name that nothing maps, and None for one that does not say which sign."""
        if _key(name) in self._mapped:
            self._unused.pop(_key(name), None)
            return self._mapped[_key(name)]
        if label := self._existing(name):
            return label
        if _is_vague(name):
            return None
        if keep_unknown or self.keep_unknown:
            return self._adopt(name)
        return None if _key(name) in _BROAD else OTHER

    def unused(self) -> list[tuple[str, str]]:
        """The place and name of each of the file's entries that has not been asked for."""
        return list(self._unused.values())

    def _existing(self, name: str) -> str | None:
        # `pedestrian-crossing` is a public dataset's name for the warning, not our blue square.
        if name in self._given:
            return name
        return self._by_key.get(_key(PUBLIC_NAMES.get(name) or name)) or self._by_key.get(
            _meaning(name)
        )

    def _adopt(self, name: str) -> str:
        if label := self._existing(name):
            return label
        label = as_label(name)
        self._by_key[_key(name)] = self._by_key[_key(label)] = label
        self.new_labels.append(label)
        return label


def as_label(name: str) -> str:
    """The name as `--signs` can select it: that option gives commas and `all` a meaning."""
    label = " ".join(unicodedata.normalize("NFC", name).replace(",", " ").split())
    return f"{label}_" if label == ALL_SIGNS else label


def _is_vague(name: str) -> bool:
    return not _key(name) or _PUBLIC.get(_key(name), "") is None


def _read_pairs(file: Path) -> list[tuple[str, str, str]]:
    """Each entry's place, name and target, as typed: YAML's values make False of `no`, 8 of 010."""
    expected = "expected lines of `dataset's name: label`"
    try:
        root = yaml.compose(file.read_bytes(), yaml.BaseLoader)
    except (OSError, yaml.YAMLError) as error:
        raise DatasetError(f"{file}: {expected}: {error}") from error
    if not isinstance(root, yaml.MappingNode):
        raise DatasetError(f"{file}: {expected}")
    pairs = []
    for name, target in root.value:
        place = f"{file}:{name.start_mark.line + 1}"
        if not (isinstance(name.value, str) and isinstance(target.value, str) and target.value):
            raise DatasetError(f"{place}: {expected}")
        pairs.append((place, name.value, target.value.strip()))
    return pairs
