"""The stereo model on a tick: its two branches, each a model folder of its own, and their fusion."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gazecast.errors import GazecastError
from gazecast.predict.maps import Map, normalise
from gazecast.predict.network import Graph, Images, MonoNetwork, Network, Output, Read
from gazecast.predict.record import ModelRecord

SPATIOTEMPORAL_FOLDER = "spatiotemporal"
DEPTH_FOLDER = "depth"
BRANCH_ARCHITECTURES = {SPATIOTEMPORAL_FOLDER: ("deepvs", "pystsp"), DEPTH_FOLDER: ("idse",)}


class DepthNetwork:
    """IDSE-Net alone. It has no memory: each pair gives its own map and disparity."""

    def __init__(self, folder: Path, record: ModelRecord, device: str, threads: int | None) -> None:
        self.record = record
        self._graph = Graph(folder, device, threads)

    def read(self, read: Read, width: int, height: int) -> Images:
        return {view: read(width, height, view) for view in ("left", "right")}

    def tick(self, images: Images, past: Images, context: NDArray[np.float32], memory: Any) -> Output:
        map, disparity = self._graph.run(["map", "disparity"], {view: images[view][None] for view in ("left", "right")})
        return Output(map[0], None, disparity[0])


class StereoNetwork:
    """The spatio-temporal branch on the left view, IDSE-Net on both, and the fusion on their maps."""

    def __init__(self, folder: Path, record: ModelRecord, device: str, threads: int | None) -> None:
        self.record = record
        spatiotemporal, depth = folder / SPATIOTEMPORAL_FOLDER, folder / DEPTH_FOLDER
        self._spatiotemporal = MonoNetwork(
            spatiotemporal, read_branch(spatiotemporal, SPATIOTEMPORAL_FOLDER), device, threads
        )
        if self._spatiotemporal.record.preprocessing != record.preprocessing:
            raise GazecastError(f"{spatiotemporal}: its preprocessing is not the one that the fusion was trained with")
        self._depth = DepthNetwork(depth, read_branch(depth, DEPTH_FOLDER), device, threads)
        self._fusion = Graph(folder, device, threads)

    def read(self, read: Read, width: int, height: int) -> Images:
        depth_size = self._depth.record.preprocessing.input_size(width, height)
        return self._spatiotemporal.read(read, width, height) | self._depth.read(read, *depth_size)

    def tick(self, images: Images, past: Images, context: NDArray[np.float32], memory: Any) -> Output:
        branch_memory, state = memory or (None, None)
        flat = self._spatiotemporal.tick(images, past, context, branch_memory)
        depth = self._depth.tick(images, past, context, None)
        if state is None:
            height, width = (side // self.record.state_stride for side in flat.map.shape)
            state = np.zeros((1, self.record.state_channels, height, width), np.float32)
        inputs = {"spatiotemporal_map": flat.map[None], "depth_map": depth.map[None], "state": state}
        map, state = self._fusion.run(["map", "next_state"], inputs)
        return Output(map[0], (flat.memory, state), depth.disparity)


def open_stereo_network(folder: Path, record: ModelRecord, device: str, threads: int | None) -> Network:
    return (DepthNetwork if record.architecture == "idse" else StereoNetwork)(folder, record, device, threads)


def read_branch(folder: Path, branch: str) -> ModelRecord:
    """The record of a model folder that is to serve as the stereo model's `branch`."""
    record = ModelRecord.read(folder)
    if record.architecture not in BRANCH_ARCHITECTURES[branch]:
        wanted = " or ".join(BRANCH_ARCHITECTURES[branch])
        raise GazecastError(f"{folder}: the {branch} branch must be a {wanted} model, not {record.architecture}")
    return record


def shift_to_right(map: Map, disparity: NDArray[np.float32]) -> Map:
    """The right view's map: each place's attention, moved to where the right eye sees that place.

    `disparity` is the left view's, of the map's shape, as a share of the width. What leaves the picture is dropped.
    """
    height, width = map.shape
    # A column either side catches what leaves.
    landing = np.clip(np.arange(width) - disparity * width + 1, 0, width + 1)
    column = np.minimum(landing.astype(np.intp), width)
    onward = landing - column
    cells = (np.arange(height)[:, None] * (width + 2) + column).ravel()
    moved = np.bincount(cells, (map * (1 - onward)).ravel(), height * (width + 2))
    moved += np.bincount(cells + 1, (map * onward).ravel(), height * (width + 2))
    return normalise(moved.reshape(height, width + 2)[:, 1:-1])
