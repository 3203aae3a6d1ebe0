"""Showing views to a network, and what one or more teachers make of them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from gazecast.nets.deepvs import DeepVS, OMCNNOutput
from gazecast.nets.layers import log_softmax_map, resize
from gazecast.predict.record import Preprocessing
from gazecast.training.augment import Views, resize_clips


class Viewer(NamedTuple):
    """A network, with the size of the frames that it takes."""

    network: DeepVS
    preprocessing: Preprocessing

    def view_size(self, aspect: float) -> tuple[int, int]:
        """(height, width). Only YOLO's dense layers tie a network to one shape while it trains."""
        preprocessing = replace(self.preprocessing, keep_aspect=self.network.config.backbone != "yolo")
        return preprocessing.input_size(aspect, 1)[::-1]

    def see(self, views: Views, aspect: float, taps: Sequence[Tensor] | None = None) -> OMCNNOutput:
        frames = resize_clips(views.frames, self.view_size(aspect))
        ticks = views.context.shape[1]
        current, past = (
            part.flatten(0, 1).contiguous(memory_format=torch.channels_last)
            for part in (frames[:, -ticks:], frames[:, :ticks])
        )
        return self.network.om_cnn(current, past, views.context.flatten(0, 1), taps)


class Lesson(NamedTuple):
    log_maps: Tensor
    spatial: Tensor | None  # the first teacher's features


class Teachers:
    """The geometric mean of their maps. Those with one and the same backbone run it once, and share one vote."""

    def __init__(self, teachers: Sequence[Viewer]) -> None:
        self.first = teachers[0]
        self._groups: list[list[Viewer]] = []
        for teacher in teachers:
            if group := next((group for group in self._groups if _see_alike(group[0], teacher)), None):
                teacher.network.om_cnn.objectness = group[0].network.om_cnn.objectness
                group.append(teacher)
            else:
                self._groups.append([teacher])

    def move_to(self, device: torch.device) -> None:
        for group in self._groups:
            for teacher in group:
                teacher.network.eval().to(device)

    def view_size(self, aspect: float) -> tuple[int, int]:
        return max(group[0].view_size(aspect) for group in self._groups)

    def teach(self, views: Views, aspect: float, is_recurrent: bool) -> Lesson:
        votes, spatial = [], []
        for group in self._groups:
            maps, taps = [], None
            for teacher in group:
                seen, network = teacher.see(views, aspect, taps), teacher.network
                taps = seen.taps
                spatial.append(seen.spatial)
                if is_recurrent:
                    maps.append(network.recur(seen, views.context, None)[0])
                else:
                    maps.append(network.om_cnn.to_log_map(seen.fine_values))
            votes.append(torch.stack(maps).mean(0))
        mean = torch.stack([resize(vote, votes[0].shape[-2:]) for vote in votes]).mean(0)
        return Lesson(log_softmax_map(mean), spatial[0])


def _see_alike(first: Viewer, second: Viewer) -> bool:
    if first.preprocessing != second.preprocessing or "motion" in (each[0].config.subnets for each in (first, second)):
        return False
    one, other = (each.network.om_cnn.objectness.state_dict() for each in (first, second))
    return one.keys() == other.keys() and all(torch.equal(one[name], other[name]) for name in one)
