"""The record of a model folder, `model.json`: what training writes and prediction reads."""

import hashlib
import json
import math
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, get_origin, get_type_hints

from gazecast.errors import GazecastError

FORMAT_VERSION = 1
RECORD_FILE = "model.json"
GRAPH_FILE = "step.onnx"
WEIGHTS_FILE = "weights.safetensors"
ARCHITECTURES = ("deepvs", "pystsp", "idse", "stereo")
SHIPPED_MODELS = Path(__file__).resolve().parents[1] / "models"

_SHIPPED_NAMES = ("default", "stereo", "stereo/depth", "stereo/spatiotemporal")
_MAX_INPUT_SIDE = 4096
_MAX_STATE_CHANNELS = 8192
_MAX_RATE_HZ = 240


@dataclass(frozen=True)
class Preprocessing:
    """How footage reaches the network: at what size, how often, and how far ahead its map looks."""

    width: int
    height: int
    keep_aspect: bool = True
    multiple: int = 32
    rate_hz: float = 6.0
    lead_s: float = 1 / 6
    motion_ticks: int = 1  # How many ticks back `past_frame` lies.

    def __post_init__(self) -> None:
        if not all(1 <= side <= _MAX_INPUT_SIDE for side in (self.width, self.height, self.multiple)):
            raise ValueError(f"width, height and multiple must be from 1 to {_MAX_INPUT_SIDE}")
        if not 0 < self.rate_hz <= _MAX_RATE_HZ:
            raise ValueError(f"rate_hz must be above 0 and at most {_MAX_RATE_HZ}")
        if not 0 <= self.lead_s < math.inf:
            raise ValueError("lead_s must be 0 or more")
        if not 1 <= self.motion_ticks <= _MAX_RATE_HZ:
            raise ValueError(f"motion_ticks must be from 1 to {_MAX_RATE_HZ}")

    def input_size(self, picture_width: float, picture_height: float) -> tuple[int, int]:
        """The network's (width, height) for a picture: about `width` × `height` pixels, in the picture's aspect."""
        if not self.keep_aspect:
            return self.width, self.height
        cells = self.width * self.height / self.multiple**2
        aspect = max(picture_width, picture_height) / min(picture_width, picture_height)
        # Two cells leave the coarsest features a side to tell apart; the cap keeps a sliver from costing more.
        short = max(2, round(math.sqrt(cells / aspect)))
        long = max(short, min(round(math.sqrt(cells * aspect)), round(cells / 2)))
        across, down = (long, short) if picture_width >= picture_height else (short, long)
        return across * self.multiple, down * self.multiple


@dataclass(frozen=True)
class ModelRecord:
    """Everything in a model folder but the numbers. `network`, `training`, `data` and `scores` are free-form."""

    architecture: str
    preset: str
    preprocessing: Preprocessing
    state_channels: int
    state_stride: int
    network: dict[str, Any] = field(default_factory=dict)
    training: dict[str, Any] = field(default_factory=dict)
    data: list[Any] = field(default_factory=list)
    scores: dict[str, Any] = field(default_factory=dict)
    sha256: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.architecture not in ARCHITECTURES:
            raise ValueError(f"architecture must be one of {', '.join(ARCHITECTURES)}, not {self.architecture!r}")
        if not 0 <= self.state_channels <= _MAX_STATE_CHANNELS or self.state_stride < 1:
            raise ValueError(f"state_channels must be from 0 to {_MAX_STATE_CHANNELS}, and state_stride 1 or more")

    def write(self, folder: Path) -> "ModelRecord":
        """Write the record beside the folder's graphs and weights, and return it with their checksums."""
        files = sorted(path for path in folder.iterdir() if path.suffix in (".onnx", ".safetensors"))
        record = replace(self, sha256={path.name: _checksum(path) for path in files})
        text = json.dumps({"format_version": FORMAT_VERSION, **asdict(record)}, indent=2)
        (folder / RECORD_FILE).write_text(text + "\n", encoding="utf-8")
        return record

    @classmethod
    def read(cls, folder: Path) -> "ModelRecord":
        """Read a folder's record, and check that every file it lists is there and unchanged."""
        path = folder / RECORD_FILE
        if not path.is_file():
            raise GazecastError(f"{folder}: not a model folder, or an incomplete one: {RECORD_FILE} is missing")
        try:
            record = cls._from_json(json.loads(path.read_bytes()), path)
        except (ValueError, RecursionError) as error:
            raise GazecastError(f"{path}: the model's record is damaged: {error}") from error
        for name, expected in record.sha256.items():
            if not (folder / name).is_file():
                raise GazecastError(f"{folder}: the model is incomplete: {name} is missing")
            if _checksum(folder / name) != expected:
                raise GazecastError(f"{folder / name}: the file is damaged: its checksum is not that in {RECORD_FILE}")
        return record

    @classmethod
    def _from_json(cls, entries: Any, path: Path) -> "ModelRecord":
        version = entries.get("format_version") if isinstance(entries, dict) else None
        if type(version) is not int or version < 1:
            raise ValueError("format_version is missing or not a whole number above 0")
        if version > FORMAT_VERSION:
            raise GazecastError(
                f"{path}: the model has format version {version}, newer than the {FORMAT_VERSION} "
                "that this gazecast reads: upgrade gazecast"
            )
        record = cls(**_typed_fields(cls, entries))
        if GRAPH_FILE not in record.sha256:
            raise ValueError(f"it has no checksum for {GRAPH_FILE}")
        if outside := [name for name in record.sha256 if Path(name).name != name]:
            raise ValueError(f"it lists {outside[0]!r}, which is not a file of the folder")
        return record


def model_folder(model: str | Path) -> Path:
    """The folder of a shipped model's name, or the folder given. A `Path` is always a folder."""
    if isinstance(model, str) and model in _SHIPPED_NAMES:
        return SHIPPED_MODELS / model
    if not Path(model).is_dir():
        raise GazecastError(f"{model}: not a model folder, nor a shipped model ({', '.join(_SHIPPED_NAMES)})")
    return Path(model)


def _typed_fields(kind: type, entries: dict[str, Any]) -> dict[str, Any]:
    """Every field of a dataclass from JSON. None may be left out: a guessed preprocessing would give wrong maps."""
    values = {}
    for name, hint in get_type_hints(kind).items():
        if name not in entries:
            raise ValueError(f"{name} is missing")
        value = entries[name]
        if hint is Preprocessing and isinstance(value, dict):
            value = Preprocessing(**_typed_fields(Preprocessing, value))
        if type(value) not in ((int, float) if hint is float else (get_origin(hint) or hint,)):
            raise ValueError(f"{name} has the wrong type")
        values[name] = value
    return values


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
