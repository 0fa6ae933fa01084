"""A peer behind mosec. Arguments are mosec's; BENCH_PEER is NAME SIDE RUNTIME PRECISION PORT."""

import os
import sys
from typing import Any

import mosec

from signsight_bench.peers.stock import Peer
from signsight_client.drawn.drive import draw_frame
from signsight_core.cores import usable_cores
from signsight_core.media.pictures import encode_jpeg

_MIN_SCORE = 0.25  # Ultralytics' own


class PeerWorker(mosec.Worker):
    """Takes one frame at a time: on a CPU, waiting for a batch gains nothing."""

    def __init__(self) -> None:
        name, side, runtime, precision, port = os.environ["BENCH_PEER"].split()
        self._detect = Peer(name, int(side)).load(runtime, precision)
        self._detect(encode_jpeg(draw_frame(0).pixels))
        print(f"Ready at 127.0.0.1:{port}", file=sys.stderr, flush=True)

    def deserialize(self, data: bytes) -> bytes:
        return data

    def forward(self, data: bytes) -> Any:
        boxes = self._detect(data)[0]
        return boxes[boxes[:, 4] >= _MIN_SCORE].tolist()


if __name__ == "__main__":
    server = mosec.Server()  # type: ignore[no-untyped-call]
    server.append_worker(PeerWorker, num=usable_cores())
    server.run()  # type: ignore[no-untyped-call]
