"""The outputs that a job is asked for: all checked before any is touched, then opened."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from signsight_client.options import JobOptions, PathName
from signsight_client.outputs.geojson import GeoJsonWriter
from signsight_client.outputs.jsonl import EventLinesWriter, FrameLinesWriter
from signsight_client.outputs.label_folder import check_label_folder, check_untouched
from signsight_client.outputs.labels import LabelWriter
from signsight_client.outputs.output import STDOUT, Output
from signsight_client.outputs.overlay_files import check_overlays, plan_overlays
from signsight_client.sources.inputs import Source
from signsight_core.errors import SettingError
from signsight_core.files import check_distinct, check_output, check_place
from signsight_core.frames import ModelInfo
from signsight_drives.clips import Clip
from signsight_drives.countries import speed_unit

log = logging.getLogger(__name__)


class RequestedOutputs:
    def __init__(
        self, options: JobOptions, sources: Sequence[Source], inputs: Sequence[Path]
    ) -> None:
        """Raises SettingError if one has no place to go, or would replace one of `inputs`."""
        self._jsonl, self._events = _path(options.get("jsonl")), _path(options.get("events"))
        self._geojson, self._report = _path(options.get("geojson")), _path(options.get("report"))
        self._inventory, self._options = _path(options.get("inventory")), options
        self._labels = _path(options.get("labels"))
        self._show = bool(options.get("show"))
        self._unit = speed_unit(country) if (country := options.get("country")) else None
        overlay = _path(options.get("overlay"))
        self.overlays = plan_overlays(sources, overlay) if overlay else {}
        """Where each source's goes."""
        texts = [path for path in (self._jsonl, self._events, self._geojson, self._report) if path]
        self._destination = None
        if options.get("send"):
            from signsight_drives.delivery.destination import Destination

            self._destination = Destination.of(options)
        self._needs_every_file = any((texts, overlay, self._labels, self._show, self._destination))
        self.is_empty = not (self._needs_every_file or self._inventory)
        if texts.count(STDOUT) > 1:
            raise SettingError("two outputs would both write to stdout")
        self._files = [path for path in texts if path != STDOUT]
        inventories = [self._inventory] if self._inventory else []
        written = [*self._files, *self.overlays.values(), *inventories]
        check_distinct(written, inputs)
        for path in self._files:
            check_place(path)
        if self._labels:
            check_label_folder(self._labels, [*inputs, *written])
        if self._inventory:
            from signsight_drives.inventory.geopackage import check_writable

            check_writable(self._inventory)

    @property
    def need_crops(self) -> bool:
        of_signs = self._events, self._report, self._inventory, self._destination
        return bool(self.overlays or self._show or any(of_signs))

    def to_read(self, sources: Sequence[Source], clips: Mapping[str, Clip]) -> Sequence[Source]:
        """All of them, unless the only output is an inventory that already holds some."""
        if self._needs_every_file or not self._inventory:
            return sources
        from signsight_client.outputs.inventory import still_to_add

        return still_to_add(self._inventory, sources, clips)

    def open(self, model: ModelInfo) -> list[Output]:
        """Raises SettingError if one would replace a file that SignSight did not write.

        None touches its file before it has a result. Pages are imported only if asked for.
        """
        for path in self._files:
            check_output(path)
        check_overlays(self.overlays)
        outputs: list[Output] = []
        if self._labels:
            check_untouched(self._labels)
            outputs.append(LabelWriter(self._labels, model.labels))
        if self._jsonl:
            outputs.append(FrameLinesWriter(self._jsonl))
        if self._events:
            outputs.append(EventLinesWriter(self._events))
        if self._geojson:
            outputs.append(GeoJsonWriter(self._geojson, self._unit))
        if self._report:
            from signsight_client.outputs.report import ReportWriter

            outputs.append(ReportWriter(self._report, self._unit, model.name, self.overlays))
        if self._inventory:
            from signsight_client.outputs.inventory import InventoryWriter

            outputs.append(InventoryWriter(self._inventory, self._unit, model, self._options))
        if self.overlays:
            from signsight_client.outputs.overlay import OverlayWriter

            outputs.append(OverlayWriter(self.overlays, self._unit))
        if self._destination:
            from signsight_client.outputs.delivery import EventSender

            outputs.insert(0, EventSender(self._destination))  # so it closes last: it may wait
        if self._show:
            from signsight_client.loopback import open_browser
            from signsight_client.outputs.live_view import LiveView

            outputs.append(view := LiveView(self._unit))
            log.info("Showing at %s", view.url)
            open_browser(view.url)
        return outputs


def _path(name: PathName | None) -> Path | None:
    return Path(name) if name else None
