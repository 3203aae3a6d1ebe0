"""`reframe` and `encode` at 1080p against a plain x264 transcode, and their memory as the video gets longer."""

import argparse
import tempfile
from pathlib import Path

from harness import frame_count, long_clip, plain_transcode, table, time_gazecast


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", type=Path, help="a folder of videos to cut the test clips from")
    parser.add_argument("--seconds", type=float, default=16, help="the length of the timed clip")
    parser.add_argument("--memory", action="store_true", help="instead, peak memory at 360p for 20 s and for 200 s")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        video = ("-o", Path(folder) / "out.mp4", "--overwrite")
        commands = {
            "reframe --aspect 9:16": video,
            "encode --crf 23": video,
            "report": ("-o", Path(folder) / "out.html", "--overwrite"),
        }
        if arguments.memory:
            clips = [long_clip(arguments.footage, 360, seconds, sound=True) for seconds in (20, 200)]
            rows = [
                [f"`{name}`", *(f"{time_gazecast(*name.split(), clip, *rest).peak_mb:.0f} MB" for clip in clips)]
                for name, rest in commands.items()
            ]
            print(table(["Peak memory at 360p", "20 s", "200 s"], rows))
            return
        clip = long_clip(arguments.footage, 1080, arguments.seconds, sound=True)
        plain, frames = plain_transcode(clip), frame_count(clip)
        measures = {f"`{name}`": time_gazecast(*name.split(), clip, *rest) for name, rest in commands.items()}
    rows = [
        [
            name,
            f"{frames / measure.seconds:.0f}",
            f"{measure.seconds / plain.seconds:.2f}",
            f"{measure.cpu_s / plain.cpu_s:.2f}",
            f"{measure.peak_mb:.0f} MB" if measure.peak_mb else "",
        ]
        for name, measure in {"Plain transcode (x264 medium, CRF 23)": plain, **measures}.items()
    ]
    print(
        table([f"1080p, {frames} frames", "Frames/s", "Time against plain", "CPU against plain", "Peak memory"], rows)
    )


if __name__ == "__main__":
    main()
