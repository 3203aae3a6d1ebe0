"""Clips with real gaze and the maps to judge by it, for the benchmarks of reframing and encoding."""

import argparse
from fnmatch import fnmatch
from pathlib import Path

from gazecast.gaze.datasets import Clip, open_dataset


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, help="a dataset of videos with real gaze")
    parser.add_argument("--clips", nargs="+", default=["hevc-*", "mufvet-*"], help="patterns of the clips' names")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--model", help="a model folder; by default the shipped one")
    source.add_argument("--maps", type=Path, help="a folder that holds NAME.npy for each clip, in place of a model")


def chosen_clips(arguments: argparse.Namespace) -> list[Clip]:
    clips = open_dataset(arguments.data).clips
    if not (clips := [clip for clip in clips if any(fnmatch(clip.name, pattern) for pattern in arguments.clips)]):
        raise SystemExit(f"{arguments.data}: no clip is named like {' or '.join(arguments.clips)}")
    return clips


def saved_maps(arguments: argparse.Namespace, clip: Clip) -> Path | None:
    return arguments.maps and arguments.maps / f"{clip.name}.npy"
