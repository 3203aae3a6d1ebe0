"""Turning the heavy convolutions of an exported graph into 8-bit ones, which more than halves their time."""

import logging
from pathlib import Path

import numpy as np
import onnx
import torch
from numpy.typing import NDArray

from gazecast.predict.network import runtime
from gazecast.training.augment import augmented_views
from gazecast.training.corpus import Corpus
from gazecast.training.equalise import equalise

_EXAMPLES = 48
_KINDS = ("Conv", "Relu", "Add")
# The stem, with its three channels, is faster as it is.
_HEAVY_PARTS = ("/backbone/blocks", "/spatial_fn/", "/coarse_inference/layers.0/")


def example_frames(corpus: Corpus, height: int, width: int) -> list[NDArray[np.uint8]]:
    """Frames to find the activations' ranges on. Cropped and recoloured, so that a few clips stand for many."""
    torch.manual_seed(0)
    starts = np.random.default_rng(0).choice(len(corpus), (_EXAMPLES, 1), p=corpus.chances(0.5, True))
    frames = (augmented_views(corpus.draw(start, 1), (height, width)).frames[:, -1] for start in starts)
    return [((frame.cpu() + 1) * 127.5).round().byte().movedim(1, -1).contiguous().numpy() for frame in frames]


def quantise(graph: Path, examples: list[dict[str, NDArray]]) -> None:
    """Rewrite `graph`, given some sets of its inputs."""
    runtime()
    from onnxruntime import quantization

    model = onnx.load(graph)
    examples = [{node.name: example[node.name] for node in model.graph.input} for example in examples]
    equalise(model, examples)
    feeds = iter(examples)

    class Examples(quantization.CalibrationDataReader):
        def get_next(self) -> dict[str, NDArray] | None:
            return next(feeds, None)

    def is_heavy(node: onnx.NodeProto) -> bool:
        kinds = _KINDS if _HEAVY_PARTS[0] in node.name else ("Conv",)
        return node.op_type in kinds and any(part in node.name for part in _HEAVY_PARTS)

    logging.disable(logging.WARNING)  # It advises a step that finds nothing to do in our graphs.
    try:
        quantization.quantize_static(
            model,
            graph,
            Examples(),
            nodes_to_quantize=[node.name for node in model.graph.node if is_heavy(node)],
            op_types_to_quantize=list(_KINDS),
            activation_type=quantization.QuantType.QUInt8,
            per_channel=True,
            reduce_range=True,  # 7-bit weights: sums of full ones overflow on x86 processors without VNNI.
        )
    finally:
        logging.disable(logging.NOTSET)
