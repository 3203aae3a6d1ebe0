"""The rows of `everything.py`: each feature as a call and as a command, its baseline, and the files it needs."""

import shutil
import tempfile
from collections.abc import Callable
from contextlib import chdir
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import harness
import numpy as np
import pandas as pd
from harness import Measure

from gazecast.batch import predict_folder
from gazecast.gaze import analysis
from gazecast.gaze.datasets import open_dataset
from gazecast.gaze.evaluate import evaluate
from gazecast.gaze.importing import ImportOptions, import_gaze
from gazecast.media import ReadOptions, frame_times
from gazecast.predict import load_model, predict_frames
from gazecast.uses import predict_file
from gazecast.uses.encode import encode_file
from gazecast.uses.reframe import reframe_file
from gazecast.uses.report import report_file

_FOLDER_FILES = 4
_OBSERVERS = 20
_TRACKER_HZ = 600


class Baseline(NamedTuple):
    name: str
    measure: Callable[[Path], Measure]


class Feature(NamedTuple):
    """Both forms run in a folder that `lay_out` has filled."""

    command: str | None
    call: Callable[[], object]
    baseline: Baseline
    is_stereo: bool = False


def transcode(preset: str) -> Baseline:
    return Baseline(f"x264 {preset} transcode", cache(partial(harness.plain_transcode, preset=preset)))


def decode_folder(clip: Path) -> Measure:
    return harness.time_call(lambda: [harness.decode_alone(clip) for _ in range(_FOLDER_FILES)])


def parse_export(clip: Path) -> Measure:
    """Any importer must read the table, and learn the video's displayed size and its frames' times."""
    return harness.time_call(lambda: (pd.read_csv("export.csv"), frame_times(clip)))


