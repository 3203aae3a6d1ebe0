"""The correlation layer, which compares the two views' features at a range of offsets."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

_BLOCK = 16  # left cells that are matched in one product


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

    Takes two [B, C, h, w] and gives [B, offsets, h, w], with dx varying fastest. With `stride_x`, `left` and the
    result hold only every such column.
    """

    def __init__(self, window: Window, stride_x: int = 1) -> None:
        super().__init__()
        self.window = window
        self.stride_x = stride_x

    def forward(self, left: Tensor, right: Tensor) -> Tensor:
        window, (batch, channels, height, width) = self.window, left.shape
        # One matrix product of a block of cells with all that they reach is several times faster than a product for
        # each offset. Short blocks waste less of it, but their reaches overlap, and each row of offsets copies them.
        block = width if window.reach_y else _BLOCK
        blocks, pitch = (width + block - 1) // block, block * self.stride_x
        span = pitch + 2 * window.reach_x
        left = functional.pad(left / channels, (0, blocks * block - width)).permute(0, 2, 3, 1)
        left = left.reshape(batch, height, blocks, block, channels)
        beyond = blocks * pitch + window.reach_x - right.shape[3]
        right = functional.pad(right, (window.reach_x, beyond, window.reach_y, window.reach_y)).permute(0, 2, 3, 1)
        columns = pitch * torch.arange(blocks, device=left.device)[:, None] + torch.arange(span, device=left.device)
        right = right.index_select(2, columns.flatten()).view(batch, -1, blocks, span, channels).transpose(3, 4)
        bands = []
        for top in range(0, 2 * window.reach_y + 1, window.step):
            products = left @ (right[:, top : top + height] if window.reach_y else right)
            # Reading the products in longer lines moves each cell's band of offsets to the start of its line.
            lines = functional.pad(products.flatten(3), (0, pitch)).view(batch, height, -1, span + self.stride_x)
            bands.append(lines[..., : 2 * window.reach_x + 1 : window.step])
        return torch.cat(bands, dim=3)[:, :, :width].permute(0, 3, 1, 2)
