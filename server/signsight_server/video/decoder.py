"""A stream's video packets in, and their jobs out: each once, in the order of showing."""

import time
from collections.abc import Callable, Iterable

import av

from signsight_core.errors import FrameError
from signsight_core.media.video_format import MAX_HELD_PACKETS, VideoFormat
from signsight_core.media.video_frames import PacketDecoder
from signsight_proto.v1 import detection_pb2 as pb
from signsight_server.job import Job
from signsight_server.messages import to_video_format

STALE_SECONDS = 0.15
"""A live packet that has waited this long is not worth decoding."""
_RELAPSE_SECONDS = 0.04
"""The same, for a stream that fell behind in its last group too. Under a lasting overload this
keeps the decoders' queue short, so that every stream's key frames get through it, and fresh."""


class VideoDecoder:
    def __init__(self, open_decoder: Callable[[VideoFormat], PacketDecoder], *, live: bool) -> None:
        self._live, self._behind = live, False
        self._recovered_at: int | None = None
        """The index of this group's key frame, if the group before was given up."""
        self._decoder: PacketDecoder | None = None
        self._open = open_decoder
        self._held: dict[int, Job] = {}  # by index, and so in order of arrival

    def decode(self, job: Job, packet: pb.VideoPacket) -> list[Job]:
        """The jobs that are ready now, each with its picture, its error or its reason to skip."""
        started = time.perf_counter()
        ready = self._start(packet.format) if packet.HasField("format") else []
        if self._decoder is None:
            job.load(FrameError("a video's first packet must give its format, H.264 or H.265"))
            return [*ready, job]
        if packet.decode_only:
            job.reply.skipped = pb.SKIP_REASON_BEFORE_RESUME
        elif self._live and started - job.arrived > self._longest_wait(job, packet):
            self._behind = True
        elif packet.key:
            self._recovered_at = job.reply.index if self._behind else None
            if self._behind:
                self._decoder.drain()
                ready += self._give_up(len(self._held), pb.SKIP_REASON_BEHIND)
                self._behind = False
        self._held[job.reply.index] = job
        if self._behind:
            excess = len(self._held) - self._decoder.reorder_depth
            return ready + self._give_up(excess, pb.SKIP_REASON_BEHIND)
        try:
            frames = self._decoder.decode(packet.data, job.reply.index)
        except FrameError as error:
            # Without its traceback, which would keep this stream's frames alive in a cycle.
            job.load(type(error)(str(error)))
            ready.append(self._held.pop(job.reply.index))
        else:
            job.decoding = time.perf_counter() - started
            ready += self._shown(frames)
        for index in [index for index in self._held if index <= job.reply.index - MAX_HELD_PACKETS]:
            ready.append(_skipped(self._held.pop(index), pb.SKIP_REASON_NO_PICTURE))
        return ready

    def finish(self) -> list[Job]:
        """Ends the video, and returns every job that is left."""
        ready = self._shown(self._decoder.drain()) if self._decoder and not self._behind else []
        reason = pb.SKIP_REASON_BEHIND if self._behind else pb.SKIP_REASON_NO_PICTURE
        if self._decoder:
            self._decoder.close()
        self._decoder, self._behind = None, False
        return ready + self._give_up(len(self._held), reason)

    def _longest_wait(self, job: Job, packet: pb.VideoPacket) -> float:
        if packet.key or self._recovered_at is None or self._decoder is None:
            return STALE_SECONDS
        has_shown_key = job.reply.index - self._recovered_at > self._decoder.reorder_depth
        return _RELAPSE_SECONDS if has_shown_key else STALE_SECONDS

    def _start(self, video: pb.VideoFormat) -> list[Job]:
        ready = self.finish()
        if stated := to_video_format(video):
            self._decoder = self._open(stated)
        return ready

    def _shown(self, frames: Iterable[av.VideoFrame]) -> list[Job]:
        assert self._decoder
        jobs = []
        for frame in frames:
            if frame.pts is None or (job := self._held.pop(frame.pts, None)) is None:
                continue
            jobs.append(job)
            if not job.reply.skipped:
                started = time.perf_counter()
                try:
                    job.load(self._decoder.picture(frame))
                except FrameError as error:
                    job.load(type(error)(str(error)))
                job.decoding += time.perf_counter() - started
        return jobs

    def _give_up(self, count: int, reason: "pb.SkipReason.ValueType") -> list[Job]:
        """Skips the `count` held jobs that would have been shown first."""
        first = sorted(self._held.values(), key=lambda job: job.reply.time_us)[: max(0, count)]
        return [_skipped(self._held.pop(job.reply.index), reason) for job in first]


def _skipped(job: Job, reason: "pb.SkipReason.ValueType") -> Job:
    job.reply.skipped = job.reply.skipped or reason
    return job
