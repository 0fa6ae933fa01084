import json
import shutil
import subprocess
import sys
import time
from copy import deepcopy
from dataclasses import replace
from functools import partial
from itertools import islice
from operator import call

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from signsight.main import main
from signsight_bench.measure.footage import SIZES, camera_clip, jpeg_frames
from signsight_bench.measure.load import Stream, Traffic, drive, reply_rate, run_streams, schedule
from signsight_bench.measure.memory import memory_samples
from signsight_bench.measure.processes import run_in_subprocess, run_in_subprocesses
from signsight_bench.measure.serving import most_held
from signsight_bench.measure.timing import summarise
from signsight_bench.peers import stock
from signsight_bench.plan import Plan
from signsight_bench.present.comparison import compare
from signsight_bench.present.tables import tables
from signsight_bench.present.verdicts import doubts, leads
from signsight_bench.report import Figures, read_report
from signsight_bench.run import measure
from signsight_bench.server_process import SERVE, server_process
from signsight_core.errors import SignSightError
from signsight_core.media.pictures import decode_picture
from signsight_models.diagnosis import diagnose
from signsight_models.manifest import DEFAULT_MODEL
from tests.client.footage import browser_page
from tests.helpers import ROOT, STOP, drawn, encoded, signsight, users_environment, write_video
from tests.serving import JPEG, certify, needs

STORED = ROOT / "tests" / "released" / "bench.json"
BRIEFLY = ("--seconds=0.2", "--size=720p")


@pytest.fixture
def picture(tmp_path):
    path = tmp_path / "stop.png"
    path.write_bytes(encoded(drawn(STOP, 1920, 1080).pixels, "PNG"))
    return path


@pytest.fixture
def video(tmp_path):
    return write_video(tmp_path / "stop.mp4", [drawn(STOP).pixels] * 4)


def bench(*arguments, status=0):
    """In this process, for what measures nothing."""
    done = CliRunner().invoke(main, ["bench", *arguments], catch_exceptions=False)
    assert done.exit_code == status, done.stderr
    return done


def edited(path, edit):
    stored = json.loads(STORED.read_text())
    edit(stored)
    path.write_text(json.dumps(stored))
    return path


def test_the_served_rate_is_what_the_server_counted(server, metric):
    before = metric("signsight_frames_total", outcome="answered")
    load = drive([server.address] * 2, Traffic([JPEG], 1, rate=6), processes=2)
    counted = metric("signsight_frames_total", outcome="answered") - before
    # Two cameras send 12 frames in the second that counts, and 8 to join and settle before it.
    assert load.examined + load.skipped == 12 and load.boxes_per_frame == 1
    assert load.examined < counted <= load.examined + 8
    assert load.frames_per_second == pytest.approx(load.examined, abs=3)


@pytest.mark.parametrize(("replies", "rate"), [([], 0), ([0, 1, 1.5, 2.5], 1.5), ([3, 4], 0.5)])
def test_late_replies_add_no_speed(replies, rate):
    assert reply_rate(replies, seconds=2) == rate


def test_refused_frames_never_count_as_speed(server):
    with pytest.raises(SignSightError, match="refused a frame"):
        drive([server.address], Traffic([b"junk"], 0.2))


@pytest.mark.parametrize("wire", ["jpeg", "h264"])
def test_an_overloaded_server_has_every_frame_counted(server, video, wire):
    clip = camera_clip([video], "720p")
    frames, keys = (clip.jpegs, frozenset()) if wire == "jpeg" else (clip.packets, clip.keys)
    load = drive([server.address] * 2, Traffic(frames, 0.1, rate=1000, keys=keys))
    assert load.skipped > 0
    assert load.examined + load.skipped == pytest.approx(2 * 100, abs=2)


def test_a_camera_that_is_held_up_keeps_its_frames_due_times():
    opens = time.perf_counter() - 60
    times = [
        frame.time - opens for frame in islice(schedule(Traffic([JPEG], 1, 10), opens, 0.5), 99)
    ]
    assert times == pytest.approx([-0.45 + step / 10 for step in range(15)])


def test_percentiles_are_latencies_that_happened():
    figures = summarise(1, [0.001] * 49 + [0.1], skipped=50)
    assert (figures.p50_ms, figures.p95_ms, figures.p99_ms) == (1, 1, 100)
    assert figures.skipped_share == 0.5


@pytest.mark.parametrize(
    ("p99", "skipped", "is_held"),
    [(50, 0, True), (50.1, 0, False), (5, 1, False), (None, 0, False)],
)
def test_cameras_are_held_only_if_prompt_and_whole(p99, skipped, is_held):
    figures = Figures(frames_per_second=30, examined=99, skipped=skipped, p99_ms=p99)
    assert read_report(STORED).setup.is_held(figures) == is_held


