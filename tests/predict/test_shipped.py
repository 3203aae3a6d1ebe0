"""Stepping with the weights that ship."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace

import footage
import numpy as np
import pytest

from gazecast.media import ReadOptions
from gazecast.predict import load_model, predict_frames
from gazecast.predict.record import ModelRecord, model_folder


def test_state_does_not_drift(tmp_path):
    # A small input makes five minutes of ticks cheap; the clock then jumps to the end of the hour.
    folder = shutil.copytree(model_folder("default"), tmp_path / "small")
    record = ModelRecord.read(folder)
    replace(record, preprocessing=replace(record.preprocessing, width=96, height=64)).write(folder)
    model, loop = load_model(folder), footage.pictures(24, 96, 64, rate=6)
    state, passes = None, []
    for start_s in [*range(0, 300, 4), 3600, 3604, 3608]:
        passes.append([])
        for tick, rgb in enumerate(loop):
            map, state = model.step(rgb, start_s + tick / 6, state)
            assert not state.is_cut
            passes[-1].append(map)
    assert np.corrcoef(np.ravel(passes[1]), np.ravel(passes[-1]))[0, 1] > 0.99


@pytest.mark.parametrize("side", [0, 1])
def test_of_two_like_faces_the_one_that_talks_gets_more_attention(side):
    model, state, face = load_model(), None, footage.picture(0.5, 0.5, 320, 360)
    for tick in range(12):
        faces = [face.copy(), face.copy()]
        faces[side][195 : 205 + 12 * (tick % 2), 145:175] = (50, 25, 25)
        map, state = model.step(np.hstack(faces), tick / 6, state)
    talking, silent = (np.hsplit(map, 2)[index].sum() for index in (side, 1 - side))
    assert talking > 1.5 * silent


def test_black_frames_give_valid_maps():
    model, state = load_model(), None
    for tick in range(3):
        map, state = model.step(np.zeros((90, 160, 3), np.uint8), tick / 6, state)
        assert map.min() >= 0 and np.isclose(map.sum(), 1)


def test_stereo_footage_gets_the_stereo_model_at_both_levels(tmp_path):
    grain = np.random.default_rng(0).integers(0, 60, (45, 80, 1), np.uint8).repeat(4, 0).repeat(4, 1)  # for matching
    views = [rgb // 4 * 3 + grain for rgb in footage.pictures(7, 320, 180)]
    pairs = [np.hstack([rgb, np.roll(rgb, -4, axis=1)]) for rgb in views]
    path = footage.write_video(tmp_path / "pair.mp4", pairs)
    model, state = load_model("stereo"), None
    for prediction in predict_frames(path, options=ReadOptions(stereo="sbs")):
        left, right = (prediction.frame.rgb(320, 180, view) for view in ("left", "right"))
        map, state = model.step(left, prediction.frame.time_s, state, right=right)
        assert np.corrcoef(map.ravel(), prediction.map.ravel())[0, 1] > 0.99
        assert np.isclose(prediction.right_map.sum(), 1)
    assert next(predict_frames(path, options=ReadOptions(stereo="sbs"), model="default")).right_map is None


def test_the_runtime_starts_only_once_its_telemetry_is_off():
    program = (
        "import os, sys; from gazecast.predict import load_model; assert 'onnxruntime' not in sys.modules;"
        "load_model(); assert os.environ['ORT_DISABLE_TELEMETRY'] == '1'"
    )
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)
