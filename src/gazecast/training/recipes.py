"""The presets: each a network, a preprocessing and a way to train it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, get_args, get_origin, get_type_hints

from gazecast.errors import GazecastError
from gazecast.nets.config import FAST, LEAN, PAPER, TEACHER, DeepVSConfig
from gazecast.predict.record import Preprocessing
from gazecast.training.cache import CacheFormat


@dataclass(frozen=True)
class Recipe:
    """The defaults are the paper's settings."""

    canvas: tuple[int, int] = (448, 448)  # width and height of cached frames
    phases: int = 1  # cached frames for each tick
    augment: bool = False
    picture_share: float = 0.5  # of samples in stage 1, when there are both pictures and videos
    balance_clips: bool = False  # draw a clip by the square root of its length
    study_bias: bool = False  # learn each study's centre bias and sharpness apart from the network
    # Applied once training is over: a network knows its own clips too well to need the centre, as new footage does.
    sharpness: float = 1.0
    centre_prior: float = 0.0
    int8: bool = False  # the graph's heavy convolutions; the stored weights stay as they are

    batch: int = 12
    epochs: float = 12
    rate: float = 1e-5
    backbone_rate: float = 1e-5
    auxiliary_weight: float = 0.5  # λ of eq. 8
    freeze_norm: bool = False

    # Stage 2 trains the LSTM, or the motion cue.
    lstm_batch: int = 2
    lstm_epochs: float = 15
    lstm_rate: float = 1e-4
    clip_ticks: int = 16
    clip_stride: int = 6  # ticks between the starts of clips, for counting epochs
    lstm_time_share: float = 0.4  # of a budget in minutes

    optimiser: Literal["adam", "adamw"] = "adam"
    schedule: Literal["constant", "cosine"] = "constant"
    weight_decay: float = 5e-6
    cc_weight: float = 0.0
    cue_sim_weight: float = 1.0  # of 1 - SIM, which the loss gains while the motion cue is fitted

    # With a teacher. Wild samples are zoomed, turned and pasted together, so only the teacher can label them.
    wild_share: float = 0.6
    gaze_share: float = 0.5  # of the loss on the other samples
    feature_weight: float = 1.0


@dataclass(frozen=True)
class Preset:
    name: str
    network: DeepVSConfig
    preprocessing: Preprocessing
    recipe: Recipe

    @property
    def cache_format(self) -> CacheFormat:
        return CacheFormat(self.recipe.canvas, self.preprocessing.rate_hz * self.recipe.phases)


_SMALL_DATA = Recipe(
    canvas=(512, 320),
    phases=2,
    augment=True,
    balance_clips=True,
    study_bias=True,
    sharpness=1.2,
    centre_prior=1.5,
    batch=16,
    epochs=4,
    rate=2e-3,
    backbone_rate=4e-4,
    auxiliary_weight=0.25,
    lstm_batch=4,
    lstm_epochs=2,
    lstm_rate=1e-3,
    clip_ticks=12,
    lstm_time_share=0.15,
    optimiser="adamw",
    schedule="cosine",
    weight_decay=0.05,
    cc_weight=1.0,
)

PRESETS = {
    preset.name: preset
    for preset in (
        Preset("fast", FAST, Preprocessing(320, 192), _SMALL_DATA),
        Preset(
            "lean",
            LEAN,
            Preprocessing(320, 192, rate_hz=5.0, lead_s=0.125),
            replace(
                _SMALL_DATA,
                picture_share=1,
                centre_prior=0,
                int8=True,
                lstm_batch=8,
                lstm_epochs=6,
                lstm_rate=0.04,
                clip_ticks=4,
            ),
        ),
        Preset(
            "teacher",
            TEACHER,
            Preprocessing(512, 288, keep_aspect=False),
            replace(_SMALL_DATA, backbone_rate=0, epochs=0.9),
        ),
        Preset(
            "paper",
            PAPER,
            Preprocessing(448, 448, keep_aspect=False, rate_hz=30.0, lead_s=0.0, motion_ticks=5),
            Recipe(),
        ),
    )
}

_NETWORK_SETTINGS = ("backbone", "subnets", "gamma", "lstm", "dropout", "keep")
_AT_MOST_ONE = ("gamma", "keep", "picture_share", "lstm_time_share", "wild_share", "gaze_share")
_SWITCHES = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


def preset_named(name: str) -> Preset:
    if name not in PRESETS:
        raise GazecastError(f"--preset {name}: choose {', '.join(PRESETS)}")
    return PRESETS[name]


def for_fine_tuning(recipe: Recipe) -> Recipe:
    """Gentler steps, with the starting model as the teacher of the wild samples, so that it keeps what it knew."""
    return replace(
        recipe,
        rate=min(recipe.rate, 3e-4),
        backbone_rate=min(recipe.backbone_rate, 3e-5),
        lstm_rate=min(recipe.lstm_rate, 3e-4),
        picture_share=min(recipe.picture_share, 0.5),
        freeze_norm=True,
        study_bias=False,
        sharpness=1.0,
        centre_prior=0.0,
        weight_decay=0.0,
        wild_share=0.5,
        gaze_share=1.0,
        feature_weight=0.0,
    )


def with_settings(preset: Preset, settings: Mapping[str, object]) -> Preset:
    """Change fields of the network or the recipe by name. Values may be text, as typed after `--set`."""
    recipe_settings = [field.name for field in fields(Recipe) if field.name != "canvas"]
    owners: dict[str, type] = dict.fromkeys(_NETWORK_SETTINGS, DeepVSConfig)
    changes = parsed_settings(settings, owners | dict.fromkeys(recipe_settings, Recipe))
    network = replace(preset.network, **{name: changes.pop(name) for name in _NETWORK_SETTINGS if name in changes})
    if network.cue and replace(network, backbone=preset.network.backbone) != preset.network:
        raise GazecastError(f"--set: the {preset.name} preset has no motion subnet or LSTM; use --preset fast")
    return replace(preset, network=network, recipe=replace(preset.recipe, **changes))


def parsed_settings(settings: Mapping[str, object], owners: Mapping[str, type]) -> dict[str, Any]:
    """Settings as typed, checked against `owners`: the dataclass that holds each one that there is."""
    parsed = {}
    for typed_name, value in settings.items():
        name = typed_name.strip().lower().replace("-", "_")
        if name not in owners:
            raise GazecastError(f"--set {typed_name}: no such setting; there are {', '.join(owners)}")
        parsed[name] = _parsed(owners[name], name, str(value).strip())
    return parsed


def _parsed(owner: type, name: str, text: str) -> Any:
    kind = get_type_hints(owner)[name]
    if kind is str:
        return text
    if kind is bool or get_origin(kind) is Literal:
        choices: Mapping[str, object] = _SWITCHES if kind is bool else {choice: choice for choice in get_args(kind)}
        if text.lower() not in choices:
            raise GazecastError(f"--set {name}={text}: choose {', '.join(choices)}")
        return choices[text.lower()]
    least = 1 if kind is int else 0.01 if name == "keep" else 0
    most = 1 if name in _AT_MOST_ONE else math.inf
    try:
        number = kind(text)
    except ValueError:
        number = math.nan
    if not (least <= number <= most and math.isfinite(number)):
        limits = f"from {least} to {most}" if most == 1 else f"of {least} or more"
        raise GazecastError(f"--set {name}={text}: must be a {'whole ' * (kind is int)}number {limits}")
    return number
