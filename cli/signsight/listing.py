"""What `detect` prints when no output is named: the signs in each input, for people to read."""

from collections import defaultdict

import click

from signsight_client.frames import FrameResult


class Listing:
    def __init__(self) -> None:
        self._source: str | None = None
        self._frames = 0
        self._seen: dict[str, list[tuple[float, float]]] = defaultdict(list)

    def write(self, result: FrameResult) -> None:
        if result.frame.source != self._source:
            self.close()
            self._source = result.frame.source
        self._frames += 1
        for detection in result.detections:
            self._seen[detection.label].append((result.frame.time, detection.score))

    def close(self) -> None:
        if self._source is not None:
            signs = [self._describe(label, seen) for label, seen in self._seen.items()]
            click.echo(f"{click.format_filename(self._source)}: {', '.join(signs) or 'no signs'}")
        self._source, self._frames = None, 0
        self._seen.clear()

    def _describe(self, label: str, seen: list[tuple[float, float]]) -> str:
        if self._frames == 1:
            return ", ".join(f"{label} {score:.0%}" for _, score in seen)
        return f"{label} ({len(seen)} boxes, {seen[0][0]:.1f} to {seen[-1][0]:.1f} s)"
