"""What a user asks of a training run."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gazecast.errors import GazecastError
from gazecast.media import ReadOptions


@dataclass(frozen=True)
class Hardware:
    """`processes` is per machine; None means every GPU, or one process on the CPU."""

    device: str = "auto"
    processes: int | None = None
    machines: int = 1

    def __post_init__(self) -> None:
        if self.device not in ("auto", "cpu", "cuda"):
            raise GazecastError(f"--device {self.device}: choose auto, cpu or cuda")
        if self.machines < 1 or (self.processes is not None and self.processes < 1):
            raise GazecastError("--processes and --machines must be 1 or more")


@dataclass(frozen=True)
class TrainOptions:
    """With neither `start_from` nor `preset`, the default model is fine-tuned.

    With both, the preset is fine-tuned from the layers that it shares with that model.
    """

    start_from: str | Path | None = None
    preset: str | None = None
    minutes: float | None = None
    epochs: float | None = None
    validation: Sequence[str | Path] = ()
    hold_out: bool = True
    teacher: str | Path | None = None
    objectness_weights: Path | None = None
    motion_weights: Path | None = None
    settings: Mapping[str, object] = field(default_factory=dict)
    credits: Path | None = None
    seed: int = 0
    resume: bool = False
    overwrite: bool = False
    cache: Path | None = None
    hardware: Hardware = field(default_factory=Hardware)
    reading: ReadOptions = field(default_factory=ReadOptions)

    def __post_init__(self) -> None:
        if self.minutes is not None and self.epochs is not None:
            raise GazecastError("--minutes and --epochs each set the budget: give one of them")
        for name, budget in (("minutes", self.minutes), ("epochs", self.epochs)):
            if budget is not None and not 0 < budget < math.inf:
                raise GazecastError(f"--{name} {budget:g}: must be above 0")
        if not 0 <= self.seed < 2**32:
            raise GazecastError(f"--seed {self.seed}: must be from 0 to {2**32 - 1}")
