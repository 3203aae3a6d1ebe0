"""The motion cue: a few weights that turn a picture's map into a video's.

Viewers favour what changes more than its rivals do, and the centre, most of all just after a cut. When all that
draws the eye is changing, as in a fast pan, change says less and the centre more. Larger models of this, even one
hidden layer, did worse on scenes that they had not seen.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from gazecast.nets.flow import Motion, follow
from gazecast.nets.layers import box_blur, coordinates, resize, settling

STATE_CHANNELS = 8  # at stride 16: the remembered change and its weight, each at stride 8

_KEPT = 0.72  # of the remembered change from one tick to the next: half a second's memory at 6 Hz
_NOISE = 0.025  # less change than this is grain
_USUAL_CHANGE = 0.25
_LEAST_SHARE = 0.15  # so that a still face keeps some attention beside one that speaks
_LEAST_DENSITY = 0.02  # of the mean: viewers glance anywhere


class MotionCue(nn.Module):
    """Each weight is a sum of two: a constant, and a slope by how much the likely subjects are changing."""

    def __init__(self) -> None:
        super().__init__()
        # For the map itself (less 1), lasting change, change nearby, x², y², and the centre's two settling times.
        usual = torch.tensor([0.0, 0.5, 0.4, -0.5, -1.0, -3.0, -0.5])
        self.weights = nn.Parameter(torch.stack([usual, torch.zeros_like(usual)]))

    def forward(self, log_maps: Tensor, motion: Motion, context: Tensor, state: Tensor | None) -> tuple[Tensor, Tensor]:
        """Logits like `log_maps`, which with `motion` has batch × time frames, and the state after them."""
        with torch.autocast(log_maps.device.type, enabled=False):
            lasting, state = _remembered(motion, context.shape[1], state)
            density = log_maps.exp()
            density = density / density.mean((2, 3), keepdim=True)
            changes = torch.cat([box_blur(lasting, 3), box_blur(motion.change, 7)], 1) + _NOISE
            # As with the paper's cross-net mask, motion is judged where there are objects.
            rivals = (changes * functional.avg_pool2d(density, 2)).mean((2, 3), keepdim=True)
            unrest = (rivals[:, :1] / _USUAL_CHANGE).log()
            weights = self.weights[0, :, None, None] + unrest * self.weights[1, :, None, None] / 4
            gain, of_changes, across, down, soon, late = weights.split([1, 2, 1, 1, 1, 1], 1)

            by_change = (of_changes * (changes / rivals + _LEAST_SHARE).log()).sum(1, keepdim=True)
            x, y = coordinates(by_change)
            first, second = (factor[:, :, None, None] for factor in settling(context.flatten(0, 1)))
            distance = (x * x + y * y).sqrt()
            by_place = across * x * x + down * y * y + distance * (soon * first + late * second * distance)
            floored = (density + _LEAST_DENSITY).log()
            if log_maps.requires_grad:  # Or a place under the floor could never learn that it is looked at.
                floored = floored.detach() + (log_maps - log_maps.detach())
            return (1 + gain) * floored + resize(by_change + by_place, density.shape[-2:]), state


def _remembered(motion: Motion, ticks: int, state: Tensor | None) -> tuple[Tensor, Tensor]:
    """A running mean of the change, carried along with whatever moves. A state of zeros has no weight in it."""
    changes, flows = (part.reshape(-1, ticks, *part.shape[1:]).unbind(1) for part in motion)
    sums = None if state is None else functional.pixel_shuffle(state, 2)
    means = []
    for change, flow in zip(changes, flows, strict=True):
        newest = torch.cat([change, torch.ones_like(change)], 1)
        sums = newest if sums is None else newest + _KEPT * follow(sums, flow)
        means.append(sums[:, :1] / sums[:, 1:])
    assert sums is not None
    return torch.stack(means, 1).flatten(0, 1), functional.pixel_unshuffle(sums, 2)
