"""What an export doesn't say about itself, and the user can."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from gazecast.errors import GazecastError

SECONDS_PER = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
PLACEMENTS = ("fill", "fit", "actual")
ROLES = (
    *("x", "y", "time", "duration", "end", "frame"),
    *("participant", "recording", "trial", "stimulus", "event", "fixation", "valid", "confidence"),
)

Rectangle = tuple[float, float, float, float]  # left, top, width, height


@dataclass(frozen=True)
class ImportOptions:
    """Each field is the `gazecast import` option of the same name. None leaves it to the export, which may ask."""

    # Which rows
    stimulus: str | None = None
    where: Mapping[str, str] = field(default_factory=dict)  # column: value
    trial: str | int | None = None  # a value of the trial column; without one a count from 1; or "all"
    # The clock
    video_start: str | float | None = None  # a time, "first", a column, "COLUMN=TEXT", or a table's path
    time_unit: str | None = None
    # The geometry
    units: str | None = None  # video (its pixels), screen (its pixels) or normalised (0 to 1 of the screen)
    origin: str | None = None
    screen: tuple[float, float] | None = None
    shown: str | Rectangle | None = None
    # What to write
    gaze: str = "fixations"  # the tracker's where it has them; "detected" finds them anew; "samples" gives one a frame
    dispersion_px: float | None = None  # in the video's pixels
    min_fixation_ms: float = 80.0
    min_confidence: float = 0.6  # Pupil Player's own default
    # The table
    columns: Mapping[str, str] = field(default_factory=dict)  # role: column, or "" for none
    encoding: str = "utf-8-sig"

    def __post_init__(self) -> None:
        _choose("--time-unit", self.time_unit, SECONDS_PER)
        _choose("--units", self.units, ("video", "screen", "normalised"))
        _choose("--origin", self.origin, ("top-left", "bottom-left", "centre"))
        _choose("--gaze", self.gaze, ("fixations", "detected", "samples"))
        for role in self.columns:
            _choose("--column", role, ROLES)
        if isinstance(self.shown, str):
            _choose("--shown", self.shown, PLACEMENTS)
        elif self.shown is not None:
            _positive("--shown's width and height", *self.shown[2:])
        if self.units == "video" and (self.screen or self.shown):
            raise GazecastError("--units video means that gaze is already on the video: leave out --screen and --shown")
        _positive("--screen", *(self.screen or ()))
        _positive("--min-fixation-ms", self.min_fixation_ms)
        if self.dispersion_px is not None:
            _positive("--dispersion", self.dispersion_px)
        if not 0 <= self.min_confidence <= 1:
            raise GazecastError(f"--min-confidence {self.min_confidence:g}: must be from 0 to 1")
        try:
            "".encode(self.encoding)
        except LookupError as error:
            raise GazecastError(f"--encoding {self.encoding}: unknown; try utf-16 or cp1252") from error


def parse_pairs(option: str, texts: Collection[str]) -> dict[str, str]:
    """`NAME=VALUE` texts as a mapping."""
    pairs: dict[str, str] = {}
    for text in texts:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not equals or not name or name in pairs:
            raise GazecastError(f"{option} {text}: write NAME=VALUE, and each name once")
        pairs[name] = value
    return pairs


def parse_screen(text: str) -> tuple[float, float]:
    width, height = _split_numbers(text, 2, f"--screen {text}: write WIDTHxHEIGHT, such as 1920x1080")
    return width, height


def parse_shown(text: str) -> str | Rectangle:
    if text.lower() in PLACEMENTS:
        return text.lower()
    advice = f"--shown {text}: write fill, fit, actual or LEFT,TOP,WIDTH,HEIGHT"
    left, top, width, height = _split_numbers(text, 4, advice)
    return left, top, width, height


def _split_numbers(text: str, count: int, advice: str) -> list[float]:
    try:
        values = [float(part) for part in text.lower().replace("×", ",").replace("x", ",").split(",")]
    except ValueError as error:
        raise GazecastError(advice) from error
    if len(values) != count or not all(map(math.isfinite, values)):
        raise GazecastError(advice)
    return values


def _choose(option: str, value: str | None, choices: Collection[str]) -> None:
    if value is not None and value not in choices:
        raise GazecastError(f"{option} {value}: choose from {', '.join(choices)}")


def _positive(option: str, *values: float) -> None:
    if not all(0 < value < math.inf for value in values):
        raise GazecastError(f"{option} must be above 0")
