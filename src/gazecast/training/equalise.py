"""Rescaling a graph's channels to like ranges, without changing what it computes.

All channels of a tensor share one 8-bit scale, so a single loud one leaves the rest a few levels. A positive factor
passes through ReLU and sums, so it can go into the convolutions before a tensor and come out of those after it.
"""

from collections.abc import Sequence

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

from gazecast.predict.network import runtime

_PASS_ON = ("Relu", "Add")


def equalise(model: onnx.ModelProto, examples: Sequence[dict[str, NDArray]]) -> None:
    """Change the weights of `model`, by the ranges that its channels take on `examples`."""
    nodes, stored = model.graph.node, {tensor.name: tensor for tensor in model.graph.initializer}

    def scale(name: str, factors: NDArray, axis: int) -> None:
        values = np.moveaxis(np.moveaxis(numpy_helper.to_array(stored[name]), axis, -1) * factors, -1, axis)
        stored[name].CopyFrom(numpy_helper.from_array(values.astype(np.float32), name))

    def can_rescale(node: onnx.NodeProto) -> bool:
        """The exporter shares weights that happen to be equal, and groups of several channels aren't provided for."""
        is_own = all(name in stored and sum(name in other.input for other in nodes) == 1 for name in node.input[1:])
        return node.op_type == "Conv" and is_own and _groups(node) in (1, stored[node.input[1]].dims[0])

    computed, ends = {name for node in nodes for name in node.output}, {}
    for group in _linked_tensors(nodes):
        before = [node for node in nodes if node.op_type not in _PASS_ON and group & {*node.output}]
        after = [node for node in nodes if node.op_type not in _PASS_ON and group & {*node.input}]
        if after and group <= computed and all(map(can_rescale, before + after)):
            ends[tuple(sorted({node.input[0] for node in after}))] = before, after
    ranges = _channel_ranges(model, [name for names in ends for name in names], examples)
    for names, (before, after) in ends.items():
        extent = np.max([ranges[name] for name in names], axis=0) + 1e-6
        # A channel that is all but dead here may wake on other footage.
        factors = extent.max() / np.maximum(extent, np.median(extent) / 2)
        if any(_groups(node) == 1 for node in after):  # whose 8-bit weights take on the disparity, so it is shared
            factors = np.sqrt(factors)
        for name in (name for node in before for name in node.input[1:]):
            scale(name, factors, 0)
        for node in after:
            scale(node.input[1], 1 / factors, int(_groups(node) == 1))


def _groups(convolution: onnx.NodeProto) -> int:
    return next((attribute.i for attribute in convolution.attribute if attribute.name == "group"), 1)


def _linked_tensors(nodes: Sequence[onnx.NodeProto]) -> list[set[str]]:
    """Each convolution's output, with all that a ReLU or a sum ties to it."""
    groups = [{node.output[0]} for node in nodes if node.op_type == "Conv"]
    for node in nodes:
        tensors = {*node.input, *node.output}
        if node.op_type in _PASS_ON and (touched := [group for group in groups if group & tensors]):
            groups = [*(group for group in groups if group not in touched), tensors.union(*touched)]
    return groups


def _channel_ranges(
    model: onnx.ModelProto, names: list[str], examples: Sequence[dict[str, NDArray]]
) -> dict[str, NDArray]:
    """For each tensor, the size that each channel reaches on nine examples in ten."""
    probed = onnx.ModelProto()
    probed.CopyFrom(model)
    probed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = runtime().InferenceSession(probed.SerializeToString(), providers=["CPUExecutionProvider"])
    peaks = [[np.abs(tensor).max((0, 2, 3)) for tensor in session.run(names, example)] for example in examples]
    return {name: np.quantile(each, 0.9, axis=0) for name, each in zip(names, zip(*peaks, strict=True), strict=True)}
