"""What reading costs beyond decoding alone, and how long seeking, listing times and opening pictures take."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from harness import RATE, decode_alone, frame_count, long_clip, table, time_call
from PIL import Image

from gazecast.media import ReadOptions, frame_times, open_video

NETWORK_SIZE = (384, 224)
NETWORK_RATE = 6
PICTURES = 200


def iterate(clip: Path) -> None:
    with open_video(clip) as video:
        for _ in video:
            pass


def read_as_predict_does(source: Path, options: ReadOptions) -> None:
    with open_video(source, options) as video:
        for frame in video:
            frame.thumbnail()
            if frame.index % (RATE // NETWORK_RATE) == 0:
                frame.rgb(*NETWORK_SIZE)


def throughput(clip: Path, repeats: int) -> list[str]:
    frames, alone = frame_count(clip), decode_alone(clip, repeats)
    cells = [f"{frames / alone.seconds:,.0f}"]
    for work in partial(iterate, clip), partial(read_as_predict_does, clip, ReadOptions()):
        measure = time_call(work, repeats)
        cells += [f"{frames / measure.seconds:,.0f}", f"{measure.cpu_s / alone.cpu_s:.2f}"]
    return cells


def picture_ms(clip: Path, repeats: int) -> float:
    with open_video(clip) as video, tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "picture.jpg"
        Image.fromarray(next(iter(video)).rgb(640, 480)).save(path, quality=90)
        measure = time_call(lambda: [read_as_predict_does(path, ReadOptions()) for _ in range(PICTURES)], repeats)
    return measure.seconds / PICTURES * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", type=Path, help="a folder of videos to cut the test clips from")
    parser.add_argument("--seconds", type=float, default=20, help="the length of each clip")
    parser.add_argument("--repeats", type=int, default=2)
    arguments = parser.parse_args()
    clips = {height: long_clip(arguments.footage, height, arguments.seconds) for height in (360, 720, 1080)}
    headers = ["Clip", "Decoding alone, fps", "Frames, fps", "CPU ratio", "With thumbnails and RGB, fps", "CPU ratio"]
    print(table(headers, [[f"{height}p", *throughput(clip, arguments.repeats)] for height, clip in clips.items()]))

    film = long_clip(arguments.footage, 720, 600)
    jobs = {
        "One second from the end of 10 minutes of 720p": partial(read_as_predict_does, film, ReadOptions(598, 599)),
        "`frame_times` of the same file": partial(frame_times, film),
    }
    rows = [[name, f"{time_call(job, arguments.repeats).seconds * 1000:.0f}"] for name, job in jobs.items()]
    rows.append(["Opening and converting a 640x480 JPEG", f"{picture_ms(clips[720], arguments.repeats):.1f}"])
    print("\n" + table(["Job", "ms"], rows))


if __name__ == "__main__":
    main()
