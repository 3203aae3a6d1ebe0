"""The two stages of DeepVS: the OM-CNN on pairs of frames, then the SS-ConvLSTM or the motion cue on clips."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from gazecast.nets.deepvs import DeepVS, OMCNNOutput
from gazecast.nets.layers import resize
from gazecast.predict.record import Preprocessing
from gazecast.training import runner
from gazecast.training.augment import Views, augmented_views, normalised, plain_views, resize_clips
from gazecast.training.corpus import Corpus, Draw
from gazecast.training.losses import StudyBias, saliency_loss
from gazecast.training.recipes import Preset, Recipe

OM_CNN, LSTM, CUE = "om-cnn", "ss-convlstm", "motion-cue"

_VIEW_ASPECTS = {16 / 9: 0.55, 4 / 3: 0.25, 2.4: 0.06, 3 / 4: 0.07, 9 / 16: 0.07}
_VALIDATION_FRAMES = 96


class Teacher(NamedTuple):
    network: DeepVS
    preprocessing: Preprocessing


class Batch(NamedTuple):
    draw: Draw
    aspect: float  # of the views
    is_validation: bool = False


class Objective(nn.Module):
    """The network with all that its losses need: the studies' biases, and a teacher if there is one."""

    def __init__(self, network: DeepVS, preset: Preset, corpus: Corpus, teacher: Teacher | None) -> None:
        super().__init__()
        self.network, self.recipe, self.preprocessing = network, preset.recipe, preset.preprocessing
        video_chances = corpus.chances(0.0, self.recipe.balance_clips)
        shares = np.bincount(corpus.studies[corpus.clip_of], video_chances) ** 0.5
        self.study_bias = StudyBias(torch.tensor(shares, dtype=torch.float32)) if self.recipe.study_bias else None
        self.hint: nn.Module | None = None
        # A tuple is not registered as a child, which keeps the teacher out of checkpoints and of DDP.
        self.teacher = teacher
        if (
            teacher
            and self.recipe.feature_weight
            and "motion" not in (network.config.subnets, teacher[0].config.subnets)
        ):
            own, wanted = (each.om_cnn.spatial_fn.out_channels for each in (network, teacher.network))
            self.hint = nn.Conv2d(own, wanted, 1)

    def frame_loss(self, batch: Batch) -> Tensor:
        """Eq. 8."""
        views, taught = self._views(batch, recurrent=False)
        seen = self._see(self.network, self.preprocessing, views, batch.aspect)
        log_maps, cued = self.network.om_cnn.to_log_map(seen.fine_values), None
        # A picture that poses as footage has no motion of its own to judge.
        if self.network.config.cue and not batch.draw.is_picture.all():
            context = torch.stack([batch.draw.is_picture[:, None].float(), views.context[..., 1]], -1)
            cued = self.network.recur(seen, context, None)[0]
        loss = self._map_loss(log_maps, views, batch, taught, cued)
        if seen.coarse is not None:
            weight = self.recipe.auxiliary_weight
            loss = (loss + weight * self._map_loss(seen.coarse, views, batch, taught)) / (1 + weight)
        if self.hint is not None and taught is not None and seen.spatial is not None:
            wanted = nn.functional.adaptive_avg_pool2d(taught[1].spatial, seen.spatial.shape[-2:]).float()  # type: ignore[arg-type]
            loss = loss + self.recipe.feature_weight * (self.hint(seen.spatial) - wanted).square().mean() / wanted.var()
        return loss

    def clip_loss(self, batch: Batch) -> Tensor:
        """Eq. 9."""
        views, taught = self._views(batch, recurrent=True)
        with torch.no_grad():
            seen = self._see(self.network, self.preprocessing, views, batch.aspect)
        log_maps = self.network.recur(seen, views.context, None)[0]
        sim_weight = self.recipe.cue_sim_weight if self.network.config.cue else 0.0
        return self._map_loss(log_maps, views, batch, taught, sim_weight=sim_weight)

    @torch.no_grad()
    def _views(self, batch: Batch, recurrent: bool) -> tuple[Views, tuple[Tensor, OMCNNOutput] | None]:
        """The views, and what the teacher makes of them."""
        teacher = None if batch.is_validation else self.teacher
        size = _view_size(*(teacher or (self.network, self.preprocessing)), batch.aspect)
        with torch.autocast(batch.draw.aspects.device.type, enabled=False):
            if self.recipe.augment and not batch.is_validation:
                wild_count = round(len(batch.draw.aspects) * self.recipe.wild_share) if teacher else 0
                views = augmented_views(batch.draw, size, wild_count)
            else:
                views = plain_views(batch.draw, size)
        if teacher is None:
            return views, None
        seen = self._see(*teacher, views, batch.aspect)
        if recurrent:
            return views, (teacher.network.recur(seen, views.context, None)[0], seen)
        return views, (teacher.network.om_cnn.to_log_map(seen.fine_values), seen)

    @staticmethod
    def _see(network: DeepVS, preprocessing: Preprocessing, views: Views, aspect: float) -> OMCNNOutput:
        frames = resize_clips(views.frames, _view_size(network, preprocessing, aspect))
        ticks = views.context.shape[1]
        current, past = (
            part.flatten(0, 1).contiguous(memory_format=torch.channels_last)
            for part in (frames[:, -ticks:], frames[:, :ticks])
        )
        return network.om_cnn(current, past, views.context.flatten(0, 1))

    def _map_loss(
        self,
        log_maps: Tensor,
        views: Views,
        batch: Batch,
        taught: tuple[Tensor, OMCNNOutput] | None,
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
            total = total + (teacher_weights * losses(log_maps, taught[0].exp())).sum()
            weights = weights + teacher_weights
        return total / weights.sum().clamp(min=1e-3)


def deepvs_stages(
    network: DeepVS, preset: Preset, corpus: Corpus, validation: Corpus | None, teacher: Teacher | None = None
) -> list[runner.Stage]:
    """Both stages, or only the first if the second has no layers to train, or no video to train them on."""
    objective = Objective(network, preset, corpus, teacher)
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
        if objective.teacher:
            objective.teacher.network.eval().to(device)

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


def _view_size(network: DeepVS, preprocessing: Preprocessing, aspect: float) -> tuple[int, int]:
    """(height, width). Only YOLO's dense layers tie a network to one shape while it trains."""
    width, height = replace(preprocessing, keep_aspect=network.config.backbone != "yolo").input_size(aspect, 1)
    return height, width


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
