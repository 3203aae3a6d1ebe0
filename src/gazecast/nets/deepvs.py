"""DeepVS (Jiang, Xu, Liu, Qiao and Wang, ECCV 2018): the OM-CNN followed by the SS-ConvLSTM.

Frames are RGB in -1..1, features lie on a grid of stride 16, and maps are log densities of stride 4.
A context is (batch, 2): 1 for a still picture or else 0, and the seconds since the shot began.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from gazecast.nets.config import DeepVSConfig
from gazecast.nets.convlstm import Dropout, SSConvLSTM
from gazecast.nets.cue import STATE_CHANNELS as CUE_STATE_CHANNELS
from gazecast.nets.cue import MotionCue
from gazecast.nets.flow import Motion, measure_motion
from gazecast.nets.layers import (
    SETTLING_TIMES_S,
    MapDecoder,
    conv_block,
    log_min_max_map,
    log_softmax_map,
    min_max,
    resize,
    settling,
    squared_offsets,
    xavier_initialise,
)
from gazecast.nets.objectness import TimmObjectness, YoloObjectness

GRID_STRIDE = 16
MAP_STRIDE = 4
CONTEXT_CHANNELS = 16
DIFFERENCE_GAIN = 4.0


class MotionSubnet(nn.Module):
    """A FlowNetS-style encoder of two frames, whose first layers are multiplied by the cross-net mask."""

    def __init__(self, config: DeepVSConfig) -> None:
        super().__init__()
        self.config = config
        inputs = (6, *config.motion_channels[:-1])
        shapes = zip(inputs, config.motion_channels, config.motion_kernels, config.motion_strides, strict=True)
        self.layers = nn.ModuleList(conv_block(*shape, batch_norm=config.refined) for shape in shapes)
        self.tap_channels = tuple(config.motion_channels[index] for index in config.motion_taps)

    def forward(self, frames: Tensor, past_frames: Tensor, mask: Tensor | None) -> list[Tensor]:
        second = DIFFERENCE_GAIN * (frames - past_frames) if self.config.refined else past_frames
        features, taps = torch.cat([frames, second], 1), []
        for index, layer in enumerate(self.layers):
            features = layer(features)
            if mask is not None and index < self.config.masked_layers:
                features = features * resize(mask, features.shape[-2:]).to(features.dtype)
            if index in self.config.motion_taps:
                taps.append(features)
        return taps


def cross_net_mask(coarse_log_map: Tensor, gamma: float) -> Tensor:
    """Eq. 4: the coarse map S_c, scaled to γ..1."""
    return min_max(coarse_log_map.exp()) * (1 - gamma) + gamma


class HierarchicalFeatureNormalisation(nn.Module):
    """Brings taps of different sizes to one grid and joins them."""

    def __init__(
        self, taps: Sequence[int], channels: Sequence[int], strides: Sequence[int], kernel: int, batch_norm: bool
    ) -> None:
        super().__init__()
        self.projections = nn.ModuleList(
            conv_block(tap, out, kernel if stride == 1 else 3, stride, batch_norm=batch_norm) if out else nn.Identity()
            for tap, out, stride in zip(taps, channels, strides, strict=True)
        )
        self.out_channels = sum(out or tap for tap, out in zip(taps, channels, strict=True))

    def forward(self, taps: Sequence[Tensor], grid: Sequence[int]) -> Tensor:
        return torch.cat([resize(project(tap), grid) for project, tap in zip(self.projections, taps, strict=True)], 1)


class InferenceModule(nn.Module):
    """Four convolutions that give features, and two deconvolutions that give a map."""

    def __init__(self, in_channels: int, channels: Sequence[int], refined: bool) -> None:
        super().__init__()
        shapes = zip((in_channels, *channels[:-1]), channels, (3, 1, 3, 1), strict=True)
        self.layers = nn.ModuleList(conv_block(*shape, batch_norm=refined) for shape in shapes)
        # What stands out depends on what else is in the picture, and a small network sees too little of it.
        self.whole_picture = nn.Conv2d(2 * channels[0], channels[0], 1) if refined else None
        self.decoder = MapDecoder(channels[-1], smooth=refined)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        for index, layer in enumerate(self.layers):
            features = layer(features)
            if index == 0 and self.whole_picture is not None:
                pooled = [features.mean((2, 3), keepdim=True), features.amax((2, 3), keepdim=True) / 4]
                features = features + self.whole_picture(torch.cat(pooled, 1))
        return features, self.decoder(features)


class ViewingContext(nn.Module):
    """Planes for distance from the centre, and for how lately the shot began: viewers start at the centre."""

    def __init__(self) -> None:
        super().__init__()
        self.mix = nn.Conv2d(3 * (2 + len(SETTLING_TIMES_S)), CONTEXT_CHANNELS, 1)

    def forward(self, context: Tensor, like: Tensor) -> Tensor:
        is_still, offsets = context[:, :1], squared_offsets(like)
        planes = torch.cat([4 * offsets, torch.ones_like(offsets[:, :1])], 1)
        factors = [torch.ones_like(is_still), is_still, *settling(context)]
        return self.mix(torch.cat([planes * factor[:, :, None, None] for factor in factors], 1))


class OMCNNOutput(NamedTuple):
    spatial: Tensor | None  # FS
    features: Tensor  # FO
    coarse: Tensor | None  # S_c, as a log density
    fine_values: Tensor  # S_f, before it is normalised
    motion: Callable[[], Motion] | None  # measures it, if the motion cue is run


class OMCNN(nn.Module):
    """The object-to-motion network: a map for one frame, from that frame and an earlier one."""

    def __init__(self, config: DeepVSConfig, size: tuple[int, int], pretrained: bool) -> None:
        super().__init__()
        self.config = config
        self.to_log_map = log_softmax_map if config.refined else log_min_max_map
        self.context = ViewingContext() if config.refined and config.fine_channels else None
        channels = CONTEXT_CHANNELS if self.context else 0
        if config.subnets != "motion":
            self.objectness = (
                YoloObjectness()
                if config.backbone == "yolo"
                else TimmObjectness(config.backbone, size, pretrained=pretrained)
            )
            self.spatial_fn = HierarchicalFeatureNormalisation(
                self.objectness.tap_channels, config.spatial_channels, config.spatial_strides, 1, config.refined
            )
            self.coarse_inference = InferenceModule(
                self.spatial_fn.out_channels, config.coarse_channels, config.refined
            )
            channels += self.spatial_fn.out_channels
        if config.subnets != "objectness":
            self.motion = MotionSubnet(config)
            taps = self.motion.tap_channels
            self.temporal_fn = HierarchicalFeatureNormalisation(
                taps, [config.temporal_channels] * len(taps), [1] * len(taps), 3, config.refined
            )
            channels += self.temporal_fn.out_channels
        if config.fine_channels:
            self.fine_inference = InferenceModule(channels, config.fine_channels, config.refined)
        for name, child in self.named_children():
            if name != "objectness":
                xavier_initialise(child)

    def forward(self, frames: Tensor, past_frames: Tensor, context: Tensor) -> OMCNNOutput:
        grid = [side // GRID_STRIDE for side in frames.shape[-2:]]
        spatial = coarse = None
        parts = []
        if self.config.subnets != "motion":
            spatial = self.spatial_fn(self.objectness(frames), grid)
            features, fine_values = self.coarse_inference(spatial)
            coarse = self.to_log_map(fine_values) if self.config.fine_channels else None
            parts.append(spatial)
        if self.config.subnets != "objectness":
            mask = cross_net_mask(coarse, self.config.gamma) if coarse is not None and self.config.gamma < 1 else None
            parts.append(self.temporal_fn(self.motion(frames, past_frames, mask), grid))
        if self.context is not None:
            parts.append(self.context(context, parts[0]))
        if self.config.fine_channels:
            features, fine_values = self.fine_inference(torch.cat(parts, 1))
        if self.config.refined:
            prior = self.config.centre_prior * squared_offsets(fine_values).sum(1, keepdim=True)
            is_video = 1 - context[:, :1, None, None]
            fine_values = fine_values + is_video * ((self.config.sharpness - 1) * fine_values - prior)
        motion = partial(measure_motion, frames, past_frames) if self.config.cue else None
        return OMCNNOutput(spatial, features, coarse, fine_values, motion)


class DeepVS(nn.Module):
    """`size` is the usual (height, width) of a frame. `pretrained` downloads a timm backbone's weights."""

    def __init__(self, config: DeepVSConfig, size: tuple[int, int], *, pretrained: bool = False) -> None:
        super().__init__()
        self.config = config
        self.om_cnn = OMCNN(config, size, pretrained)
        self.state_channels = 1
        if config.cue:
            self.cue, self.state_channels = MotionCue(), CUE_STATE_CHANNELS
        if config.lstm:
            dropout = Dropout(config.dropout, config.keep)
            self.lstm = SSConvLSTM(config.fine_channels[-1], config.lstm_channels, dropout, config.forget_limit)
            self.decoder = MapDecoder(config.lstm_channels, smooth=config.refined)
            self.state_channels = self.lstm.state_channels
            xavier_initialise(self.lstm)
            xavier_initialise(self.decoder)
            if config.refined:
                nn.init.zeros_(self.decoder.last.weight)

    def calibrate(self, sharpness: float, centre_prior: float) -> None:
        self.config = self.om_cnn.config = replace(self.config, sharpness=sharpness, centre_prior=centre_prior)

    def recur(self, seen: OMCNNOutput, context: Tensor, state: Tensor | None) -> tuple[Tensor, Tensor | None]:
        """Log maps (batch × time, 1, h, w) and the next state, from the OM-CNN's output on batch × time frames."""
        values, is_video = seen.fine_values, 1 - context[..., 0].reshape(-1, 1, 1, 1)
        if seen.motion is not None:
            cued, state = self.cue(self.om_cnn.to_log_map(values), seen.motion(), context, state)
            values = values + is_video * (cued - values)
        if self.config.lstm:
            hidden, state = self.lstm(seen.features.reshape(*context.shape[:2], *seen.features.shape[1:]), state)
            recurrent = self.decoder(hidden.flatten(0, 1))
            values = values + is_video * (recurrent if self.config.refined else recurrent - values)
        return self.om_cnn.to_log_map(values), state

    def forward(
        self, frames: Tensor, past_frames: Tensor, context: Tensor, state: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """Clips (batch, time, 3, h, w) with contexts (batch, time, 2) to log maps (batch, time, h/4, w/4)."""
        seen = self.om_cnn(frames.flatten(0, 1), past_frames.flatten(0, 1), context.flatten(0, 1))
        log_maps, state = self.recur(seen, context, state)
        return log_maps.reshape(*frames.shape[:2], *log_maps.shape[-2:]), state
