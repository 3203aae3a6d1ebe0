"""The sizes and switches of DeepVS. Each preset is one value of `DeepVSConfig`."""

from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True)
class DeepVSConfig:
    """The defaults are the published network."""

    backbone: str = "yolo"  # or the name of a timm model
    spatial_channels: tuple[int, ...] = (0, 128, 128, 128, 0)  # for each tap; 0 passes it as it is
    spatial_strides: tuple[int, ...] = (1, 1, 1, 1, 1)  # 2 brings a finer tap to the grid without losing positions
    motion_kernels: tuple[int, ...] = (7, 5, 5, 3, 3, 3, 3, 3, 3, 3)
    motion_strides: tuple[int, ...] = (2, 2, 2, 1, 2, 1, 2, 1, 2, 1)
    motion_channels: tuple[int, ...] = (64, 128, 256, 256, 512, 512, 512, 512, 1024, 1024)
    motion_taps: tuple[int, ...] = (3, 5, 7, 9)
    masked_layers: int = 6
    temporal_channels: int = 128
    coarse_channels: tuple[int, ...] = (512, 256, 128, 128)
    fine_channels: tuple[int, ...] = (512, 512, 256, 128)  # with none, the coarse map is the OM-CNN's last
    lstm_channels: int = 128
    forget_limit: float = 1.0
    # What a small network needs to learn from little data: batch normalisation, the difference of the two frames,
    # viewing context, smoothed softmax maps, and an LSTM that corrects the OM-CNN's map instead of replacing it.
    refined: bool = False
    # A map of video is raised to the power `sharpness` and weighted by exp(-centre_prior (x² + y²)), x and y in -1..1.
    sharpness: float = 1.0
    centre_prior: float = 0.0
    cue: bool = False  # reweight a map of video by measured motion

    # The paper's ablations.
    subnets: Literal["both", "objectness", "motion"] = "both"
    gamma: float = 0.5  # 1 switches the cross-net mask off
    lstm: bool = True
    dropout: Literal["centre", "plain", "none"] = "centre"
    keep: float = 0.75


PAPER = DeepVSConfig()

FAST = DeepVSConfig(
    backbone="mobilenetv4_conv_small.e2400_r224_in1k",
    spatial_channels=(48, 64, 64),
    spatial_strides=(2, 1, 1),
    motion_kernels=(3, 3, 3, 3, 3),
    motion_strides=(2, 2, 2, 2, 2),
    motion_channels=(16, 16, 32, 48, 48),
    motion_taps=(3, 4),
    masked_layers=3,
    temporal_channels=32,
    coarse_channels=(48, 48, 32, 32),
    fine_channels=(96, 96, 64, 48),
    lstm_channels=32,
    forget_limit=0.9,
    refined=True,
)

LEAN = replace(FAST, subnets="objectness", fine_channels=(), lstm=False, cue=True)

TEACHER = replace(
    FAST,
    backbone="vit_base_patch14_dinov2.lvd142m",
    spatial_channels=(64, 64, 64, 64),
    spatial_strides=(1, 1, 1, 1),
    motion_channels=(16, 32, 48, 64, 64),
    fine_channels=(128, 128, 96, 64),
)
