"""Every feature, through the library and the command, on a short clip and one ten times as long, at three sizes.

Each stands beside its limit or a baseline. The command's time includes starting Python; the library's includes
loading the model, but no imports.
"""

import argparse
from functools import partial
from pathlib import Path

import harness

SHORT_S = {360: 3.0, 1080: 0.6, 2160: 0.2}


def main() -> None:
    # Worker processes import this file again, and would be timed importing every feature.
    from features import FEATURES, in_new_folder, measure

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", type=Path, help="a folder of real videos to make the clips from")
    parser.add_argument("--only", nargs="+", choices=FEATURES, default=list(FEATURES), metavar="FEATURE",
                        help=f"among {', '.join(FEATURES)}")  # fmt: skip
    parser.add_argument("--heights", nargs="+", type=int, choices=SHORT_S, default=list(SHORT_S))
    parser.add_argument("--scale", type=float, default=1, help="make every clip this many times as long")
    parser.add_argument("--cpu", action="store_true", help="give CPU seconds, which a busy machine disturbs less")
    arguments = parser.parse_args()
    footage, column = arguments.footage.resolve(), "cpu_s" if arguments.cpu else "seconds"

    print(f"`gazecast --help`: {getattr(harness.time_gazecast('--help', repeats=5), column):.2f} s\n")
    times = "baseline / library / command, s"
    headers = ["Feature", "Clips", "Baseline", f"Short: {times}", f"Long: {times}", "Long: library ÷ baseline"]
    print(harness.table([*headers, "Peak MB: short / long"]))
    for name in arguments.only:
        feature = FEATURES[name]
        clip_of = partial(harness.long_clip, footage, sound=True, stereo=feature.is_stereo)
        in_new_folder(clip_of(360, 1), 360, partial(harness.time_call, feature.call))  # for its imports
        for height in arguments.heights:
            short_s = SHORT_S[height] * arguments.scale
            short, long = (measure(feature, clip_of(height, seconds), height) for seconds in (short_s, 10 * short_s))
            cells = [name, f"{height}p, {short_s:g} and {10 * short_s:g} s", feature.baseline.name]
            cells += [" / ".join(f"{getattr(each, column):.2f}" for each in run) for run in (short, long)]
            cells.append(f"{getattr(long[1], column) / getattr(long[0], column):.1f}")
            cells.append(" / ".join(f"{run[2].peak_mb:.0f}" for run in (short, long)) if feature.command else "")
            print(harness.table_row(cells), flush=True)


if __name__ == "__main__":
    main()
