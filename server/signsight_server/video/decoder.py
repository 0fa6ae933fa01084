"""A stream's video packets in, and their jobs out: each once, in the order of showing."""

import time
from collections.abc import Callable, Iterable

import av

from signsight_core.errors import FrameError
from signsight_core.media.parameter_sets import Sequence, SequenceFinder
from signsight_core.media.video_format import MAX_HELD_PACKETS, VideoFormat
from signsight_core.media.video_frames import PacketDecoder
from signsight_proto.v1 import detection_pb2 as pb
from signsight_server.job import Job
from signsight_server.messages import to_video_format
from signsight_server.overload import Pace
from signsight_server.video.claim import Claim


class VideoDecoder:
    """One thread at a time may use it."""

    def __init__(
        self, open_decoder: Callable[[VideoFormat], PacketDecoder], claim: Claim, pace: Pace | None
    ) -> None:
        """Only a live stream has a `pace`."""
        self._open, self._claim, self._pace = open_decoder, claim, pace
        self._decoder: PacketDecoder | None = None
        self.is_set_up = False
        """Whether it has decoded a packet. A GPU's decoder takes long over its first."""
        self._refusal: FrameError | None = None
        """Why the packets since the last parameter set cannot be decoded."""
        self._sequence: Sequence | None = None
        self._on_device = False
        self._held: dict[int, Job] = {}  # by index, and so in order of arrival

    def decode(self, job: Job, packet: pb.VideoPacket) -> list[Job]:
        """The jobs that are ready now, each with its picture, its error or its reason to skip.

        Raises NoRoom if the video needs more memory than is free.
        """
        starts = packet.HasField("format")
        ready = self._start(packet.format) if starts else []
        decoder, pace, index = self._decoder, self._pace, job.reply.index
        if decoder is None:
            job.source = FrameError("a video's first packet must give its format, H.264 or H.265")
            return [*ready, job]
        self._held[index] = job
        if packet.decode_only:
            job.reply.skipped = pb.SKIP_REASON_BEFORE_RESUME
        if pace and not starts:
            is_wanted = pace.is_behind or not packet.decode_only
            if is_wanted and pace.skips(job.arrived, key=packet.key):
                pace.is_behind = True
                excess = len(self._held) - decoder.reorder_depth
                return self._give_up(excess, pb.SKIP_REASON_BEHIND)
            if pace.is_behind:
                ready = self._catch_up(decoder, job)
                pace.is_behind = False
        started = time.perf_counter()
        try:
            frames = decoder.decode(self._afforded(decoder, packet.data), index)
        except FrameError as error:
            job.source = _bare(error)
            ready.append(self._held.pop(index))
        else:
            job.decoding, self.is_set_up = time.perf_counter() - started, True
            ready += self._shown(decoder, frames)
        while self._held and (oldest := next(iter(self._held))) <= index - MAX_HELD_PACKETS:
            ready.append(_skipped(self._held.pop(oldest), pb.SKIP_REASON_NO_PICTURE))
        return ready

    def finish(self) -> list[Job]:
        """Ends the video, and returns every job that is left."""
        ready, reason = [], pb.SKIP_REASON_NO_PICTURE
        if self._pace and self._pace.is_behind:
            self._pace.is_behind, reason = False, pb.SKIP_REASON_BEHIND
        elif self._decoder:
            ready = self._shown(self._decoder, self._decoder.drain())
        self.close()
        return ready + self._give_up(len(self._held), reason)

    def close(self) -> None:
        decoder, self._decoder, self._sequence, self._refusal = self._decoder, None, None, None
        self.is_set_up = False
        try:
            if decoder:
                decoder.close()
        finally:
            self._claim.release()

    def _start(self, video: pb.VideoFormat) -> list[Job]:
        ready = self.finish()
        if stated := to_video_format(video):
            self._format, self._sequences = stated, SequenceFinder(stated)
            self._decoder = self._open(stated)
        return ready

    def _catch_up(self, decoder: PacketDecoder, key_frame: Job) -> list[Job]:
        decoder.drain()
        del self._held[key_frame.reply.index]
        skipped = self._give_up(len(self._held), pb.SKIP_REASON_BEHIND)
        self._held[key_frame.reply.index] = key_frame
        return skipped

    def _afforded(self, decoder: PacketDecoder, data: bytes) -> bytes:
        """Reserves what a packet's parameter sets call for, before the decoder can take it."""
        sequence = self._sequences.find(data)
        if sequence is None or sequence == self._sequence:
            sequence = self._sequence
        on_device = decoder.on_device  # it may fall back to the CPU
        if sequence and (sequence is not self._sequence or on_device != self._on_device):
            self._sequence, self._on_device, self._refusal = sequence, on_device, None
            try:
                self._claim.cover(sequence, self._format, on_device=on_device)
            except FrameError as error:
                self._refusal = _bare(error)
        if self._refusal:
            raise _bare(self._refusal)
        return data

    def _shown(self, decoder: PacketDecoder, frames: Iterable[av.VideoFrame]) -> list[Job]:
        jobs = []
        for frame in frames:
            if (tag := frame.pts) is None or (job := self._held.pop(tag, None)) is None:
                continue
            jobs.append(job)
            if not job.reply.skipped:
                started = time.perf_counter()
                try:
                    job.source = decoder.picture(frame)
                except FrameError as error:
                    job.source = _bare(error)
                job.decoding += time.perf_counter() - started
        return jobs

    def _give_up(self, count: int, reason: "pb.SkipReason.ValueType") -> list[Job]:
        """Skips the `count` held jobs that would have been shown first."""
        first = sorted(self._held.values(), key=lambda job: job.reply.time_us)[: max(0, count)]
        return [_skipped(self._held.pop(job.reply.index), reason) for job in first]


def _skipped(job: Job, reason: "pb.SkipReason.ValueType") -> Job:
    job.reply.skipped = job.reply.skipped or reason
    return job


def _bare(error: FrameError) -> FrameError:
    """Without its traceback, which would keep the stream's frames alive in a cycle."""
    return type(error)(str(error))
