"""A program may end while SignSight's threads are in C++ code, where Python cannot end them."""

import subprocess
import sys
import threading
import time

import numpy as np

from signsight import Client
from tests.videos import encode

WITH_A_CAMERA_AND_A_STREAM = """
import sys, cv2, numpy, signsight

class SlowCamera:
    def __init__(self, index=0): pass
    def isOpened(self): return True
    def set(self, *_): pass
    def release(self): pass
    def read(self):
        big = numpy.zeros((2000, 2000, 3), numpy.uint8)
        return True, cv2.GaussianBlur(big, (9, 9), 0)[:64, :64]

cv2.VideoCapture = SlowCamera
frames = signsight.read_live(0)
results = signsight.Client(sys.argv[1]).stream(SlowCamera().read()[1] for _ in range(999))
next(frames), next(results)
"""
WITH_A_JOB_ON_A_DAEMON_THREAD = """
import sys, threading, signsight

def watch():
    for _ in signsight.watch_frames(sys.argv[1], report=sys.argv[2]):
        begun.set()
    print("it took a part for the whole")

begun = threading.Event()
threading.Thread(target=watch, daemon=True).start()
begun.wait()
"""
WITH_A_DETECTOR_ON_DAEMON_THREADS = """
import threading, numpy, signsight

def detect():
    while True:
        detector.detect(numpy.zeros((720, 1280, 3), numpy.uint8))
        begun.release()

detector, begun = signsight.Detector(device="cpu"), threading.Semaphore(0)
for _ in range(3):
    threading.Thread(target=detect, daemon=True).start()
for _ in range(20):
    begun.acquire()
"""


def assert_ends_quietly(program, *arguments):
    command = [sys.executable, "-c", program, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    errors = [line for line in done.stderr.splitlines() if "came too fast" not in line]
    assert (done.returncode, done.stdout, errors) == (0, "", [])


def test_exit_with_a_camera_and_a_stream_open(server):
    assert_ends_quietly(WITH_A_CAMERA_AND_A_STREAM, server.address)


def test_exit_with_a_job_on_a_daemon_thread(tmp_path):
    video = encode(tmp_path / "a.mp4", [np.zeros((64, 64, 3), np.uint8)] * 300)
    assert_ends_quietly(WITH_A_JOB_ON_A_DAEMON_THREAD, video, tmp_path / "report")
    assert "was interrupted" in (tmp_path / "report").read_text("utf-8")


def test_exit_with_a_detector_on_daemon_threads():
    assert_ends_quietly(WITH_A_DETECTOR_ON_DAEMON_THREADS)


def test_a_source_may_be_closed_once_the_loop_is_left(server):
    is_reading = threading.Event()

    def source():
        while True:
            yield np.zeros((64, 64, 3), np.uint8)
            is_reading.set()
            time.sleep(0.2)

    with Client(server.address) as client:
        for _ in client.stream(frames := source()):
            is_reading.wait()
            break
        frames.close()  # raises if another thread is still inside it
