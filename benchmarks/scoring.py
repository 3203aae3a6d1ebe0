"""Agreement with the reference scorer, and speed against it, on made-up maps.

python benchmarks/scoring.py SCORE_PY CLIPS [CLIPS ...]
"""

import argparse
import runpy
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import Measure, frame_count, table, time_call, time_command, time_gazecast
from scipy.ndimage import gaussian_filter

from gazecast.gaze.datasets import open_dataset
from gazecast.gaze.evaluate import MAIN_METRICS, evaluate

MAP_SHAPE = (54, 96)


def write_maps(clips: Path, folder: Path) -> None:
    """Smooth random peaks that lean to the centre, so that no model is involved."""
    y, x = np.meshgrid(*(np.linspace(-2, 2, side) for side in MAP_SHAPE), indexing="ij")
    for seed, clip in enumerate(open_dataset(clips).clips):
        noise = np.random.default_rng(seed).standard_normal((frame_count(clip.media), *MAP_SHAPE), np.float32)
        maps = np.exp(15 * gaussian_filter(noise, (0, 4, 4)) - x**2 - y**2)
        np.save(folder / f"{clip.name}.npy", maps.astype(np.float32))


def row(name: str, what: str, theirs: Measure, ours: Measure) -> list[str]:
    ratios = (f"{theirs.seconds / ours.seconds:.1f}×", f"{theirs.cpu_s / ours.cpu_s:.1f}×")
    return [name, what, f"{theirs.seconds:.2f}", f"{ours.seconds:.2f}", *ratios]


def measure(scorer: Path, clips: Path, maps: Path, repeats: int) -> tuple[list[list[str]], list[str]]:
    """Rows of timings, and the largest difference in any clip for each metric."""
    reference = runpy.run_path(str(scorer))
    expected = {}

    def score_slowly() -> None:
        for video in reference["clips"](clips):
            expected[video.stem] = reference["score_clip"](video, np.load(maps / f"{video.stem}.npy", mmap_mode="r"))

    found = evaluate(clips, maps=maps).clips
    call = time_call(score_slowly, repeats)
    gaps = np.max([np.abs(scores - [found[name][key] for key in MAIN_METRICS]) for name, scores in expected.items()], 0)

    command = time_command(sys.executable, scorer, clips, maps, repeats=repeats)
    ours, five = ("evaluate", clips, "--maps", maps, "--json"), ("--metrics", ",".join(MAIN_METRICS), "--no-references")
    timings = [
        (
            "call, the same five metrics",
            call,
            time_call(lambda: evaluate(clips, maps=maps, metrics=MAIN_METRICS, references=False), repeats),
        ),
        ("call, nine metrics and two reference rows", call, time_call(lambda: evaluate(clips, maps=maps), repeats)),
        ("command, the same five metrics", command, time_gazecast(*ours, *five, repeats=repeats)),
        ("command, nine metrics and two reference rows", command, time_gazecast(*ours, repeats=repeats)),
    ]
    return [row(clips.name, *timing) for timing in timings], [clips.name, *(f"{gap:.5f}" for gap in gaps)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scorer", type=Path, help="the reference scorer, score.py")
    parser.add_argument("clips", type=Path, nargs="+", help="folders of videos in the plain layout")
    parser.add_argument("--repeats", type=int, default=2, help="the fastest of this many runs counts")
    arguments = parser.parse_args()
    speeds, gaps = [], []
    for clips in arguments.clips:
        with tempfile.TemporaryDirectory() as folder:
            write_maps(clips, Path(folder))
            rows, gap = measure(arguments.scorer, clips, Path(folder), arguments.repeats)
        speeds += rows
        gaps.append(gap)
    print(table(["Data", "Run as", "score.py, s", "gazecast, s", "Faster by", "In CPU time"], speeds), end="\n\n")
    print(table(["Largest difference in a clip", *(name.upper() for name in MAIN_METRICS)], gaps))


if __name__ == "__main__":
    main()