@given(st.integers(0, 600), st.integers(0, 600), st.integers(1, 512))
def test_the_search_finds_the_most_cameras_from_any_guess(truth, guess, ceiling):
    tried = []
    found = most_held(lambda count: tried.append(count) or count <= truth, guess, ceiling)
    assert found == min(truth, ceiling)
    assert len(set(tried)) == len(tried) <= 20 and 1 <= min(tried) <= max(tried) <= ceiling


@pytest.mark.parametrize("size", SIZES)
def test_frames_have_the_size_that_they_are_reported_under(picture, size):
    (jpeg,) = jpeg_frames([picture], size)
    assert decode_picture(jpeg).shape[1::-1] == SIZES[size]


def test_a_job_that_fails_does_not_leave_the_others_waiting():
    with pytest.raises(TypeError):
        run_in_subprocesses([call, int])


def test_what_a_job_prints_stays_out_of_the_report(capfd):
    run_in_subprocess(partial(print, "a library's greeting", flush=True))
    assert capfd.readouterr().out == ""


def test_every_runtime_here_and_each_kind_of_card_is_planned(monkeypatch):
    monkeypatch.setattr("signsight_models.engine.cuda_problem", lambda *_: None)
    cards = ["cuda:0 A, 8 GiB", "cuda:1 A, 8 GiB", "cuda:2 B, 8 GiB"]
    found = replace(diagnose(), gpus=cards, unusable={"tensorrt": "absent"})

    def planned(**options):
        return [str(engine) for engine in Plan(**options).engines(found)]

    assert planned() == [
        *("cpu (openvino, int8)", "cpu (onnxruntime, int8)", "cpu (torch, float)"),
        *(f"cuda:{card} ({name}, fp16)" for card in (0, 2) for name in ("torch", "onnxruntime")),
    ]
    assert planned(runtime="openvino", full=True) == [
        "cpu (openvino, int8)",
        "cpu (openvino, float)",
    ]
    assert planned(device="cuda:1", runtime="torch") == ["cuda:1 (torch, fp16)"]


def test_a_whole_run(video, tmp_path):
    stored, page = tmp_path / "run.json", tmp_path / "run.html"
    options = ["--runtime=openvino", "--batch=2", "--max-cameras=2", "--camera-fps=5"]
    options += ["--budget-ms=60000", f"--json={stored}", f"--html={page}"]
    # Meant for the operator's real server: the run's own must not ask for it.
    environment = users_environment() | {"SIGNSIGHT_TOKEN": "word"}
    done = signsight("bench", video, *BRIEFLY, *options, env=environment)
    report = read_report(stored)
    assert {(row.case.kind, row.case.wire, row.case.batch) for row in report.measurements} == {
        *(("model", "pixels", 2), ("detector", "jpeg", 2)),
        *(("served", "jpeg", None), ("served", "jpeg", 2)),
        *((kind, wire, None) for kind in ("wire", "cameras") for wire in ("jpeg", "h264")),
    }
    for row in report.measurements:
        figures = row.figures
        assert figures.boxes_per_frame == 1 and 0 < figures.p50_ms <= figures.p99_ms
        assert figures.stages.find_ms > 0 and figures.stages.batch_size <= (row.case.batch or 4)
        assert figures.peak_memory_mb > 50
    jpeg, packets = report.of("wire")
    assert packets.frame_kilobytes < jpeg.frame_kilobytes
    assert [(most.cameras, most.is_ceiling) for most in report.capacities] == [(2, True)] * 2
    assert "2+ cameras at 5 frames/s, with p99 within 60000 ms: 720p h264" in done.stdout
    assert "stop.mp4" in page.read_text() and str(tmp_path) not in stored.read_text()


@needs("openssl")
def test_another_server_with_tls_a_token_and_little_room(picture, tmp_path):
    authority = certify(tmp_path, "authority")
    cert, key = certify(tmp_path, "server", authority)
    (token := tmp_path / "token").write_text("s3cret-word")
    guards = [f"--tls-cert={cert}", f"--tls-key={key}", f"--token-file={token}", "--max-streams=2"]
    with server_process([*SERVE, "--device=cpu", *guards]) as server:
        command = ["bench", picture, *BRIEFLY, f"--server={server.address}"]
        command += [f"--tls-ca={authority[0]}", "--only=cameras", "--camera-fps=2", "--json=-"]
        assert "refused" in signsight(*command, status=1).stderr
        done = signsight(*command, f"--token-file={token}", "--cameras=1,3", status=1)
    report = json.loads(done.stdout)
    assert [row["case"]["cameras"] for row in report["measurements"]] == [1]
    assert report["problems"][0].startswith("3 cameras") and report["problems"][0] in done.stderr
    assert "s3cret" not in done.stdout + done.stderr


