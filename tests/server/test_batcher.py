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
    assert batcher.put("a", "a2", replace=True) == ["a1"]
    assert batcher.take() == ["a2", "b1"]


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
    for number, (action, stream) in enumerate(steps):
        if action == "drop":
            returned += batcher.drop(stream)
        elif action == "take":
            taken += batcher.take() if batcher.waiting else []
        else:
            put.append((stream, number))
            returned += batcher.put(stream, put[-1], replace=action == "replace")
    batcher.close()
    while batch := batcher.take():
        taken += batch
    assert sorted(taken + returned) == sorted(put)
    assert sorted(taken, key=lambda job: job[0]) == sorted(taken)


@pytest.mark.parametrize(("live", "turns"), [(True, 10), (False, 5)])
def test_a_camera_that_has_rested_gets_its_turns_back_and_a_file_does_not(live, turns):
    batcher = filled(["b0", *(f"a{number}" for number in range(40))], max_batch=1)
    for _ in range(21):
        batcher.take()
    served, is_waiting = [], False
    for _ in range(10):
        if not is_waiting:
            batcher.put("b", "b", replace=live)
        served += batcher.take()
        is_waiting = served[-1] != "b"
    assert served.count("b") == turns
