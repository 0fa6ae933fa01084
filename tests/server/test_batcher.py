from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from signsight_server.batcher import Batcher


def filled(jobs, workers=1, max_batch=4):
    batcher = Batcher(workers, max_batch)
    for job in jobs:
        batcher.put(job[0], job)
    return batcher


def test_streams_take_turns():
    batcher = filled(["a1", "a2", "a3", "a4", "b1", "c1", "c2"])
    assert batcher.take() == ["a1", "b1", "c1", "a2"]
    assert batcher.take() == ["c2", "a3", "a4"]


def test_a_stream_that_seldom_has_a_frame_does_not_queue_behind_the_busy():
    batcher = Batcher(workers=1, max_batch=3)
    for job in ("c0", "a0", "a1", "a2", "b0", "b1", "b2"):
        batcher.put(job[0], job)
    assert batcher.take() == ["c0", "a0", "b0"]
    batcher.put("c", "c1")
    assert batcher.drop("c", has_ended=False) == ["c1"]
    batcher.put("new", "n0")
    batcher.put("c", "c2")
    assert batcher.take() + batcher.take() == ["c2", "a1", "b1", "n0", "a2", "b2"]


def test_a_worker_leaves_a_share_for_the_others():
    assert filled(["a1", "a2", "a3", "a4"], workers=2).take() == ["a1", "a2"]


def test_a_newer_frame_replaces_the_waiting_one_and_keeps_its_turn():
    batcher = filled(["a1", "b1"])
    assert batcher.put("a", "a2", live=True) == ["a1"]
    assert batcher.take() == ["a2", "b1"]


def test_a_burst_is_kept_until_too_many_wait():
    batcher = filled(["a1", "b1"])
    batcher.burst = 3
    assert batcher.put("a", "a2", live=True) == []
    assert batcher.put("a", "a3", live=True) == ["a1", "a2"]
    assert batcher.take() == ["a3", "b1"]


def test_a_lone_frame_goes_at_once_and_closing_frees_the_workers():
    batcher = filled([])
    with ThreadPoolExecutor() as pool:
        first = pool.submit(batcher.take)
        batcher.put("a", "a1")
        assert first.result(timeout=5) == ["a1"]
        second = pool.submit(batcher.take)
        batcher.close()
        assert second.result(timeout=5) == []


@given(st.lists(st.tuples(st.sampled_from(["put", "replace", "drop", "take"]), st.integers(0, 3))))
def test_every_job_comes_out_once_and_in_its_streams_order(steps):
    batcher, put, taken, returned = Batcher(2, 3), [], [], []
    batcher.burst = 3
    for number, (action, stream) in enumerate(steps):
        if action == "drop":
            returned += batcher.drop(stream)
        elif action == "take":
            taken += batcher.take() if batcher.waiting else []
        else:
            put.append((stream, number))
            returned += batcher.put(stream, put[-1], live=action == "replace")
    batcher.close()
    while batch := batcher.take():
        taken += batch
    assert sorted(taken + returned) == sorted(put)
    assert sorted(taken, key=lambda job: job[0]) == sorted(taken)


def turns_of_b(*, live, loses_frames):
    """In ten, once another stream has had twenty."""
    batcher = filled(["b0", *(f"a{number}" for number in range(40))], max_batch=1)
    for _ in range(21):
        batcher.take()
        if loses_frames:
            batcher.lose_frame("b")
    served, is_waiting = [], False
    for _ in range(10):
        if not is_waiting:
            batcher.put("b", "b", live=live)
        served += batcher.take()
        is_waiting = served[-1] != "b"
    return served.count("b")


def test_a_camera_that_has_lost_frames_gets_its_turns_back():
    assert turns_of_b(live=True, loses_frames=True) == 10


@pytest.mark.parametrize("live", [True, False])
def test_resting_saves_no_turns(live):
    assert turns_of_b(live=live, loses_frames=False) == 5


@pytest.mark.parametrize("lost_before", [0, 100])
@pytest.mark.parametrize("every", [6, 1000])
def test_a_camera_is_not_starved_when_slow_or_paused_ones_speed_up(every, lost_before):
    batcher, crowd = Batcher(workers=1, max_batch=20), range(10)

    def tick(streams, capacity):
        for stream in streams:
            batcher.put(stream, stream, live=True)
        return batcher.take(capacity)

    for _ in range(lost_before):
        tick(["steady", *crowd], 2)
    for number in range(100):
        tick(["steady", *(() if number % every else crowd)], 20)
    served = [job for _ in range(110) for job in tick(["steady", *crowd], 2)]
    assert served.count("steady") >= 18  # of a fair 20


def test_a_slow_camera_goes_ahead_of_overloaded_ones():
    batcher = Batcher(workers=1, max_batch=1)
    for number in range(200):
        for stream in range(5):
            batcher.put(stream, stream, live=True)
        if is_due := number % 20 == 19:
            batcher.put("slow", "slow", live=True)
        assert (batcher.take() == ["slow"]) == is_due or number < 39  # at first it is new