def test_an_engine_that_fails_is_named_and_the_rest_is_kept(picture, tmp_path):
    model = shutil.copytree(DEFAULT_MODEL, tmp_path / "model")
    (model / "finder.float.onnx").unlink()
    options = [f"--model={model}", "--runtime=openvino", "--full", "--only=detector", "--json=-"]
    report = json.loads(signsight("bench", picture, *BRIEFLY, *options, status=1).stdout)
    cases = [(row["case"]["precision"], row["case"]["batch"]) for row in report["measurements"]]
    assert cases == [("int8", 1), ("int8", 2), ("int8", 4)]
    assert "finder.float.onnx is missing" in report["problems"][0]


def test_peers_bare_and_behind_mosec(picture, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(stock, "SIDES", (128,))  # for the test's speed
    monkeypatch.setattr(stock, "cpu_engines", lambda: [("onnxruntime", "int8")])
    plan = Plan(inputs=[picture], runtime="openvino", parts=["served"], sizes=["720p"], seconds=0.2)
    report = measure(replace(plan, peers=True))
    assert report.problems == []
    assert [row.case.peer for row in report.of("peer")] == ["YOLOv5n", "YOLO26n"]
    assert [lead.theirs.case.kind for lead in leads(report)] == ["peer", "peer_served"]
    for name, precision in (("YOLOv5n", "float"), ("YOLO26n", "int8")):
        boxes = stock.Peer(name, 128).load("openvino", precision)(JPEG)
        assert boxes.shape[::2] == (1, 6) and np.isfinite(boxes).all()
        assert 0 < boxes[..., 4].max() <= 1


def test_a_stored_run_of_version_1_is_read():
    report = read_report(STORED)
    assert [(lead.theirs.case.contender, round(lead.ratio, 1)) for lead in leads(report)] == [
        ("YOLOv5n 1280 px, cpu openvino int8", 11.1),
        ("YOLOv5n 640 px, cpu openvino int8", 2.6),
        ("YOLOv5n 1280 px, cpu openvino int8", 11.4),
    ]
    assert list(leads(replace(report, setup=replace(report.setup, server="other:1")))) == []
    shown = bench(f"--read={STORED}").stdout
    assert "27 of 90" in shown and "14.6" in shown and "Warning: Measurements of 1 s" in shown
    assert "2 cameras at 30 frames/s, with p99 within 50 ms" in shown


def test_a_buyer_sees_the_cpu_beside_a_gpu_and_what_a_fleet_needs(tmp_path):
    def add_a_gpu(run):
        video, camera = (deepcopy(run["measurements"][row]) for row in (4, 9))
        video["case"]["device"] = camera["case"]["device"] = "cuda:0"
        video["figures"]["frames_per_second"], camera["case"]["cameras"] = 3400, 80
        run["measurements"] += video, camera

    sizing = tables(read_report(edited(tmp_path / "run.json", add_a_gpu)), fleet=200)[0]
    megabits = pytest.approx(200 * 30 * 5.44 * 8 / 1000)
    assert [list(row.numbers.values()) for row in sizing.rows] == [
        [68, "1.0x", 68 / 30, 1, 200, megabits],
        [3400, "50.0x", 3400 / 30, "80+", "at most 3", megabits],
    ]


def test_only_a_long_run_on_real_frames_and_an_idle_machine_is_trusted():
    stored = read_report(STORED)
    setup = replace(stored.setup, seconds=10, frames="9 of a.mp4", footage="a.mp4")
    sound = replace(stored, setup=setup, busy_share=0.05)
    assert list(doubts(sound)) == []
    for report, words in (
        (replace(sound, busy_share=0.5), "other work took 50%"),
        (replace(sound, setup=replace(setup, seconds=9)), "too short"),
        (replace(sound, setup=replace(setup, footage=stored.setup.footage)), "Drawn frames"),
    ):
        (doubt,) = doubts(report)
        assert words in doubt


def test_memory_is_read_for_a_process_and_its_children():
    child = "import sys; held = b'x' * 100_000_000; print(flush=True); sys.stdin.read()"
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", parent], **pipes) as process:
        process.stdout.readline()
        with memory_samples(process.pid) as memory:
            pass
    assert 100 < max(memory) < 160


def test_compare_tells_worse_from_better_and_from_noise(tmp_path):
    def edit(run):
        model, detector, served, _, _, camera, *_ = (row["figures"] for row in run["measurements"])
        model["frames_per_second"] *= 0.95
        detector["frames_per_second"] *= 2
        served["frames_per_second"] /= 2
        served["peak_memory_mb"] *= 2
        camera.update(skipped=3, p99_ms=999, a_later_field=1)
        del run["capacities"][1]
        run["capacities"][0]["cameras"] = 1
        run["machine"]["cores"] = 1

    new = edited(tmp_path / "new.json", edit)
    found = compare(read_report(STORED), read_report(new), 0.1)
    changes = [(r.names["Case"].split()[0], r.names["Measure"], r.is_bad) for r in found.rows]
    assert changes == [
        *(("cameras:", "cameras", True), ("served:", "peak MB", True)),
        *(("served:", "frames/s", True), ("cameras", "% skipped", True)),
        ("detector:", "frames/s", False),
    ]
    assert "has 1 more" in found.note and "differ in cores (2, now 1)." in found.note
    assert "4 got worse" in bench(f"--read={new}", f"--compare={STORED}").stdout


@needs("chromium")
def test_the_page_in_a_browser(tmp_path):
    name = "<img src=x onerror=alert(1)>[/bold]"
    run = edited(tmp_path / "run.json", lambda run: run["setup"].update(model=name, footage=name))
    path = tmp_path / "run.html"
    assert name in bench(f"--read={run}", f"--compare={STORED}", f"--html={path}").stdout
    with browser_page() as page:
        page.goto(path.as_uri())
        assert name in page.inner_text("#wire") and "openvino 2026.5.1" in page.inner_text("#setup")
        assert page.locator("circle").count() == 6 and page.locator("circle.lost").count() == 3
        jpeg, packets = (bar.bounding_box()["width"] for bar in page.locator("#wire .bar i").all())
        assert jpeg / packets == pytest.approx(14.56 / 1.31, rel=0.02)
        assert "too short to trust" in page.inner_text("body")
        page.set_viewport_size({"width": 380, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 380


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is not a report"),
        ("[]", "is not a report"),
        ('{"format_version": 1}', "missing required field"),
        (STORED.read_text().replace('"cores": 2', '"cores": "2"'), r"at `\$.machine.cores`"),
        ('{"format_version": 2}', "needs a newer SignSight"),
    ],
    ids=["empty", "list", "bare", "mistyped", "newer"],
)
def test_other_files_are_refused(tmp_path, content, message):
    (path := tmp_path / "old.json").write_text(content)
    with pytest.raises(SignSightError, match=message):
        read_report(path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--seconds=nan"], "not a number"),
        (["--size=8k"], "not one of"),
        (["--json=absent/run.json"], "in a folder that exists"),
        (["--json=same", "--html=same"], "both write"),
        (["old.json", "--html=old.json"], "overwrite the input"),
        (["--compare=old.json", "--json=old.json"], "overwrite the input"),
        (["--json=notes.txt"], "not an earlier output"),
        (["--html=notes.txt"], "not an earlier output"),
        (["--read=old.json", "--peers"], "measures nothing"),
        (["--tls"], "needs --server"),
    ],
)
def test_wrong_usage_is_refused_before_measuring(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    shutil.copy(STORED, tmp_path / "old.json")
    assert message in bench(*arguments, status=2).stderr


def test_a_servers_own_choices_are_refused(server):
    for option in ("--batch=2", "--device=cpu", "--only=model"):
        assert "with --server" in bench("--server", server.address, option, status=2).stderr


def test_the_targets_script_times_detect_against_ffmpeg(video):
    script = [sys.executable, ROOT / "benchmarks" / "targets.py", video, "--seconds=0.1"]
    done = subprocess.run([*script, "--only", "overlay"], capture_output=True, text=True)
    assert "6 frames of 1080p H.264" in done.stdout, done.stderr
    assert done.returncode == ("MISSED" in done.stdout)


def test_mixed_streams_keep_their_own_tallies_across_processes(server):
    lossless, live = Traffic([JPEG], 0.2, settling=0), Traffic([JPEG], 0.2, 1000, settling=0)
    streams = [Stream(server.address, traffic, 0.5) for traffic in (live, live, lossless)]
    *cameras, whole = run_streams(streams, processes=2)
    assert [(tally.due, tally.lost) for tally in cameras] == [(200, 0)] * 2
    assert (len(whole.examined), whole.lost) == (whole.due, 0)
