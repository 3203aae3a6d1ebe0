"""Training the stereo networks into a model folder."""

import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import torch

from gazecast.errors import GazecastError
from gazecast.gaze.datasets import Clip
from gazecast.nets.deepvs import DeepVS
from gazecast.nets.stereo.fusion import Fusion
from gazecast.nets.stereo.pystsp import PySTSPNet
from gazecast.predict.record import GRAPH_FILE, ModelRecord, Preprocessing
from gazecast.predict.stereo import DEPTH_FOLDER, SPATIOTEMPORAL_FOLDER
from gazecast.training.cache import CacheFormat
from gazecast.training.corpus import Corpus
from gazecast.training.data import describe_data, select_clips
from gazecast.training.options import TrainOptions
from gazecast.training.run import Reporter, Run
from gazecast.training.runner import is_first_process
from gazecast.training.stereo.branches import Branch, FinishedBranch, NewBranch, starting_branches
from gazecast.training.stereo.export import IDSENet, export_fusion
from gazecast.training.stereo.options import StereoOptions
from gazecast.training.stereo.pairs import PairSource
from gazecast.training.stereo.recipes import StereoPreset, stereo_preset
from gazecast.training.stereo.stages import DEPTH, FUSION, SPATIOTEMPORAL, StereoModel, stereo_stage

_STAGE_OF_BRANCH = {SPATIOTEMPORAL_FOLDER: SPATIOTEMPORAL, DEPTH_FOLDER: DEPTH}
_DEEPVS_OPTIONS = {
    "start_from": "--from",
    "teacher": "--teacher",
    "objectness_weights": "--objectness-weights",
    "motion_weights": "--motion-weights",
}
_EXPORT_S = {"fast": 4.0, "paper": 20.0}


def train_stereo(
    data: str | Path | Sequence[str | Path],
    output: str | Path,
    options: TrainOptions | None = None,
    stereo: StereoOptions | None = None,
    reporter: Reporter | None = None,
    *,
    started: float | None = None,
) -> ModelRecord | None:
    """Run the paper's three stages and write the model folder `output`, with a folder inside it for each branch.

    The budget and the result are as for `gazecast.training.deepvs.train`.
    """
    options, stereo = options or TrainOptions(), stereo or StereoOptions()
    for name, flag in _DEEPVS_OPTIONS.items():
        if getattr(options, name) is not None:
            raise GazecastError(f"{flag} is for DeepVS; a stereo model takes branches by --spatiotemporal and --depth")
    preset = stereo_preset(options)
    models = stereo.spatiotemporal, stereo.depth
    run = Run(Path(output), options, reporter or Reporter(), started or time.monotonic(), models)
    selection = select_clips([data] if isinstance(data, str | Path) else data, options)
    described = describe_data(selection, options.credits)
    if not stereo.synthesise_depth:
        _require_stereo([*selection.training, *selection.validation])
    torch.manual_seed(options.seed)
    branches, fusion = starting_branches(preset, stereo), Fusion(preset.name)
    flat, depth = branches[SPATIOTEMPORAL_FOLDER], branches[DEPTH_FOLDER]
    model = StereoModel(
        cast(PySTSPNet | DeepVS, flat.network),
        flat.preprocessing,
        cast(IDSENet, depth.network),
        depth.preprocessing,
        fusion,
    )
    for note in selection.notes:
        run.reporter.say(note)

    source_of = partial(_source, run, preset, flat.preprocessing, not stereo.synthesise_depth)
    source, validation = (
        source_of(selection.training),
        source_of(selection.validation) if selection.validation else None,
    )
    plan = _plan(options, stereo, preset, branches) | {"validation": [clip.name for clip in selection.validation]}
    run.begin(plan | {"clips": [clip.name for clip in selection.training]})

    def export(folder: Path, training: Mapping[str, dict[str, Any]]) -> ModelRecord:
        sources: list[Any] = []
        for name, branch in branches.items():
            record = branch.export(folder / name)
            if isinstance(branch, NewBranch):
                record = replace(record, training=training.get(_STAGE_OF_BRANCH[name], {}), data=described)
            sources += [entry for entry in record.write(folder / name).data if entry not in [*sources, *described]]
        record = export_fusion(fusion, preset.name, flat.preprocessing, folder)
        return replace(record, training=training.get(FUSION, {}), data=sources + described).write(folder)

    scores: dict[str, Any] = {}
    reserve_s = _EXPORT_S[preset.name]
    if selection.validation and is_first_process():
        began = time.monotonic()
        with tempfile.TemporaryDirectory(dir=run.checkpoints) as untrained:
            export(Path(untrained), {})
            before = run.score(selection.validation, Path(untrained))
        scores = {"on": "validation", "clips": plan["validation"], "before": before}
        reserve_s += time.monotonic() - began

    names = [*(_STAGE_OF_BRANCH[name] for name, branch in branches.items() if isinstance(branch, NewBranch)), FUSION]
    histories = run.fit([stereo_stage(name, model, preset.recipe, source, validation) for name in names], reserve_s)
    if not is_first_process():
        return None
    with run.finishing(histories) as folder:
        record = export(folder, {name: plan | {"stages": {name: each.summary()}} for name, each in histories.items()})
        if scores:
            scores["after"] = run.score(selection.validation, folder)
        return replace(record, scores=scores).write(folder)


def _require_stereo(clips: Sequence[Clip]) -> None:
    for clip in clips:
        with clip.open() as video:
            if video.info.stereo is None:
                raise GazecastError(
                    f"{clip.media}: is not tagged as stereo: name its layout with --stereo, "
                    "or train on ordinary footage with --synthesise-depth"
                )


def _source(
    run: Run, preset: StereoPreset, timing: Preprocessing, is_stereo: bool, clips: Sequence[Clip]
) -> PairSource:
    form = CacheFormat(preset.canvas, timing.rate_hz * preset.phases)
    corpus = run.corpus(clips, form, timing)
    if is_stereo:
        corpus = Corpus([*corpus.clips, *run.corpus(clips, replace(form, view="right"), timing).clips], form, timing)
    return PairSource(corpus, is_stereo)


def _plan(
    options: TrainOptions, stereo: StereoOptions, preset: StereoPreset, branches: Mapping[str, Branch]
) -> dict[str, Any]:
    """Every setting of the run, with models and files named by content or name, never by their place on disk."""
    supplied = {"r3d": stereo.r3d_weights, "flownet": stereo.flownet_weights}
    return {
        "preset": preset.name,
        "recipe": asdict(preset.recipe),
        "depth": "synthesised, with gaze reweighted by a prior" if stereo.synthesise_depth else "recorded",
        "minutes": options.minutes,
        "seed": options.seed,
        "finished_branches": {
            name: branch.record.sha256[GRAPH_FILE]
            for name, branch in branches.items()
            if isinstance(branch, FinishedBranch)
        },
        "pretrained": {name: Path(path).name for name, path in supplied.items() if path},
    }
