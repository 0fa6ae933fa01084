"""What a report amounts to: its headlines, its lead over the peers, and reasons to doubt it."""

from collections.abc import Iterator
from typing import NamedTuple

from signsight_bench.report import DRAWN, Measurement, Report, fastest

_TRUSTED_SECONDS = 10  # a camera then sends 300 frames, and its p99 is not one frame's luck
_BUSY_SHARE = 0.2


class Lead(NamedTuple):
    ours: Measurement
    theirs: Measurement
    ratio: float
    rival: str


def leads(report: Report) -> Iterator[Lead]:
    """The CPU's first engine as it is served by default, over the fastest peer of each kind.

    There is none for a GPU, where the peers are not tuned, or for another machine's server.
    """
    served = [row for row in report.of("served") if row.case.device == "cpu" and not row.case.batch]
    if report.setup.server or not served:
        return
    for kind, rival in (("peer", "the best bare peer"), ("peer_served", "a peer behind mosec")):
        peers = [row for row in report.of(kind) if row.case.device == "cpu" and row.speed > 0]
        for side in sorted({row.case.peer_side or 0 for row in peers}, reverse=True):
            best = fastest(row for row in peers if row.case.peer_side == side)
            yield Lead(served[0], best, served[0].speed / best.speed, f"{rival} at {side} px")


def headlines(report: Report) -> Iterator[tuple[str, str]]:
    """Figures, and what each is."""
    setup = report.setup
    terms = f"at {setup.camera_fps:g} frames/s, with p99 within {setup.budget_ms:g} ms"
    for most in report.capacities:
        count = f"{most.cameras}{'+' if most.is_ceiling else ''}"
        yield count, f"cameras {terms}: {most.case.frames}, {most.case.engine}"
    for lead in leads(report):
        yield f"{lead.ratio:.1f}x", f"the speed of {lead.rival}"


def doubts(report: Report) -> Iterator[str]:
    setup = report.setup
    if (busy := report.busy_share or 0) > _BUSY_SHARE:
        yield f"The machine was busy: other work took {busy:.0%} of its cores. Measure when idle."
    if setup.seconds < _TRUSTED_SECONDS:
        yield (
            f"Measurements of {setup.seconds:g} s are too short to trust. "
            f"To size a machine, use --seconds {_TRUSTED_SECONDS} or more."
        )
    has_video = any(row.case.wire == "h264" for row in report.measurements)
    if setup.frames.endswith(DRAWN) or (has_video and setup.footage == DRAWN):
        yield "Drawn frames were used, which are easier than real ones. Give a video of your own."
