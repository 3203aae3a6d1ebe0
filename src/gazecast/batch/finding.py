"""Which sources a folder holds, and what their outputs are called."""

import os
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from gazecast.errors import GazecastError
from gazecast.media import PICTURE_SUFFIXES, VIDEO_SUFFIXES
from gazecast.media.pictures import numbered_frames


@dataclass
class Found:
    """Paths from the top of the tree."""

    sources: list[Path] = field(default_factory=list)
    unreadable: dict[Path, str] = field(default_factory=dict)
    ignored_count: int = 0


def find_sources(root: Path, out: Path, *, stills: bool) -> Found:
    """Every video, picture and folder of frames under `root`, passing over hidden names and the outputs in `out`."""
    found = Found()

    def visit(folder: Path, above: tuple[Path, ...]) -> None:
        real = folder.resolve()
        if real == out.resolve() or real in above:  # the latter is a link that leads back up
            return
        try:
            entries = sorted((entry for entry in os.scandir(folder) if entry.name[0] != "."), key=lambda e: e.name)
        except OSError as error:
            found.unreadable[folder.relative_to(root)] = f"{folder}: {error.strerror}"
            return
        folders = [Path(entry) for entry in entries if entry.is_dir()]
        files = [Path(entry) for entry in entries if not entry.is_dir()]
        media = [file for file in files if file.suffix.lower() in VIDEO_SUFFIXES | PICTURE_SUFFIXES]
        found.ignored_count += len(files) - len(media)
        is_video = above and not stills and _are_frames(folder, media)
        found.sources += [path.relative_to(root) for path in ([folder] if is_video else media)]
        for inner in folders:
            visit(inner, (*above, real))

    visit(root, ())
    return found


def output_stems(root: Path, sources: list[Path]) -> dict[Path, Path]:
    """Each source's path less its suffix. Those that would share a stem, as a.mp4 and a.mov do, keep the suffix."""
    stems = {source: source if (root / source).is_dir() else source.with_suffix("") for source in sources}
    uses = Counter(str(stem).casefold() for stem in stems.values())
    return {source: source if uses[str(stem).casefold()] > 1 else stem for source, stem in stems.items()}


def _are_frames(folder: Path, media: list[Path]) -> bool:
    """Numbered pictures that count up from 0 or 1, with nothing else. A camera's or a dataset's seldom start there."""
    try:
        frames = numbered_frames(folder)
    except GazecastError:
        return False
    return len(frames) == len(media) > 1 and int(re.findall(r"\d+", frames[0].stem)[-1]) <= 1