def train_backbone(clip: Path) -> Measure:
    """Decoding, then one step of the bare backbone, forward and back, on as many frames as an epoch has."""
    import timm
    import torch

    from gazecast.training.recipes import PRESETS

    record = load_model().record
    backbone = timm.create_model(record.network["backbone"], num_classes=0)
    width, height = record.preprocessing.input_size(16, 9)
    count = max(2, round(harness.frame_count(clip) / harness.RATE * PRESETS[record.preset].cache_format.rate_hz))

    def run() -> None:
        harness.decode_alone(clip)
        for batch in torch.rand(count, 3, height, width).tensor_split(1 + count // 16):
            backbone.forward_features(batch).sum().backward()

    return harness.time_call(run)


def step_on_arrays() -> None:
    model, state = load_model(), None
    for frame in harness.decoded(Path("clip.mp4")):
        _, state = model.step(frame.to_ndarray(format="rgb24"), frame.time, state)


def decode_to_rgb(clip: Path) -> Measure:
    return harness.time_call(lambda: sum(frame.to_ndarray(format="rgb24").size for frame in harness.decoded(clip)))


def fine_tune() -> None:
    from gazecast.training.deepvs import train
    from gazecast.training.options import TrainOptions

    train("data", "tuned", TrainOptions(epochs=1, hold_out=False, cache=Path("cache")))


DECODE = Baseline("decoding", cache(partial(harness.decode_alone, repeats=2)))
ULTRAFAST, VERYFAST, MEDIUM = map(transcode, ("ultrafast", "veryfast", "medium"))
predict = partial(predict_file, "clip.mp4")
FEATURES = {
    "frames": Feature(None, lambda: sum(1 for _ in predict_frames("clip.mp4")), DECODE),
    "skimmed": Feature(None, lambda: sum(1 for _ in predict_frames("clip.mp4", skim=True)), DECODE),
    "step": Feature(None, step_on_arrays, Baseline("decoding to RGB", decode_to_rgb)),
    "maps-npy": Feature("predict clip.mp4 --maps m.npy", partial(predict, maps="m.npy"), DECODE),
    "maps-png": Feature("predict clip.mp4 --maps m/", partial(predict, maps="m/"), ULTRAFAST),
    "maps-mp4": Feature("predict clip.mp4 --maps m.mp4", partial(predict, maps="m.mp4"), ULTRAFAST),
    "track": Feature("predict clip.mp4 --track t.csv", partial(predict, track="t.csv"), DECODE),
    "overlay": Feature("predict clip.mp4 --overlay o.mp4", partial(predict, overlay="o.mp4"), ULTRAFAST),
    "stereo": Feature(
        "predict clip.mp4 --stereo sbs --maps m.npy",
        partial(predict, maps="m.npy", options=ReadOptions(stereo="sbs")),
        DECODE,
        is_stereo=True,
    ),
    "folder": Feature(
        "predict folder -o out",
        partial(predict_folder, "folder", "out"),
        Baseline(f"decoding {_FOLDER_FILES} files", decode_folder),
    ),
    "evaluate": Feature("evaluate data", partial(evaluate, "data"), DECODE),
    "import": Feature(
        "import export.csv --video clip.mp4 -o out --units normalised --origin top-left --shown fill",
        lambda: import_gaze(
            [Path("export.csv")],
            Path("clip.mp4"),
            Path("out"),
            ImportOptions(units="normalised", origin="top-left", shown="fill"),
        ),
        Baseline("`read_csv` and `frame_times`", parse_export),
    ),
    "inspect": Feature(
        "inspect data -o out",
        lambda: analysis.write_study(analysis.inspect_dataset(open_dataset("data")), Path("out")),
        DECODE,
    ),
    "reframe": Feature("reframe clip.mp4 -o o.mp4", partial(reframe_file, "clip.mp4", "o.mp4"), MEDIUM),
    "encode": Feature("encode clip.mp4 -o o.mp4", partial(encode_file, "clip.mp4", "o.mp4"), MEDIUM),
    "report": Feature("report clip.mp4 -o o.html", partial(report_file, "clip.mp4", "o.html"), VERYFAST),
    "train": Feature(
        "train data -o tuned --epochs 1 --no-hold-out --cache cache",
        fine_tune,
        Baseline("one pass of the backbone", train_backbone),
    ),
}


def lay_out(clip: Path, height: int) -> None:
    """Fill the current folder with the clip, a folder of its copies, and made-up gaze as a dataset and an export."""
    for name in ("clip.mp4", "data/clip.mp4", *(f"folder/{number}.mp4" for number in range(_FOLDER_FILES))):
        Path(name).parent.mkdir(exist_ok=True)
        shutil.copy(clip, name)
    rng, frames = np.random.default_rng(0), harness.frame_count(clip)
    observer, sample = np.divmod(np.arange(_OBSERVERS * (count := frames * _TRACKER_HZ // harness.RATE)), count)
    fixations = rng.beta(4, 4, (2, _OBSERVERS, count))[:, observer, sample // (_TRACKER_HZ // 4)]
    x, y = (fixations + rng.normal(0, 0.001, fixations.shape)).round(4)
    export = {"participant": observer, "time_s": (sample / _TRACKER_HZ).round(5), "x": x, "y": y}
    pd.DataFrame(export).to_csv("export.csv", index=False)
    frame = sample * harness.RATE // _TRACKER_HZ
    gaze = pd.DataFrame({"observer": observer, "frame": frame, "x": x * height * 16 / 9, "y": y * height})
    gaze.drop_duplicates(["observer", "frame"]).round(1).to_csv("data/clip.csv", index=False)


def in_new_folder(clip: Path, height: int, run: Callable[[], Measure]) -> Measure:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        lay_out(clip, height)
        return run()


def measure(feature: Feature, clip: Path, height: int) -> list[Measure]:
    """The baseline, the library and, if there is one, the command."""
    runs = [partial(feature.baseline.measure, clip), partial(harness.time_call, feature.call)]
    if feature.command:
        runs.append(partial(harness.time_gazecast, *feature.command.split()))
    return [in_new_folder(clip, height, run) for run in runs]
