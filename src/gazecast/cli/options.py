"""Options that several commands share, so that each has one name and one help text."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gazecast.cli.loading import lasting_imports

if TYPE_CHECKING:
    from gazecast.media import ReadOptions


def _parse_rate(text: str) -> float:
    frames, _, seconds = text.partition("/")
    try:
        return float(frames) / float(seconds or 1)
    except (ValueError, ZeroDivisionError):
        raise typer.BadParameter(f"{text} is not a number or a fraction") from None


# Text, not a Path, which would mangle an address such as rtsp://camera/live.
Source = Annotated[
    str, typer.Argument(metavar="VIDEO", help="A video, a picture or a folder of numbered frames.", show_default=False)
]
Model = Annotated[
    str | None,
    typer.Option("--model", metavar="FOLDER", help="A model folder, or a shipped model: default or stereo."),
]
Device = Annotated[str, typer.Option("--device", metavar="DEVICE", help="Where the network runs: cpu or cuda.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace outputs that already exist.")]
Start = Annotated[
    str | None, typer.Option("--start", metavar="TIME", help="Begin here: seconds, 1:02:03.5, or HH:MM:SS:FF.")
]
End = Annotated[str | None, typer.Option("--end", metavar="TIME", help="Stop here: seconds or a timecode.")]
KeepPartial = Annotated[
    bool, typer.Option("--keep-partial", help="If the input breaks midway, keep what was read instead of failing.")
]
Stereo = Annotated[
    str,
    typer.Option(
        "--stereo",
        metavar="LAYOUT",
        help="How the two eyes are packed: auto (follow the file's tag), none, sbs, sbs-half, tb or tb-half.",
    ),
]
RightFirst = Annotated[bool, typer.Option("--right-first", help="The right eye's view is on the left, or on top.")]
Right = Annotated[
    Path | None, typer.Option("--right", metavar="VIDEO", help="The right eye's file, when each eye has its own.")
]
Rate = Annotated[
    float | None,
    typer.Option(
        "--rate",
        "--fps",
        metavar="FPS",
        parser=_parse_rate,
        help="Frames a second of a folder of frames or a raw stream, such as 25 or 30000/1001.",
    ),
]
SavedMaps = Annotated[
    Path | None,
    typer.Option("--maps", metavar="PATH", help="Use saved maps (.npy, PNG folder or grey video); don't predict."),
]


def read_options(
    source: str | None = None,
    *,
    start: str | None = None,
    end: str | None = None,
    keep_partial: bool = False,
    stereo: str = "auto",
    right_first: bool = False,
    right: Path | None = None,
    rate: float | None = None,
) -> "ReadOptions":
    """The library's form of the options above. A timecode that counts frames takes its rate from `source`."""
    with lasting_imports():
        from gazecast.media import ReadOptions, open_video, parse_time

    whole = ReadOptions(keep_partial=keep_partial, stereo=stereo, right_first=right_first, right=right, rate=rate)
    frame_rate = whole.exact_rate
    counts_frames = any(time and len(re.findall("[:;]", time)) == 3 for time in (start, end))
    if counts_frames and source and Path(source).is_file():
        with open_video(source, whole) as video:
            frame_rate = video.info.rate
    start_s, end_s = (None if time is None else parse_time(time, frame_rate) for time in (start, end))
    return replace(whole, start_s=start_s, end_s=end_s)
