"""Stereo pairs with known disparity, made from ordinary pictures, a batch at a time on the batch's device.

A scene is a few flat, slanted cut-outs in front of a background. The left view is given, and the right view is what
the other eye would see of it.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

_LAYERS = 6


class Pair(NamedTuple):
    left: Tensor  # [B, 3, H, W], from 0 to 1
    right: Tensor
    disparity_px: Tensor  # [B, H, W]: left (x, y) is right (x - disparity, y)


def synthesise_pairs(pictures: Tensor, reach_px: float, *, collage: bool) -> Pair:
    """Give each of `pictures` ([B, 3, H, W], from 0 to 1) a random depth, within `reach_px` either side of the screen.

    With `collage`, most cut-outs get a texture of their own, which teaches matching best. Without it the left view
    stays the picture, so that gaze recorded on it still applies.
    """
    scene = _Scene(pictures, reach_px)
    left_layer, disparity_px = scene.seen(scene.x)
    left = _collage(pictures, left_layer) if collage else pictures

    right_layer, right_disparity_px = scene.seen(scene.left_x_of_right_pixels())
    source_x = scene.x[:, 0] + right_disparity_px
    was_visible = left_layer.gather(2, (source_x + scene.width / 2).long().clamp(0, scene.width - 1)) == right_layer
    was_visible &= source_x.abs() < scene.width / 2
    # One rig in three is perfect, as rendered films are. The rest are off in height and roll, a few badly.
    flawed = scene.chance(2 / 3)[:, 0]
    roll = 2 * scene.uniform(-1, 1)[:, 0] * source_x / scene.width
    misalignment_px = (scene.uniform(-1, 1)[:, 0] + roll) * (0.7 + 4 * scene.uniform(0, 1)[:, 0] ** 4)
    source_y = scene.y[:, 0] + flawed * misalignment_px
    grid = torch.stack([2 * source_x / scene.width, 2 * source_y / scene.height], dim=-1)
    right = functional.grid_sample(left, grid, "bicubic", "border", align_corners=False).clamp(0, 1)
    right = torch.where(was_visible[:, None], right, left.flip(2, 3))  # the left eye never saw it: anything will do

    right = torch.where(flawed[:, None], _recolour(right), right)
    grain = flawed[:, None] * scene.uniform(0, 0.17) ** 2
    left, right = (
        (255 * (view + grain * torch.randn_like(view))).round().clamp(0, 255) / 255 for view in (left, right)
    )
    return Pair(left, right, disparity_px)


class _Scene:
    """Random layers for a batch. Parameters are [B, layers, 1, 1], and positions are pixels from the centre."""

    def __init__(self, pictures: Tensor, reach_px: float) -> None:
        self.batch, _, self.height, self.width = pictures.shape
        self.device = pictures.device
        self.x = (torch.arange(self.width, device=self.device) + 0.5 - self.width / 2).view(1, 1, 1, -1)
        self.y = (torch.arange(self.height, device=self.device) + 0.5 - self.height / 2).view(1, 1, -1, 1)
        is_background = (torch.arange(_LAYERS, device=self.device) == 0).view(1, -1, 1, 1)

        # Depth ranges run from a phone's sliver to the whole reach, and one scene in eight is flat.
        span = 1.3 * reach_px * 0.04 ** self.uniform(0, 1).square() * self.chance(7 / 8)
        screen = (reach_px - 0.75 * span) * self.uniform(-1, 1) * self.uniform(0, 1) * self.chance(0.8)
        self.level = screen + span * torch.where(is_background, -0.4, self.uniform(-0.4, 0.5, _LAYERS))
        slant = span * self.chance(0.6, _LAYERS)
        self.slope_x = slant * self.uniform(-0.2, 0.2, _LAYERS) / self.width
        self.slope_y = slant * self.uniform(-0.3, 0.5, _LAYERS) / self.height

        self.centre_x = self.width * self.uniform(-0.5, 0.5, _LAYERS)
        self.centre_y = self.height * self.uniform(-0.5, 0.5, _LAYERS)
        side = math.sqrt(self.width * self.height)
        self.radii = [side * self.uniform(math.log(0.04), math.log(0.4), _LAYERS).exp() for _ in range(2)]
        self.angle = self.uniform(0, math.pi, _LAYERS) * self.chance(0.7, _LAYERS)
        self.is_box = self.chance(0.4, _LAYERS)
        self.is_hole = self.chance(0.04, _LAYERS)
        self.is_present = self.uniform(0, 1, _LAYERS) < self.uniform(0.2, 1.2)
        self.is_background = is_background

    def uniform(self, low: float, high: float, layers: int = 1) -> Tensor:
        return torch.empty(self.batch, layers, 1, 1, device=self.device).uniform_(low, high)

    def chance(self, probability: float, layers: int = 1) -> Tensor:
        return self.uniform(0, 1, layers) < probability

    def left_x_of_right_pixels(self) -> Tensor:
        """Where each layer's point at each pixel of the right view lies in the left view."""
        return (self.x + self.level + self.slope_y * self.y) / (1 - self.slope_x)

    def seen(self, left_x: Tensor) -> tuple[Tensor, Tensor]:
        """The nearest layer and its disparity at each pixel, given where each layer's point lies in the left view."""
        across, down = left_x - self.centre_x, self.y - self.centre_y
        cos, sin = self.angle.cos(), self.angle.sin()
        u = ((across * cos + down * sin) / self.radii[0]).square()
        v = ((down * cos - across * sin) / self.radii[1]).square()
        inside = torch.where(self.is_box, torch.maximum(u, v), u + v) < 1
        covers = ((inside ^ self.is_hole) & self.is_present) | self.is_background
        disparity = self.level + self.slope_x * left_x + self.slope_y * self.y
        nearest = disparity.masked_fill(~covers, -math.inf).max(dim=1)
        return nearest.indices, nearest.values


def _collage(pictures: Tensor, layer: Tensor) -> Tensor:
    """Fill each layer with another picture or with noise, at any contrast. A quarter of scenes keep one texture."""
    batch, _, height, width = pictures.shape
    grain_px = 1 + 3 * torch.rand(()).item() ** 2
    noise = torch.rand(batch, 3, math.ceil(height / grain_px), math.ceil(width / grain_px), device=pictures.device)
    noise = functional.interpolate(noise, size=(height, width), mode="bilinear")
    noise = noise.lerp(noise[:, :1], _per_picture(pictures, 0, 2).clamp(max=1))
    textures = torch.where(_per_picture(pictures, 0, 1) < 0.15, noise, pictures)
    contrast = _per_picture(pictures, 0.05, 2.5).clamp(max=1).square()
    textures = textures.mean((2, 3), keepdim=True).lerp(textures, contrast)

    layer = layer[:, None] * (_per_picture(pictures, 0, 1) < 0.75)
    source = (torch.arange(batch, device=pictures.device).view(-1, 1, 1, 1) + layer) % batch
    return textures.gather(0, source.expand_as(textures))


def _recolour(view: Tensor) -> Tensor:
    """Another camera's gamma, exposure and white balance."""
    balance = torch.empty(*view.shape[:2], 1, 1, device=view.device).uniform_(0.93, 1.07)
    exposed = view ** _per_picture(view, 0.85, 1.18) * _per_picture(view, 0.85, 1.15)
    return exposed * balance + _per_picture(view, -0.03, 0.03)


def _per_picture(pictures: Tensor, low: float, high: float) -> Tensor:
    return torch.empty(len(pictures), 1, 1, 1, device=pictures.device).uniform_(low, high)
