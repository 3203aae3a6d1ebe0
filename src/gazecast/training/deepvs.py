"""Training DeepVS, anew or from a model, into a model folder."""

import copy
import logging
import math
import tempfile
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from gazecast.errors import GazecastError
from gazecast.nets.deepvs import DeepVS
from gazecast.predict.record import WEIGHTS_FILE, ModelRecord, model_folder
from gazecast.training.data import Selection, describe_data, select_clips
from gazecast.training.export import export_deepvs, load_deepvs
from gazecast.training.options import TrainOptions
from gazecast.training.pretrained import load_pretrained
from gazecast.training.recipes import Preset, for_fine_tuning, preset_named, with_settings
from gazecast.training.run import Reporter, Run
from gazecast.training.runner import is_first_process
from gazecast.training.stages import Teacher, deepvs_stages

_EXPORT_S, _EXPORT_S_A_PARAMETER = 4.0, 3e-7
_MOST_SCORED_TRAINING_CLIPS = 4
_LIKE_RATES = 0.2  # motion looks much the same at 5 and 6 steps a second


def train(
    data: str | Path | Sequence[str | Path],
    output: str | Path,
    options: TrainOptions | None = None,
    reporter: Reporter | None = None,
    *,
    started: float | None = None,
) -> ModelRecord | None:
    """Train on one or more datasets and write the model folder `output`.

    A budget in minutes covers the whole call, or counts from `started` on the clock of `time.monotonic`.
    Returns the model's record, with the scores before and after; under DDP, only in the first process.
    """
    options = options or TrainOptions()
    models = options.start_from, options.teacher
    run = Run(Path(output), options, reporter or Reporter(), started or time.monotonic(), models)
    selection = select_clips([data] if isinstance(data, str | Path) else data, options)
    described = describe_data(selection, options.credits)
    torch.manual_seed(options.seed)
    network, preset, origin = _starting_point(options)
    teacher, teacher_record = _teacher(options, network, preset, is_fine_tuning=origin is not None)
    for note in selection.notes:
        run.reporter.say(note)
    if origin is not None and preset.network.fine_channels and not origin.network.get("fine_channels"):
        run.reporter.say(f"The layers that {preset.name} adds start untrained, so a short run scores below its start.")

    form = preset.cache_format
    corpus = run.corpus(selection.training, form, preset.preprocessing, selection.study_numbers)
    validation = run.corpus(selection.validation, form, preset.preprocessing) if selection.validation else None
    if not corpus.video_ticks and origin is None and preset.network.lstm:
        run.reporter.say("There is no video to train the LSTM on, so the model has none.")
        preset = replace(preset, network=replace(preset.network, lstm=False))
        network = _refitted(network, preset)
    plan = _plan(options, preset, selection, origin, teacher_record)
    run.begin(plan | {"clips": [clip.name for clip in selection.training]})

    scored = selection.validation or (selection.training[:_MOST_SCORED_TRAINING_CLIPS] if options.hold_out else [])
    scores: dict[str, Any] = {}
    reserve_s = _EXPORT_S + _EXPORT_S_A_PARAMETER * sum(each.numel() for each in network.parameters())
    if scored and is_first_process():
        began = time.monotonic()
        scores = {"on": "validation" if selection.validation else "training", "clips": [clip.name for clip in scored]}
        with tempfile.TemporaryDirectory(dir=run.checkpoints) as untrained:
            if origin is None:
                export_deepvs(network, preset, Path(untrained))
            scores["before"] = run.score(scored, Path(untrained) if origin is None else _origin_folder(options))
        reserve_s += 1.3 * (time.monotonic() - began)

    histories = run.fit(deepvs_stages(network, preset, corpus, validation, teacher), reserve_s)
    if not is_first_process():
        return None
    network.calibrate(
        network.config.sharpness * preset.recipe.sharpness, network.config.centre_prior + preset.recipe.centre_prior
    )
    with run.finishing(histories) as folder:
        record = export_deepvs(network, preset, folder, corpus)
        if scored:
            scores["after"] = run.score(scored, folder)
        inherited = [entry for source in (origin, teacher_record) if source for entry in source.data]
        sources = [entry for entry in inherited if entry not in described] + described
        stages = {name: history.summary() for name, history in histories.items()}
        return replace(record, training=plan | {"stages": stages}, data=sources, scores=scores).write(folder)


def _origin_folder(options: TrainOptions) -> Path:
    return model_folder(options.start_from or "default")


