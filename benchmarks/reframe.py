"""How much real gaze a crop keeps, and how calmly it moves, beside a fixed crop at the centre."""

import argparse
import tempfile
from pathlib import Path

import gaze_clips
import numpy as np
from harness import table

from gazecast.gaze.datasets import Gaze
from gazecast.uses.reframe import ReframeOptions, parse_aspect, reframe_file


def gaze_kept(gaze: Gaze, boxes: np.ndarray) -> float:
    """The share of all gaze points, each counted on every frame that it lies on, inside that frame's window."""
    x, y, width, height = boxes[gaze.frame].T
    return float(np.mean((gaze.x >= x) & (gaze.x < x + width) & (gaze.y >= y) & (gaze.y < y + height)))


def reversals(boxes: np.ndarray) -> int:
    """Changes of direction, however long the window rests between them. A jump at a cut counts as a move."""
    moves = np.diff(boxes[:, :2].sum(axis=1))
    return int(np.count_nonzero(np.diff(np.sign(moves[moves != 0]))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    gaze_clips.add_arguments(parser)
    parser.add_argument("--aspect", type=parse_aspect, default="9:16")
    arguments = parser.parse_args()
    names, figures = [], []
    for clip in gaze_clips.chosen_clips(arguments):
        with tempfile.TemporaryDirectory() as folder:
            track = reframe_file(
                clip.media,
                track=Path(folder) / "track.csv",
                framing=ReframeOptions(arguments.aspect),
                maps=gaze_clips.saved_maps(arguments, clip),
                model=arguments.model,
            ).track
        gaze, centred = clip.load(), track.boxes.copy()
        centred[:, :2] = ((gaze.width, gaze.height) - centred[:, 2:]) // 2
        still = np.mean(~np.diff(track.boxes, axis=0).any(axis=1))
        turns = 2 * reversals(track.boxes) / track.times_s[-1]
        names.append(clip.name)
        figures.append((gaze_kept(gaze, track.boxes), gaze_kept(gaze, centred), turns, still))
    rows = [
        (name, f"{kept:.1%}", f"{centre:.1%}", f"{turns:.2f}", f"{still:.0%}")
        for name, (kept, centre, turns, still) in zip([*names, "mean"], [*figures, np.mean(figures, 0)], strict=True)
    ]
    print(table(["Clip", "Gaze kept", "By a centre crop", "Reversals in 2 s", "Frames held still"], rows))


if __name__ == "__main__":
    main()
