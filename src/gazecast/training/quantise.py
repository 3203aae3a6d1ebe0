"""Turning the heavy convolutions of an exported graph into 8-bit ones, which more than halves their time.

The graph gets the QuantizeLinear and DequantizeLinear nodes that ONNX Runtime's `quantize_static` would give it. That
takes many times as long: it runs the examples again, searches the graph for each tensor, and loops over channels.
"""

from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from gazecast.training.augment import augmented_views
from gazecast.training.corpus import Corpus, Draw
from gazecast.training.equalise import equalise

_EXAMPLES = 48
_WEIGHT_LEVELS = 64  # either side of 0, so 7 bits: sums of full weights overflow on x86 processors without VNNI
_BIAS_LEVELS = 2**30  # which leaves the sums room in 32 bits
# The stem, with its three channels, is faster as it is.
_HEAVY_PARTS = ("/backbone/blocks", "/spatial_fn/", "/coarse_inference/layers.0/")


def example_frames(corpus: Corpus, height: int, width: int) -> list[NDArray[np.uint8]]:
    """Frames to find the activations' ranges on. Cropped and recoloured, so that a few clips stand for many."""
    torch.manual_seed(0)
    starts = np.random.default_rng(0).choice(len(corpus), (_EXAMPLES, 1), p=corpus.chances(0.5, True))
    # After training on a GPU, the corpus keeps its frames there.
    draws = (Draw(*(part.cpu() for part in corpus.draw(start, 1))) for start in starts)
    frames = (augmented_views(draw, (height, width)).frames[:, -1] for draw in draws)
    return [((frame + 1) * 127.5).round().byte().movedim(1, -1).contiguous().numpy() for frame in frames]


def quantise(graph: Path, examples: list[dict[str, NDArray]]) -> None:
    """Rewrite `graph`, given some sets of its inputs."""
    model = onnx.load(graph)
    examples = [{node.name: example[node.name] for node in model.graph.input} for example in examples]
    heavy = _heavy_nodes(model.graph)
    # Clipping at the lowest level does the work of a ReLU, so its input needs no levels of its own.
    clipped = {node.input[0]: node.output[0] for node in heavy if node.op_type == "Relu"}
    tensors = {name for node in heavy for name in (*_activations(node), node.output[0])} - clipped.keys()
    ranges = equalise(model, examples, tensors)
    _rewrite(model.graph, {node.name for node in heavy}, clipped, {name: _levels(*ranges[name]) for name in ranges})
    onnx.save(model, graph)


def _activations(node: onnx.NodeProto) -> list[str]:
    return node.input[:1] if node.op_type == "Conv" else node.input[:]


def _heavy_nodes(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """The heavy parts' convolutions, and the backbone's sums and ReLUs between them."""
    readers = Counter(name for node in graph.node for name in node.input)
    heavy: list[onnx.NodeProto] = []
    given: set[str] = set()
    taken: set[str] = set()
    for node in graph.node:
        is_backbone = _HEAVY_PARTS[0] in node.name
        if (
            (node.op_type == "Conv" and any(part in node.name for part in _HEAVY_PARTS))
            or (node.op_type == "Add" and is_backbone and all(name in given or name in taken for name in node.input))
            or (node.op_type == "Relu" and is_backbone and node.input[0] in given and readers[node.input[0]] == 1)
        ):
            heavy.append(node)
            given.add(node.output[0])
            taken.update(_activations(node))
    return heavy


def _levels(low: float, high: float) -> tuple[NDArray, NDArray]:
    """The scale and the zero point that spread 256 levels over a range."""
    scale = (high - low) / 255 or 1.0
    return np.array(scale, np.float32), np.array(round(-low / scale), np.uint8)


def _whole_numbers(scale: NDArray, weights: NDArray, bias: NDArray | None = None) -> list[tuple[NDArray, ...]]:
    """A convolution's weights and any bias as (integers, scales, zero points), given the scale of its input."""
    steps = np.abs(weights).reshape(len(weights), -1).max(axis=1) / _WEIGHT_LEVELS
    if bias is not None:
        steps = np.maximum(steps, np.abs(bias) / scale / _BIAS_LEVELS)
    steps[steps * scale < np.finfo(np.float32).tiny] = 1
    parts: list[tuple[NDArray, NDArray, type]] = [(weights / steps[:, None, None, None], steps, np.int8)]
    if bias is not None:
        parts.append((bias / (steps * scale), steps * scale, np.int32))
    return [(values.round().astype(kind), scales, np.zeros(len(scales), kind)) for values, scales, kind in parts]


def _rewrite(
    graph: onnx.GraphProto, heavy: set[str], clipped: dict[str, str], levels: dict[str, tuple[NDArray, NDArray]]
) -> None:
    stored = {tensor.name: tensor for tensor in graph.initializer}
    # The exporter stores equal weights once, and names the others through Identity.
    copies = [node for node in graph.node if node.op_type == "Identity" and node.input[0] in stored]
    floats = stored | {node.output[0]: stored[node.input[0]] for node in copies}
    nodes: list[onnx.NodeProto] = []

    def constants(name: str, *arrays: NDArray) -> list[str]:
        tensors = [numpy_helper.from_array(array, f"{name}_{place}") for place, array in enumerate(arrays)]
        stored.update({tensor.name: tensor for tensor in tensors})
        return [tensor.name for tensor in tensors]

    for node in graph.node:
        if node.name in heavy and node.op_type == "Relu":
            continue
        if node.name in heavy and node.op_type == "Conv":
            arrays = [numpy_helper.to_array(floats[name]) for name in node.input[1:]]
            for place, parts in enumerate(_whole_numbers(levels[node.input[0]][0], *arrays), 1):
                node.input[place] = name = f"{node.name}_input_{place}"
                nodes.append(helper.make_node("DequantizeLinear", constants(name, *parts), [name], axis=0))
        nodes.append(node)
        for place, output in enumerate(node.output):
            if (name := clipped.get(output, output)) in levels:
                node.output[place] = f"{name}_exact"
                scaling = constants(f"{name}_levels", *levels[name])
                nodes.append(helper.make_node("QuantizeLinear", [f"{name}_exact", *scaling], [f"{name}_bytes"]))
                nodes.append(helper.make_node("DequantizeLinear", [f"{name}_bytes", *scaling], [name]))

    read = {name for node in nodes for name in node.input} | {output.name for output in graph.output}
    nodes = [node for node in nodes if node.op_type != "Identity" or node.output[0] in read]
    read = {name for node in nodes for name in node.input}
    kept = [tensor for name, tensor in stored.items() if name in read]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, kept))
