"""The correlation layer, which compares the two views' features at a range of offsets."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional


@dataclass(frozen=True)
class Window:
    """The offsets searched, in feature cells: from -reach to +reach on each axis, `step` apart."""

    reach_x: int
    reach_y: int = 0
    step: int = 1

    @property
    def columns(self) -> range:
        return range(-self.reach_x, self.reach_x + 1, self.step)

    @property
    def rows(self) -> range:
        return range(-self.reach_y, self.reach_y + 1, self.step)

    def __len__(self) -> int:
        return len(self.rows) * len(self.columns)


class Correlation(nn.Module):
    """The channel mean of left(x, y) × right(x + dx, y + dy), as in FlowNetC. Beyond its edges, `right` is zero.

    Takes two [B, C, h, w] and gives [B, offsets, h, w / stride_x], with dx varying fastest. With `stride_x`, only
    every such column of the left view is matched.
    """

    def __init__(self, window: Window, stride_x: int = 1) -> None:
        super().__init__()
        self.window = window
        self.stride_x = stride_x

    def forward(self, left: Tensor, right: Tensor) -> Tensor:
        window, (batch, channels, height, _) = self.window, left.shape
        left = left[..., :: self.stride_x].permute(0, 2, 3, 1) / channels
        right = functional.pad(right, (window.reach_x, window.reach_x, window.reach_y, window.reach_y)).transpose(1, 2)
        width, padded_width = left.shape[2], right.shape[3]
        bands = []
        for top in range(0, 2 * window.reach_y + 1, window.step):
            # One matrix product of whole rows is several times faster than a product for each offset. Reading its
            # result in longer lines moves each cell's band of offsets to the start of its line.
            products = (left @ right[:, top : top + height]).flatten(2)
            lines = functional.pad(products, (0, width * self.stride_x))
            lines = lines.view(batch, height, width, padded_width + self.stride_x)
            bands.append(lines[..., : 2 * window.reach_x + 1 : window.step])
        return torch.cat(bands, dim=3).permute(0, 3, 1, 2)
