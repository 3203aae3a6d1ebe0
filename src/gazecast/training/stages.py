"""The two stages of DeepVS: the OM-CNN on pairs of frames, then the SS-ConvLSTM or the motion cue on clips."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from gazecast.nets.deepvs import DeepVS
from gazecast.nets.layers import resize
from gazecast.training import runner
from gazecast.training.augment import Views, augmented_views, normalised, plain_views
from gazecast.training.corpus import Corpus, Draw
from gazecast.training.losses import StudyBias, saliency_loss
from gazecast.training.recipes import Preset, Recipe
from gazecast.training.teaching import Lesson, Teachers, Viewer

OM_CNN, LSTM, CUE = "om-cnn", "ss-convlstm", "motion-cue"

_VIEW_ASPECTS = {16 / 9: 0.55, 4 / 3: 0.25, 2.4: 0.06, 3 / 4: 0.07, 9 / 16: 0.07}
_VALIDATION_FRAMES = 96


class Batch(NamedTuple):
    draw: Draw
    aspect: float  # of the views
    is_validation: bool = False


class Objective(nn.Module):
    """The network with all that its losses need: the studies' biases, and any teachers."""

    def __init__(self, network: DeepVS, preset: Preset, corpus: Corpus, teachers: Teachers | None) -> None:
        super().__init__()
        self.network, self.recipe = network, preset.recipe
        # Neither is registered as a child, which keeps the teachers out of checkpoints and of DDP.
        self.viewer, self.teachers = Viewer(network, preset.preprocessing), teachers
        video_chances = corpus.chances(0.0, self.recipe.balance_clips)
        shares = np.bincount(corpus.studies[corpus.clip_of], video_chances) ** 0.5
        self.study_bias = StudyBias(torch.tensor(shares, dtype=torch.float32)) if self.recipe.study_bias else None
        self.hint: nn.Module | None = None
        if teachers and self.recipe.feature_weight:
            pair = network, teachers.first.network
            if all(each.config.subnets != "motion" for each in pair):
                own, wanted = (each.om_cnn.spatial_fn.out_channels for each in pair)
                self.hint = nn.Conv2d(own, wanted, 1)
        self.draws_video = bool(corpus.video_ticks) and (self.recipe.picture_share < 1 or not corpus.is_picture.any())

    def frame_loss(self, batch: Batch) -> Tensor:
        """Eq. 8."""
        views, taught = self._views(batch, is_recurrent=False)
        seen = self.viewer.see(views, batch.aspect)
        log_maps, cued = self.network.om_cnn.to_log_map(seen.fine_values), None
        is_gaze_used = taught is None or self.recipe.gaze_share > 0
        if self.network.config.cue and (batch.is_validation or (self.draws_video and is_gaze_used)):
            # A picture that poses as footage has no motion of its own to judge.
            context = torch.stack([batch.draw.is_picture[:, None].float(), views.context[..., 1]], -1)
            cued = self.network.recur(seen, context, None)[0]
        loss = self._map_loss(log_maps, views, batch, taught, cued)
        if seen.coarse is not None:
            weight = self.recipe.auxiliary_weight
            loss = (loss + weight * self._map_loss(seen.coarse, views, batch, taught)) / (1 + weight)
        if self.hint is not None and taught is not None and seen.spatial is not None:
            wanted = nn.functional.adaptive_avg_pool2d(taught.spatial, seen.spatial.shape[-2:]).float()  # type: ignore[arg-type]
            loss = loss + self.recipe.feature_weight * (self.hint(seen.spatial) - wanted).square().mean() / wanted.var()
        return loss

    def clip_loss(self, batch: Batch) -> Tensor:
        """Eq. 9."""
        views, taught = self._views(batch, is_recurrent=True)
        with torch.no_grad():
            seen = self.viewer.see(views, batch.aspect)
        log_maps = self.network.recur(seen, views.context, None)[0]
        sim_weight = self.recipe.cue_sim_weight if self.network.config.cue else 0.0
        return self._map_loss(log_maps, views, batch, taught, sim_weight=sim_weight)

    @torch.no_grad()
    def _views(self, batch: Batch, is_recurrent: bool) -> tuple[Views, Lesson | None]:
        """The views, and what the teachers make of them."""
        teachers = None if batch.is_validation else self.teachers
        size = (teachers or self.viewer).view_size(batch.aspect)
        with torch.autocast(batch.draw.aspects.device.type, enabled=False):
            if self.recipe.augment and not batch.is_validation:
                wild_count = round(len(batch.draw.aspects) * self.recipe.wild_share) if teachers else 0
                # The layer for video must not learn from gaze on pictures.
                views = augmented_views(batch.draw, size, wild_count, only_wild_pose=self.network.config.video_layer)
            else:
                views = plain_views(batch.draw, size)
        return views, teachers.teach(views, batch.aspect, is_recurrent) if teachers else None

    def _map_loss(
        self,
        log_maps: Tensor,
        views: Views,
        batch: Batch,
        taught: Lesson | None,
        cued: Tensor | None = None,
        sim_weight: float = 0.0,
    ) -> Tensor:
        """The teacher judges `log_maps`, and the gaze judges them after the motion cue, if there is one."""
        log_maps = log_maps.reshape(*views.weights.shape, *log_maps.shape[-2:])
        final = log_maps if cued is None else cued.reshape(log_maps.shape)

        def losses(predicted: Tensor, densities: Tensor) -> Tensor:
            target = normalised(
                resize(densities.reshape(*predicted.shape[:2], *densities.shape[-2:]), predicted.shape[-2:])
            )
            return saliency_loss(predicted, target, self.recipe.cc_weight, sim_weight)

        is_biased = self.study_bias is not None and not batch.is_validation
        as_recorded = self.study_bias(final, batch.draw.studies) if is_biased else final  # type: ignore[misc]
        weights = views.weights * (1 if taught is None else self.recipe.gaze_share)
        total = (weights * losses(as_recorded, views.densities)).sum()
        if taught is not None:
            teacher_weights = (1 - self.recipe.gaze_share * ~views.is_wild[:, None]).expand_as(weights)
            total = total + (teacher_weights * losses(log_maps, taught.log_maps.exp())).sum()
            weights = weights + teacher_weights
        return total / weights.sum().clamp(min=1e-3)


