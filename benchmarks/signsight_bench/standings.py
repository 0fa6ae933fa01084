"""SignSight's served speed against the peers' of the same run."""

from collections.abc import Iterable
from dataclasses import dataclass

from signsight_bench.report import Measurement, Report


@dataclass(frozen=True)
class Lead:
    ours: Measurement
    theirs: Measurement

    @property
    def ratio(self) -> float:
        return self.ours.figures.frames_per_second / self.theirs.figures.frames_per_second

    @property
    def rival(self) -> str:
        case = self.theirs.case
        where = "a peer behind mosec" if case.kind == "peer_served" else "the best bare peer"
        return f"{where} at {case.peer_side} px"


def fastest(rows: Iterable[Measurement]) -> Measurement:
    return max(rows, key=lambda row: row.figures.frames_per_second)


def leads(report: Report) -> list[Lead]:
    """The CPU's first engine as it is served by default, over the fastest peer of each kind.

    There is none for a GPU, where the peers are not tuned, or for another machine's server.
    """
    peers = [
        row
        for row in report.of("peer", "peer_served")
        if row.case.device == "cpu" and row.figures.frames_per_second > 0
    ]
    served = [row for row in report.of("served") if row.case.device == "cpu" and not row.case.batch]
    if report.setup.server or not served:
        return []
    kinds = sorted({(row.case.kind, -(row.case.peer_side or 0)) for row in peers})
    return [
        Lead(served[0], fastest(p for p in peers if (p.case.kind, p.case.peer_side) == (kind, -px)))
        for kind, px in kinds
    ]


def best_of_each_peer(report: Report) -> list[tuple[Measurement, list[Measurement]]]:
    """Each peer on its fastest engine of each device, and on the engines that were slower."""
    groups: dict[object, list[Measurement]] = {}
    for row in report.of("peer", "peer_served"):
        case = row.case
        groups.setdefault((case.kind, case.device, case.peer, case.peer_side), []).append(row)
    return [
        (best, [row for row in rows if row is not best])
        for rows in groups.values()
        for best in [fastest(rows)]
    ]
