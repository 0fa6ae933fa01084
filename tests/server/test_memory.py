"""The memory budget: where its limit comes from, and what happens at it."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from types import SimpleNamespace

import pytest
from PIL import Image

from signsight import Client, ServerError, read_video
from signsight_proto.v1 import detection_pb2 as pb
from signsight_server import memory
from signsight_server.budget import Budget, NoRoom
from signsight_server.intake import Intake
from signsight_server.memory import MIB, Gauge, cgroup_limits
from signsight_server.server import private_server
from signsight_server.settings import Settings
from tests.helpers import encoded
from tests.serving import JPEG, eventually, memory_cap, stub_at
from tests.videos import encode, sliding

ROOM = 100 * MIB


@pytest.fixture
def budget(monkeypatch):
    """Of a process that has 100 MiB to spare. The next server has the same one."""
    monkeypatch.setattr(Gauge, "room", ROOM)
    made = Budget(Settings())
    monkeypatch.setattr("signsight_server.server.Budget", lambda _: made)
    yield made
    eventually(lambda: made.reserved == made.lent == 0)


def grey_webp(side):
    return encoded(Image.new("RGB", (side, side), "grey"), "WEBP", lossless=True, method=0)


@pytest.mark.parametrize(
    ("membership", "files", "least"),
    [
        ("0::/", {"memory.max": "500"}, 500),
        ("0::/", {"memory.max": "max", "memory.high": "max"}, None),
        ("0::/pods/a", {"pods/a/memory.max": "max", "pods/memory.max": "700"}, 700),
        ("0::/a.service", {"a.service/memory.max": "900", "a.service/memory.high": "800"}, 800),
        ("5:cpu:/x\n4:memory:/docker/a\n0::/", {"memory/memory.limit_in_bytes": "300"}, 300),
        ("4:memory:/a", {"memory/a/memory.limit_in_bytes": "200"}, 200),
    ],
)
def test_the_containers_limit_is_found(tmp_path, membership, files, least):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert min(cgroup_limits(tmp_path), default=None) == least


def test_the_setting_overrides_the_container_and_siblings_share_either(monkeypatch):
    monkeypatch.setattr(memory, "cgroup_limits", lambda: [1024 * MIB])
    monkeypatch.setattr("psutil.Process.memory_info", lambda _: SimpleNamespace(rss=24 * MIB))
    assert Gauge(Settings()).room == 1000 * MIB
    assert Gauge(Settings(processes=2)).room == 488 * MIB
    assert Gauge(Settings(max_memory_mib=4096, processes=4)).room == 1000 * MIB


def test_a_large_loan_is_passed_neither_by_small_ones_nor_by_reservations(budget):
    order, most = [], budget.capacity

    def borrow(name, size):
        with budget.loan(size, name):
            order.append(name)

    with ThreadPoolExecutor() as pool, budget.loan(most // 2, "first"):
        pool.submit(borrow, "large", most - MIB)
        eventually(lambda: not budget.has_room(2 * MIB))
        pool.submit(borrow, "small", 2 * MIB)
        with pytest.raises(NoRoom):
            budget.reserve(2 * MIB, "a decoder")
        time.sleep(0.05)
        assert order == []
    assert order == ["large", "small"]


def test_pictures_that_do_not_fit_together_take_turns(detector, budget, monkeypatch):
    busy, at_once, infer = [], [], detector.infer

    def watched(sources, selections):
        busy.append(len(sources))
        at_once.append(sum(busy))
        try:
            return infer(sources, selections)
        finally:
            busy.pop()

    monkeypatch.setattr(detector, "infer", watched)
    picture = grey_webp(2200)  # under 100 bytes, which take 32 MiB
    with private_server(detector, workers=2) as address, Client(address) as client:
        assert [result.width for result in client.stream([picture] * 4)] == [2200] * 4
    assert at_once == [1] * 4


def test_what_could_never_fit_is_refused_alone(detector, budget):
    frames = [grey_webp(3000), bytes(11 * MIB), JPEG]
    with private_server(detector) as address, Client(address) as client:
        picture, message, after = client.stream(frames)
    assert "too large for this server's memory" in picture.error
    assert "limit of 10 MiB" in message.error and after.detections


def test_a_video_is_refused_while_others_have_the_memory_and_served_after(
    detector, budget, tmp_path
):
    path = encode(tmp_path / "a.mp4", sliding(2, 1280, 720), refs="12", bf="0")
    video, closing = list(read_video(path, packets=True)), threading.Event()

    def camera():
        yield from video
        closing.wait(30)

    with private_server(detector) as address, ExitStack() as stack:
        client = stack.enter_context(Client(address, timeout=0.3))
        stack.callback(closing.set)
        first = client.stream(camera())
        assert next(first).detections
        with pytest.raises(ServerError, match="no memory free for decoding this 1280x720 video"):
            list(client.stream(video))
        assert client.detect(JPEG)
        threading.Timer(0.1, closing.set).start()
        with Client(address) as patient:
            assert all(result.detections for result in patient.stream(video))


def test_a_video_that_could_never_fit_has_its_frames_refused(detector, budget, tmp_path):
    path = encode(tmp_path / "a.mp4", sliding(2, 1920, 1080), refs="16", bf="0")
    with private_server(detector) as address, Client(address) as client:
        errors = [result.error for result in client.stream(read_video(path, packets=True))]
    assert len(errors) == 2 and all("this server's memory" in error for error in errors)


def test_a_burst_of_large_messages_is_served_in_little_memory(detector, budget):
    frame = sliding(1, 1920, 1080)[0]  # 6 MiB, and twelve are more than the budget

    def send(address):
        with Client(address) as client:
            return [bool(result.detections) for result in client.stream([frame] * 2)]

    with private_server(detector) as address, ThreadPoolExecutor(12) as pool:
        assert list(pool.map(send, [address] * 12)) == [[True, True]] * 12


@pytest.mark.parametrize("free", [ROOM // 10, ROOM // 2], ids=["shortage", "surge"])
def test_memory_that_nobody_claimed_sheds_the_calls_that_have_not_booked(budget, monkeypatch, free):
    endless = SimpleNamespace(read=asyncio.Event().wait)

    async def call(intake, *, books):
        async with intake.open(endless) as inbox:
            if books:
                inbox._expected = MIB
            await inbox.read(pb.DetectRequest)

    async def run():
        intake = Intake(budget)
        unbooked, booked = (asyncio.create_task(call(intake, books=b)) for b in (False, True))
        watch = asyncio.create_task(intake.watch())
        await asyncio.sleep(0.2)
        assert not unbooked.done() and intake.first_frame == 0
        monkeypatch.setattr(Gauge, "free", free)
        with pytest.raises(NoRoom):
            await asyncio.wait_for(unbooked, 10)
        assert not (booked.done() or watch.done()) and intake.first_frame == budget.max_message

    monkeypatch.setattr(Gauge, "free", ROOM)
    asyncio.run(run())


def test_a_limit_that_is_set_while_it_serves_is_followed(server, client):
    with memory_cap(server, 100), stub_at(server.address) as stub:
        describe = partial(stub.DescribeModel, pb.DescribeModelRequest())
        eventually(lambda: describe().limits.max_queue_bytes < 512 * MIB)
        assert client.detect(JPEG)
