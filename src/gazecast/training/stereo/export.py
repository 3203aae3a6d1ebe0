"""Between the stereo networks in PyTorch and their model folders."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import torch
from torch import Tensor, nn

from gazecast.nets.layers import log_softmax_map
from gazecast.nets.stereo.fusion import STATE_STRIDE, Fusion
from gazecast.nets.stereo.idse import FastIDSENet, PaperIDSENet
from gazecast.nets.stereo.pystsp import PySTSPNet
from gazecast.predict.record import GRAPH_FILE, WEIGHTS_FILE, ModelRecord, Preprocessing
from gazecast.training.augment import normalised
from gazecast.training.export import export_graph, save_weights, scaled

IDSENet = FastIDSENet | PaperIDSENet

_HELD_OFFSET = 2.0  # keeps a held frame's values from 0, which marks an empty place in the state


def density(network: PySTSPNet | IDSENet, scores: Tensor) -> Tensor:
    """A branch's output as maps that sum to 1."""
    return log_softmax_map(scores).exp() if network.scores_are_logs else normalised(scores.float().relu())


class _PySTSPStep(nn.Module):
    """PySTSP-Net as a stream: the state holds the last frames, and the map is that of the clip's newest one."""

    def __init__(self, network: PySTSPNet) -> None:
        super().__init__()
        self.network = network

    def forward(self, frame: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        newest = scaled(frame)
        held = torch.where(state == 0, newest.repeat(1, self.network.frames - 1, 1, 1), state - _HELD_OFFSET)
        clip = torch.cat([held, newest], dim=1)
        scores = self.network(clip.reshape(1, self.network.frames, 3, *clip.shape[2:]))
        return density(self.network, scores[:, -1]), clip[:, 3:] + _HELD_OFFSET


class _IDSEStep(nn.Module):
    def __init__(self, network: IDSENet) -> None:
        super().__init__()
        self.network = network

    def forward(self, left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
        estimate = self.network(scaled(left), scaled(right))
        return density(self.network, estimate.scores), estimate.disparity


class _FusionStep(nn.Module):
    def __init__(self, network: Fusion) -> None:
        super().__init__()
        self.network = network

    def forward(self, spatiotemporal_map: Tensor, depth_map: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        log_maps, state = self.network(spatiotemporal_map[:, None], depth_map[:, None], state)
        return log_maps[:, 0].exp(), state


def export_pystsp(network: PySTSPNet, preset: str, preprocessing: Preprocessing, folder: Path) -> ModelRecord:
    channels = 3 * (network.frames - 1)
    inputs = {"frame": _picture(preprocessing), "state": torch.zeros(1, channels, *_picture(preprocessing).shape[1:3])}
    _export(_PySTSPStep(copy.deepcopy(network)), folder, inputs, ["map", "next_state"])
    return ModelRecord("pystsp", preset, preprocessing, channels, 1)


def export_idse(network: IDSENet, preset: str, preprocessing: Preprocessing, folder: Path) -> ModelRecord:
    inputs = {"left": _picture(preprocessing), "right": _picture(preprocessing)}
    _export(_IDSEStep(copy.deepcopy(network)), folder, inputs, ["map", "disparity"])
    return ModelRecord("idse", preset, preprocessing, 0, 1, asdict(network.correlation.window))


def export_fusion(network: Fusion, preset: str, preprocessing: Preprocessing, folder: Path) -> ModelRecord:
    """`preprocessing` is the spatio-temporal branch's."""
    channels = network.lstm.state_channels
    inputs = {
        "spatiotemporal_map": torch.ones(1, 2 * STATE_STRIDE, 3 * STATE_STRIDE),
        "depth_map": torch.ones(1, 5, 7),
        "state": torch.zeros(1, channels, 2, 3),
    }
    _export(_FusionStep(copy.deepcopy(network)), folder, inputs, ["map", "next_state"])
    return ModelRecord("stereo", preset, preprocessing, channels, STATE_STRIDE)


def _picture(preprocessing: Preprocessing) -> Tensor:
    return torch.zeros(1, preprocessing.height, preprocessing.width, 3, dtype=torch.uint8)


def _export(
    step: _PySTSPStep | _IDSEStep | _FusionStep, folder: Path, inputs: Mapping[str, Tensor], outputs: Sequence[str]
) -> None:
    folder.mkdir(exist_ok=True)
    save_weights(step.network.cpu(), folder / WEIGHTS_FILE)
    first_axes = {name: 2 if name.endswith("state") else 1 for name in (*inputs, *outputs)}
    axes = {name: {axis: f"{name}_height", axis + 1: f"{name}_width"} for name, axis in first_axes.items()}
    export_graph(step, folder / GRAPH_FILE, inputs, outputs, axes)
