"""How long each of a job's cameras spent in each state of health."""

import time
from collections import defaultdict

from signsight_drives.health import SILENT_SECONDS, Health
from signsight_drives.watcher import Update


class HealthTotals:
    def __init__(self) -> None:
        self.seconds: dict[str, dict[Health, float]] = defaultdict(lambda: defaultdict(float))
        """By camera. Photos have no health."""
        self._last_times: dict[str, float] = {}
        self._last_live: dict[str, float] = {}

    def add(self, update: Update) -> None:
        clip, result, frame_time = update.clip, update.result, update.result.frame.time
        has_begun = clip.source in self._last_times or not (result.error or result.skipped)
        if clip.is_still or not has_begun:
            return
        seconds = max(0, frame_time - self._last_times.get(clip.source, frame_time))
        self._last_times[clip.source] = frame_time
        was_silent = clip.is_live and seconds > SILENT_SECONDS
        self.seconds[clip.camera]["silent" if was_silent else update.health] += seconds
        if clip.is_live:
            self._last_live[clip.camera] = time.monotonic()

    def finish(self) -> None:
        """Counts the live cameras that have fallen silent and not come back."""
        for camera, heard in self._last_live.items():
            if (seconds := time.monotonic() - heard) > SILENT_SECONDS:
                self.seconds[camera]["silent"] += seconds

    def lines(self) -> list[str]:
        """One for each camera that was not always ok, or else one for them all."""
        lines = [
            f"Camera health: {camera} was "
            + ", ".join(f"{health} for {seconds:.1f} s" for health, seconds in states.items())
            for camera, states in self.seconds.items()
            if states.keys() != {"ok"}
        ]
        return lines or (["Camera health: ok"] if self.seconds else [])