def _starting_point(options: TrainOptions) -> tuple[DeepVS, Preset, ModelRecord | None]:
    origin = None
    if options.preset is None or options.start_from is not None:
        network, origin = load_deepvs(_origin_folder(options))
        named = preset_named(options.preset or origin.preset)
        if options.preset is None:
            named = replace(named, network=network.config, preprocessing=origin.preprocessing)
        preset = _adjusted(replace(named, recipe=for_fine_tuning(named.recipe)), options)
        network = _refitted(network, preset)
    else:
        preset = _adjusted(preset_named(options.preset), options)
        size = preset.preprocessing.height, preset.preprocessing.width
        logging.getLogger("timm").setLevel(logging.ERROR)  # it warns of the classifier that a backbone leaves out
        try:
            network = DeepVS(preset.network, size, pretrained=options.objectness_weights is None)
        except (OSError, RuntimeError) as error:
            cause = str(error).partition("\n")[0][:200]
            raise GazecastError(f"backbone {preset.network.backbone}: can't be loaded: {cause}") from error
    for name, path in (("objectness", options.objectness_weights), ("motion", options.motion_weights)):
        if path is not None:
            part = "cue" if name == "motion" and preset.network.cue else f"om_cnn.{name}"
            if part not in dict(network.named_modules()):
                raise GazecastError(f"{path}: this network has no {name} subnet to start from it")
            load_pretrained(network.get_submodule(part), Path(path), prefix=f"{part}.")
    return network, preset, origin


def _adjusted(preset: Preset, options: TrainOptions) -> Preset:
    epochs = {} if options.epochs is None else {"epochs": options.epochs, "lstm_epochs": options.epochs}
    return with_settings(preset, epochs | dict(options.settings))


def _refitted(network: DeepVS, preset: Preset) -> DeepVS:
    """The preset's network with the weights of `network`. Whole layers may come or go, but none may change shape."""
    if preset.network == network.config:
        return network
    refitted = DeepVS(preset.network, (preset.preprocessing.height, preset.preprocessing.width))
    own, offered = refitted.state_dict(), network.state_dict()
    if preset.network.backbone != network.config.backbone or any(
        own[name].shape != offered[name].shape for name in own.keys() & offered.keys()
    ):
        raise GazecastError("this preset or setting changes the network's shape, so it needs --preset without --from")
    refitted.load_state_dict(offered, strict=False)
    return refitted


def _teacher(
    options: TrainOptions, network: DeepVS, preset: Preset, is_fine_tuning: bool
) -> tuple[Teacher | None, ModelRecord | None]:
    if options.teacher is not None:
        taught_by, record = load_deepvs(options.teacher)
        own, its = preset.preprocessing, record.preprocessing
        if own.motion_ticks != its.motion_ticks or not math.isclose(own.rate_hz, its.rate_hz, rel_tol=_LIKE_RATES):
            raise GazecastError(
                f"{options.teacher}: steps at another rate than the {preset.name} preset, so can't teach it"
            )
        taught_by.calibrate(network.config.sharpness, network.config.centre_prior)  # or the student gets it twice
        return Teacher(taught_by, record.preprocessing), record
    if is_fine_tuning and preset.recipe.augment and preset.recipe.wild_share:
        # Another preset has layers that are still untrained, so it can't stand in for the model that it starts from.
        start = load_deepvs(_origin_folder(options))[0] if options.preset else copy.deepcopy(network)
        return Teacher(start, preset.preprocessing), None
    return None, None


def _plan(
    options: TrainOptions, preset: Preset, selection: Selection, origin: ModelRecord | None, teacher: ModelRecord | None
) -> dict[str, Any]:
    """Every setting of the run, with models and files named by content or name, never by their place on disk."""

    def identity(record: ModelRecord | None) -> dict[str, Any] | None:
        if record is None:
            return None
        return {"preset": record.preset, "sha256": record.sha256[WEIGHTS_FILE], "training": record.training}

    supplied = {"objectness": options.objectness_weights, "motion": options.motion_weights}
    return {
        "network": asdict(preset.network),
        "recipe": asdict(preset.recipe),
        "minutes": options.minutes,
        "seed": options.seed,
        "origin": identity(origin),
        "teacher": identity(teacher),
        "pretrained": {name: Path(path).name for name, path in supplied.items() if path},
        "validation": [clip.name for clip in selection.validation],
    }