def deepvs_stages(
    network: DeepVS, preset: Preset, corpus: Corpus, validation: Corpus | None, teachers: Teachers | None = None
) -> list[runner.Stage]:
    """Both stages, or only the first if the second has no layers to train, or no video to train them on."""
    objective = Objective(network, preset, corpus, teachers)
    first = nn.ModuleList(part for part in (network.om_cnn, objective.study_bias, objective.hint) if part is not None)
    stages = [_stage(OM_CNN, first, objective, corpus, validation)]
    if network.config.lstm and corpus.video_ticks:
        stages.append(_stage(LSTM, nn.ModuleList([network.lstm, network.decoder]), objective, corpus, validation))
    # On clips that the first stage knows by heart, the cue would learn that motion adds nothing.
    elif network.config.cue and corpus.video_ticks and corpus.is_picture.any() and preset.recipe.picture_share == 1:
        stages.append(cue_stage(network, preset, corpus, validation))
    return stages


def cue_stage(network: DeepVS, preset: Preset, corpus: Corpus, validation: Corpus | None = None) -> runner.Stage:
    """The cue is too small to need variety, and a crop or a pan would mislead it about the centre and motion."""
    plain = replace(preset, recipe=replace(preset.recipe, augment=False, study_bias=False))
    return _stage(CUE, network.cue, Objective(network, plain, corpus, None), corpus, validation)


def _stage(
    name: str, learners: nn.Module, objective: Objective, corpus: Corpus, validation: Corpus | None
) -> runner.Stage:
    recipe, backbone, is_first = objective.recipe, _backbone(objective.network), name == OM_CNN
    size, ticks, picture_share = (
        (recipe.batch, 1, recipe.picture_share) if is_first else (recipe.lstm_batch, recipe.clip_ticks, 0.0)
    )
    cumulative = np.cumsum(corpus.chances(picture_share, recipe.balance_clips))

    def draw(random: np.random.Generator) -> Batch:
        starts = np.searchsorted(cumulative, random.random(size) * cumulative[-1], side="right")
        aspect = random.choice(list(_VIEW_ASPECTS), p=list(_VIEW_ASPECTS.values()))
        return Batch(corpus.draw(starts, ticks), float(aspect if recipe.augment else _usual_aspect(corpus, starts)))

    def prepare(device: torch.device) -> None:
        corpus.keep_on(device)
        objective.eval().requires_grad_(False)
        learners.train().requires_grad_(True)
        for layer in learners.modules():
            if recipe.freeze_norm and isinstance(layer, nn.BatchNorm2d):
                layer.eval()
        if not recipe.backbone_rate:
            backbone.eval().requires_grad_(False)
        if objective.teachers:
            objective.teachers.move_to(device)

    return runner.Stage(
        name,
        objective,
        draw,
        objective.frame_loss if is_first else objective.clip_loss,
        lambda: _optimiser(learners, backbone, recipe, recipe.rate if is_first else recipe.lstm_rate),
        steps=(
            recipe.epochs * len(corpus) / size
            if is_first
            else recipe.lstm_epochs * corpus.video_ticks / recipe.clip_stride / size
        ),
        time_share=1 - recipe.lstm_time_share if is_first else recipe.lstm_time_share,
        schedule=runner.cosine if recipe.schedule == "cosine" else runner.constant,
        prepare=prepare,
        validation=_validation_batches(validation, size, ticks, picture_share) if validation else (),
        clip_gradient=2.0 if recipe.optimiser == "adamw" else None,
    )


def _usual_aspect(corpus: Corpus, starts: NDArray[np.intp]) -> float:
    return float(np.median(corpus.aspects[corpus.clip_of[starts]]))


def _validation_batches(corpus: Corpus, size: int, ticks: int, picture_share: float) -> list[Batch]:
    random, chances = np.random.default_rng(0), corpus.chances(picture_share, True)
    groups = (random.choice(len(corpus), size, p=chances) for _ in range(max(1, _VALIDATION_FRAMES // (size * ticks))))
    return [Batch(corpus.draw(starts, ticks), _usual_aspect(corpus, starts), True) for starts in groups]


def _backbone(network: DeepVS) -> nn.Module:
    return getattr(network.om_cnn, "objectness", nn.Identity())


def _optimiser(learners: nn.Module, backbone: nn.Module, recipe: Recipe, rate: float) -> torch.optim.Optimizer:
    pretrained = set(backbone.parameters())

    def groups(parameters: Iterable[nn.Parameter], rate: float) -> list[dict[str, object]]:
        learning = [parameter for parameter in parameters if parameter.requires_grad]
        return [
            {"params": [each for each in learning if (each.dim() > 1) == is_kernel], "lr": rate, "weight_decay": decay}
            for is_kernel, decay in ((True, recipe.weight_decay), (False, 0.0))
        ]

    parameters = list(learners.parameters())
    kind = torch.optim.AdamW if recipe.optimiser == "adamw" else torch.optim.Adam
    return kind(
        groups((each for each in parameters if each not in pretrained), rate)
        + groups((each for each in parameters if each in pretrained), recipe.backbone_rate)
    )
