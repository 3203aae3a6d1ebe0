import resource
import shutil
import signal
import socket
import subprocess
import sys
import time

import av
import numpy as np
import pytest
from footage import clip
from played import beep_times, frame_times


@pytest.fixture
def predict(cli, model, source, tmp_path):
    shutil.copy(source, tmp_path)
    return lambda *arguments, **options: cli("predict", *arguments, "--model", model.folder, cwd=tmp_path, **options)


@pytest.fixture(scope="module")
def broadcast(tmp_path_factory):
    """Eight seconds of MPEG-TS, which can be read from a pipe."""
    return clip(tmp_path_factory.mktemp("broadcast") / "in.ts", 80, 64, 36, rate=10, sound=True)


def start(model, folder, *arguments, **options):
    command = [sys.executable, "-m", "gazecast", "predict", *arguments, "--model", model.folder]
    return subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_with_no_output_it_writes_an_overlay_once(predict, tmp_path):
    first, second = predict("clip.mp4"), predict("clip.mp4")
    assert (first.returncode, first.stdout, first.stderr) == (0, "Wrote clip.overlay.mp4\n", "")
    assert len(frame_times(tmp_path / "clip.overlay.mp4")) == 36
    assert second.returncode == 1
    assert second.stderr == "gazecast: clip.overlay.mp4: already exists; use --overwrite to replace it\n"


def test_a_part_to_a_folder_and_standard_output(predict, tmp_path):
    done = predict(
        "clip.mp4", "--start", "00:00:00:15", "--end", "1", "--maps", "v1.2/", "--size", "32x18", "--track", "-"
    )
    assert len(list((tmp_path / "v1.2").iterdir())) == 15
    assert [line.split(",")[0] for line in done.stdout.splitlines()] == ["frame", *map(str, range(15))]


def test_standard_input_keeps_its_sound(predict, broadcast, tmp_path):
    with subprocess.Popen(["cat", broadcast], stdout=subprocess.PIPE) as cat:
        done = predict("-", "--overlay", "o.mp4", stdin=cat.stdout)
    assert done.returncode == 0, done.stderr
    before, after = (beep_times(path)[1:] - frame_times(path)[0] for path in (broadcast, tmp_path / "o.mp4"))
    assert len(after) == 7
    assert after == pytest.approx(before, abs=0.003)


def test_a_file_given_as_standard_input_is_not_overwritten(predict, tmp_path):
    with (tmp_path / "clip.mp4").open("rb") as file:
        assert "is an input" in predict("-", "--overlay", "clip.mp4", "--overwrite", stdin=file).stderr


@pytest.mark.parametrize("name", ["missing.mp4", "empty.mp4", "text.mp4", "sound.wav", "."])
def test_bad_input_gets_one_line(predict, tmp_path, name):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "text.mp4").write_text("not a video\n" * 100)
    with av.open(tmp_path / "clip.mp4") as clip, av.open(tmp_path / "sound.wav", "w") as wav:
        stream = wav.add_stream("pcm_s16le")
        wav.mux(stream.encode(next(clip.decode(audio=0))))
    done = predict(name, "--maps", "m.npy")
    assert done.returncode == 1
    assert done.stderr.startswith(f"gazecast: {name}: ")
    assert done.stderr.count("\n") == 1
    assert not list(tmp_path.glob("*m.npy*"))


@pytest.mark.parametrize("output", [("--maps", "m.npy"), ("--overlay", "o.mp4"), ("--maps", "pngs", "--size", "2000")])
def test_running_out_of_space_names_the_file_and_leaves_nothing(predict, tmp_path, output):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000))

    done = predict("clip.mp4", "--track", "t.csv", *output, preexec_fn=limit_file_size)
    assert (done.returncode, done.stderr) == (1, f"gazecast: {output[1]}: can't be written: File too large\n")
    assert [path.name for path in tmp_path.iterdir()] == ["clip.mp4"]


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_leaves_no_output(model, cli, broadcast, tmp_path, signal_number):
    outputs = "--maps", "m.npy", "--maps", "pngs/", "--overlay", "o.mp4", "--track", "t.csv"
    with start(model, tmp_path, "-", *outputs, stdin=subprocess.PIPE) as process:
        process.stdin.write(broadcast.read_bytes())
        process.stdin.flush()
        wait_for(lambda: any(tmp_path.glob(".pngs.partial/*/0005.png")))
        process.send_signal(signal_number)
        assert process.wait(60) != 0
        assert b"Traceback" not in process.stderr.read()
    if signal_number != signal.SIGKILL:
        assert not list(tmp_path.iterdir())
        return
    assert all(path.name.endswith(".partial") for path in tmp_path.iterdir())
    cli("predict", broadcast, *outputs, "--model", model.folder, "--end", "1", cwd=tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.npy", "o.mp4", "pngs", "t.csv"]


def test_ctrl_c_ends_and_keeps_the_recording_of_a_stream(model, broadcast, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(120)
        address = f"tcp://127.0.0.1:{server.getsockname()[1]}"
        with start(model, tmp_path, address, "--maps", "m.npy", "--track", "-") as process, server.accept()[0] as line:
            line.sendall(broadcast.read_bytes()[:-4000])
            rows = [process.stdout.readline() for _ in range(3)]  # they come while the stream is still open
            process.send_signal(signal.SIGINT)
            rows += process.stdout.readlines()
            assert process.wait(60) == 0, process.stderr.read()
    assert len(np.load(tmp_path / "m.npy")) == len(rows) - 1 >= 2
