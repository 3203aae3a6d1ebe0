"""What a user asks of a stereo training run, beyond what every run takes."""

from dataclasses import dataclass
from pathlib import Path

from gazecast.errors import GazecastError


@dataclass(frozen=True)
class StereoOptions:
    """`spatiotemporal` and `depth` name finished models to use as those branches, whose stages are then skipped."""

    synthesise_depth: bool = False
    spatiotemporal: str | Path | None = None
    depth: str | Path | None = None
    r3d_weights: Path | None = None
    flownet_weights: Path | None = None

    def __post_init__(self) -> None:
        for branch, weights in (("spatiotemporal", "r3d"), ("depth", "flownet")):
            if getattr(self, branch) is not None and getattr(self, f"{weights}_weights") is not None:
                raise GazecastError(f"--{branch} skips the stage that --{weights}-weights starts: give one of them")
