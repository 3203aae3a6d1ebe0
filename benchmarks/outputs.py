"""Speed and peak memory of `gazecast predict` for each output: at 1080p, at ten times the length, and at 4K."""

import argparse
import tempfile
from pathlib import Path

from harness import Measure, frame_count, long_clip, table, table_row, time_gazecast

OUTPUTS = {
    "`--maps FILE.npy`": [("--maps", "m.npy")],
    "`--maps DIR/`": [("--maps", "maps")],
    "`--maps FILE.mp4`": [("--maps", "m.mp4")],
    "`--track`": [("--track", "t.csv")],
    "`--overlay`": [("--overlay", "o.mp4")],
}
OUTPUTS["all five"] = [output for outputs in OUTPUTS.values() for output in outputs]


def measure(clip: Path, outputs: list[tuple[str, str]], model: str) -> Measure:
    with tempfile.TemporaryDirectory() as folder:
        named = [word for option, name in outputs for word in (option, Path(folder) / name)]
        return time_gazecast("predict", clip, *named, "--model", model)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", type=Path, help="a folder of real videos to cut the clips from")
    parser.add_argument("--seconds", type=float, default=3, help="the short length; try 30 for the long form")
    parser.add_argument("--model", default="default")
    arguments = parser.parse_args()
    seconds = arguments.seconds
    clips = [
        long_clip(arguments.footage, height, length, sound=True)
        for height, length in ((1080, seconds), (1080, 10 * seconds), (2160, seconds))
    ]
    _, long_count, large_count = map(frame_count, clips)
    memory = [f"1080p, {seconds:g} s, MB", f"1080p, {10 * seconds:g} s, MB", "Growth", "4K, MB"]
    print(table(["Output", *memory, "1080p, frames/s", "4K, frames/s"]))
    for label, outputs in OUTPUTS.items():
        short, long, large = (measure(clip, outputs, arguments.model) for clip in clips)
        assert short.peak_mb and long.peak_mb
        growth = f"{long.peak_mb / short.peak_mb - 1:+.0%}"
        speeds = f"{long_count / long.seconds:.0f}", f"{large_count / large.seconds:.0f}"
        cells = label, f"{short.peak_mb:.0f}", f"{long.peak_mb:.0f}", growth, f"{large.peak_mb:.0f}", *speeds
        print(table_row(cells), flush=True)


if __name__ == "__main__":
    main()
