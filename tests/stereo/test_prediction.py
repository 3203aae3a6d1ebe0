"""The shipped stereo model."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
from footage import picture, write_video
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.stats import spearmanr

from gazecast.errors import GazecastError
from gazecast.media import ReadOptions
from gazecast.predict import load_model, predict_frames
from gazecast.predict.record import GRAPH_FILE, ModelRecord, model_folder
from gazecast.predict.stereo import shift_to_right


@pytest.fixture(scope="module")
def model():
    return load_model("stereo")


def cc(first, second):
    return np.corrcoef(np.ravel(first), np.ravel(second))[0, 1]


def dots(size_px, seed):
    grey = np.random.default_rng(seed).integers(0, 2, (360 // size_px, 640 // size_px + 1), np.uint8) * 255
    return np.kron(grey, np.ones((size_px, size_px), np.uint8))[:, :640, None].repeat(3, 2)


@pytest.mark.parametrize(
    ("x", "y", "dot_px", "background_px", "lead_px"),
    [(270, 130, 2, 0, 8), (30, 20, 3, -8, 6), (520, 240, 4, 5, 11), (40, 240, 2, 0, 16), (500, 30, 3, -4, 4)],
)
def test_a_near_patch_of_random_dots_draws_attention(model, x, y, dot_px, background_px, lead_px):
    left, rows = dots(dot_px, 0), slice(y, y + 100)

    def attention(right):
        return model.step(left, 0.0, right=right, size=(640, 360))[0][rows, x : x + 100].sum()

    def right_view(patch_px):
        behind = left.copy()
        behind[rows, x : x + 100] = dots(dot_px, 1)[:100, :100]
        right = np.roll(behind, -background_px, axis=1)
        right[rows, x - patch_px : x - patch_px + 100] = left[rows, x : x + 100]
        return right

    near, far = (attention(right_view(background_px + sign * lead_px)) for sign in (1, -1))
    assert near >= 2 * attention(left)
    assert near >= 2 * far


@pytest.mark.parametrize("left", [picture(width=640, height=360), dots(3, 0), np.zeros((90, 160, 3), np.uint8)])
def test_equal_views_give_the_2d_map(model, left):
    assert cc(model.step(left, 0.0, right=left)[0], load_model("default").step(left, 0.0)[0]) > 0.95


def test_the_shipped_branch_is_the_shipped_2d_model_and_the_folder_is_small():
    checksums = {
        ModelRecord.read(model_folder(name)).sha256[GRAPH_FILE] for name in ("default", "stereo/spatiotemporal")
    }
    assert len(checksums) == 1
    assert sum(path.stat().st_size for path in model_folder("stereo").rglob("*")) < 15e6


def scene():
    """A subject 16 px in front of a textured wall."""
    wall = np.asarray(Image.fromarray(dots(4, 0)[:90, :160] // 6).resize((640, 360), Image.Resampling.BICUBIC))
    views = [picture(x, width=640, height=360) for x in (0.3, 0.275)]
    subjects = [np.abs(view.astype(int) - picture(-1, width=640, height=360)).any(2, keepdims=True) for view in views]
    return [np.where(subject, view, view + wall) for subject, view in zip(subjects, views, strict=True)]


def predictions(path, frame, **options):
    write_video(path, [frame] * 3, rate=6)
    with predict_frames(path, options=ReadOptions(**options)) as stream:
        return np.array([(each.map, each.right_map) for each in stream]).swapaxes(0, 1)


def test_every_layout_gives_the_same_maps_and_the_right_ones_follow_the_subject(tmp_path):
    left, right = scene()
    expected = predictions(tmp_path / "left.mp4", left, right=write_video(tmp_path / "right.mp4", [right] * 3, rate=6))
    for layout, right_first in [("sbs", False), ("sbs-half", True), ("tb", True), ("tb-half", False)]:
        packed = Image.fromarray(np.concatenate([left, right][:: -1 if right_first else 1], int("sbs" in layout)))
        frame = np.asarray(packed.resize((640, 360)) if "half" in layout else packed)
        maps = predictions(tmp_path / f"{layout}.mp4", frame, stereo=layout, right_first=right_first)
        assert cc(maps, expected) > 0.98, layout
    left_x, right_x = (np.average(np.arange(96), weights=maps[-1].sum(0)) * 640 / 96 for maps in expected)
    assert 8 < left_x - right_x < 18


def test_the_depth_branch_predicts_alone():
    left = dots(2, 0)
    right = left.copy()
    right[40:160, 392:552] = left[40:160, 400:560]
    map, _ = load_model("stereo/depth").step(left, 0.0, right=right, size=(640, 360))
    assert map[60:140, 420:540].mean() > 4 * map[200:].mean()


@pytest.mark.parametrize(("name", "scale"), [("tsukuba", 16), ("venus", 8), ("cones", 4)])
def test_it_sees_depth_in_photographs(shared, name, scale):
    folder, depth = shared / "stereo" / "middlebury" / name, load_model("stereo/depth").network
    views = {
        view: np.asarray(Image.open(folder / f"{view}.png").convert("RGB").resize((320, 256)))
        for view in ("left", "right")
    }
    seen = depth.tick(views, views, None, None).disparity
    true = Image.open(folder / "disparity.png").convert("L")
    true = np.asarray(true.resize(seen.shape[::-1], Image.Resampling.NEAREST)) / scale / true.width
    assert spearmanr(seen[true > 0], true[true > 0]).statistic > 0.6
    assert np.median(np.abs(seen - true)[true > 0]) < 0.003


def test_predicting_needs_no_torch(tmp_path):
    path = write_video(tmp_path / "a.mp4", [np.hstack([picture(), picture()])] * 2)
    words = ["gazecast", "predict", str(path), "--stereo", "sbs", "--right-maps", str(tmp_path / "right.npy")]
    code = f"import sys; sys.modules['torch'] = None; sys.argv = {words}; from gazecast.cli.app import main; main()"
    subprocess.run([sys.executable, "-c", code], check=True)
    assert np.load(tmp_path / "right.npy").sum((1, 2)) == pytest.approx([1, 1], abs=1e-3)


def test_a_missing_branch_is_named(tmp_path):
    shutil.copytree(model_folder("stereo"), tmp_path / "model", ignore=shutil.ignore_patterns("depth"))
    with pytest.raises(GazecastError, match="depth: not a model folder"):
        load_model(tmp_path / "model")


@given(st.integers(10, 29), st.floats(-0.24, 0.24))
def test_attention_moves_left_by_its_disparity(column, disparity):
    map = np.zeros((3, 40), np.float32)
    map[1, column] = 1
    moved = shift_to_right(map, np.full(map.shape, disparity, np.float32))
    assert moved[1].sum() == pytest.approx(1)
    assert moved[1] @ np.arange(40) == pytest.approx(column - 40 * disparity, abs=1e-3)


def test_attention_that_leaves_the_right_view_is_dropped():
    moved = shift_to_right(np.array([[0.5, 0, 0, 0.5]], np.float32), np.full((1, 4), 0.5, np.float32))
    assert moved.tolist() == [[0, 1, 0, 0]]
