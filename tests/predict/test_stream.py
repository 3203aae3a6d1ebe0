import subprocess
import sys
import threading
import time

import footage
import numpy as np
import pytest

from gazecast.errors import GazecastError
from gazecast.media import open_video
from gazecast.predict import PredictionStream, predict_frames
from gazecast.uses import predict_file


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """Two shots, of 40 and 80 frames."""
    frames = footage.pictures(40, 320, 180) + footage.pictures(80, 320, 180, scene=1)
    return footage.write_video(tmp_path_factory.mktemp("clip") / "clip.mp4", frames)


def our_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("gazecast-stage")]


def test_the_three_levels_agree(clip, model, tmp_path):
    predict_file(clip, maps=tmp_path / "maps.npy", model=model)
    with predict_frames(clip, model=model) as stream:
        predictions = list(stream)
    assert [prediction.frame.index for prediction in predictions] == list(range(120))
    assert [prediction.frame.index for prediction in predictions if prediction.is_cut] == [40]
    np.testing.assert_array_equal(np.load(tmp_path / "maps.npy"), [prediction.map for prediction in predictions])

    state = None
    for prediction, rgb in zip(predictions, footage.read_rgb(clip), strict=True):
        map, state = model.step(rgb, 500 + prediction.frame.time_s, state)
        assert state.is_cut == prediction.is_cut
        assert np.abs(map - prediction.map).sum() < 0.04  # Scaling before or after the change to RGB rounds apart.


def test_a_state_can_be_used_twice_and_outlives_the_callers_buffer(model):
    buffer = footage.picture(0.3, width=288, height=160)
    first, state = model.step(buffer, 0.0)
    expected = model.step(footage.picture(0.35, width=288, height=160), 0.3, state)[0]
    first[:], buffer[:] = 0, footage.picture(0.35, width=288, height=160)
    np.testing.assert_array_equal(model.step(buffer, 0.3, state)[0], expected)


def test_a_step_back_in_time_or_to_another_size_starts_afresh(model):
    state = model.step(footage.picture(0.3), 10.0)[1]
    for rgb, time_s in [(footage.picture(0.32), 0.0), (footage.picture(0.3, width=90, height=160), 10.03)]:
        map, after = model.step(rgb, time_s, state)
        assert after.is_cut
        np.testing.assert_array_equal(map, model.step(rgb, time_s)[0])


def test_a_view_with_strides_is_a_frame_too(model):
    rgb = footage.picture()
    bgr = np.ascontiguousarray(rgb[..., ::-1])
    np.testing.assert_array_equal(model.step(bgr[..., ::-1], 0.0)[0], model.step(rgb, 0.0)[0])


@pytest.mark.parametrize(
    "frame", [np.zeros((9, 16, 3)), np.zeros((9, 16), np.uint8), np.zeros((0, 4, 3), np.uint8), "a"]
)
def test_a_frame_that_is_not_rgb_bytes_is_refused(model, frame):
    with pytest.raises(GazecastError, match="uint8 RGB array"):
        model.step(frame, 0.0)


def test_leaving_early_stops_the_threads(clip, model):
    with predict_frames(clip, model=model) as stream:
        assert not our_threads()
        next(stream)
        assert our_threads()
    assert not our_threads()
    assert list(stream) == []

    for _ in predict_frames(clip, model=model):
        break
    assert not our_threads()


def test_a_slow_consumer_holds_the_reader_back(clip):
    read = []

    def noted(frames):
        for frame in frames:
            read.append(frame.index)
            yield frame

    with PredictionStream(open_video(clip), [noted], (16, 9), closes_video=True) as stream:
        next(stream)
        time.sleep(0.3)
        assert len(read) < 30
        assert len(list(stream)) == 119


def test_damage_reaches_the_caller_after_the_good_frames(tmp_path, model):
    path = footage.clip(tmp_path / "cut.mp4", 90, container_options={"movflags": "faststart"})
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    seen = []
    with pytest.raises(GazecastError, match=r"cut\.mp4: damaged"), predict_frames(path, model=model) as stream:
        seen.extend(stream)
    assert 20 < len(seen) < 90
    assert not our_threads()


def test_a_program_may_end_midway_and_loads_nothing_heavy(clip, model):
    program = (
        "import sys; from gazecast.predict import predict_frames;"
        "stream = predict_frames(sys.argv[1], model=sys.argv[2]); next(stream);"
        "print([name for name in ('torch', 'scipy', 'pandas', 'matplotlib') if name in sys.modules])"
    )
    done = subprocess.run([sys.executable, "-c", program, clip, model.folder], capture_output=True, timeout=60)
    assert (done.returncode, done.stdout.strip(), done.stderr) == (0, b"[]", b"")


def test_frames_from_a_pipe_are_answered_as_they_come_and_its_silence_holds_nobody(model):
    program = (
        "import sys; from gazecast.predict import predict_frames\n"
        "for prediction in predict_frames('-', model=sys.argv[1]):\n"
        "    if prediction.frame.index == 58: break\n"
    )
    frames = (b"FRAME\n" + rgb[..., 1].tobytes() for rgb in footage.pictures(60))
    with subprocess.Popen([sys.executable, "-c", program, model.folder], stdin=subprocess.PIPE) as process:
        process.stdin.write(b"YUV4MPEG2 W160 H90 F30:1 Ip A1:1 Cmono\n" + b"".join(frames))
        process.stdin.flush()
        assert process.wait(timeout=60) == 0  # The pipe is still open.
