from collections import OrderedDict
from types import SimpleNamespace

import numpy as np
import pytest

torch = pytest.importorskip("torch")

import onnx
from torch import nn

from gazecast.predict.network import runtime
from gazecast.training.equalise import equalise
from gazecast.training.export import export_graph
from gazecast.training.quantise import quantise


class Residual(nn.Module):
    """Every kind of link between convolutions, with one channel a hundred times as loud as the rest."""

    def __init__(self):
        super().__init__()
        self.stem, self.loud = nn.Conv2d(3, 8, 3, padding=1), nn.Conv2d(8, 8, 1)
        self.depthwise, self.back = nn.Conv2d(8, 8, 3, padding=1, groups=8), nn.Conv2d(8, 8, 1)
        self.grouped, self.head = nn.Conv2d(8, 4, 1, groups=2), nn.Conv2d(4, 2, 1)
        self.loud.weight.data[0] = 100 * self.loud.weight.data[0].abs()

    def forward(self, pictures):
        features = self.stem(pictures).relu()
        features = features + self.back(self.depthwise(self.loud(features).relu()))
        return self.head(self.grouped(features).sigmoid())


def run(model, name, pictures):
    probed = onnx.load_from_string(model.SerializeToString())
    probed.graph.output.append(onnx.ValueInfoProto(name=name))
    return runtime().InferenceSession(probed.SerializeToString()).run(["out", name], {"pictures": pictures})


def test_equalising_evens_the_channels_and_leaves_the_result(tmp_path):
    torch.manual_seed(0)
    pictures = np.random.default_rng(0).normal(size=(5, 1, 3, 16, 16)).astype(np.float32)
    export_graph(Residual(), tmp_path / "net.onnx", {"pictures": torch.tensor(pictures[0])}, ["out"])
    model = onnx.load(tmp_path / "net.onnx")
    inner = next(node.input[0] for node in model.graph.node if "depthwise" in node.name)
    result, before = run(model, inner, pictures[0])
    equalise(model, [{"pictures": each} for each in pictures[1:]])
    again, after = run(model, inner, pictures[0])
    np.testing.assert_allclose(again, result, atol=1e-4)
    loudest = [each.max() / np.median(each.max((0, 2, 3))) for each in (before, after)]
    assert loudest[0] > 50 and loudest[1] < 2


class Backboned(nn.Module):
    """A light stem, then blocks named as the heavy ones are."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(3, 8, 3, padding=1)
        self.backbone = nn.Sequential(OrderedDict(blocks=Blocks()))

    def forward(self, pictures):
        return self.backbone(self.stem(pictures).relu()).tanh()


class Blocks(nn.Module):
    def __init__(self):
        super().__init__()
        self.wide, self.depthwise = nn.Conv2d(8, 16, 1), nn.Conv2d(16, 16, 3, padding=1, groups=16, bias=False)
        self.back, self.last = nn.Conv2d(16, 8, 1), nn.Conv2d(8, 8, 1)

    def forward(self, features):
        return self.last(features + self.back(self.depthwise(self.wide(features).relu())))


def exported(network, path):
    pictures = np.random.default_rng(0).normal(size=(8, 1, 3, 16, 16)).astype(np.float32)
    export_graph(network, path, {"pictures": torch.tensor(pictures[0])}, ["out"])
    return [{"pictures": each} for each in pictures]


def dequantised(model):
    """For each input of a node that arrives in whole numbers: any stored integers, their scale and zero point."""
    stored = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    sources = {node.output[0]: node.input for node in model.graph.node if node.op_type == "DequantizeLinear"}
    return {
        (node.name, place): [stored[part] for part in sources[name] if part in stored]
        for node in model.graph.node
        for place, name in enumerate(node.input)
        if name in sources
    }


def test_the_levels_are_those_that_onnx_runtime_would_choose(tmp_path):
    runtime()
    from onnxruntime import quantization

    torch.manual_seed(0)
    examples = exported(Backboned(), tmp_path / "ours.onnx")
    model, feeds = onnx.load(tmp_path / "ours.onnx"), iter(examples)
    equalise(model, examples)
    quantization.quantize_static(
        model,
        tmp_path / "theirs.onnx",
        SimpleNamespace(get_next=lambda: next(feeds, None)),
        nodes_to_quantize=[node.name for node in model.graph.node if "/backbone/blocks" in node.name],
        activation_type=quantization.QuantType.QUInt8,
        per_channel=True,
        reduce_range=True,
    )
    quantise(tmp_path / "ours.onnx", examples)
    ours, theirs = (dequantised(onnx.load(tmp_path / name)) for name in ("ours.onnx", "theirs.onnx"))
    assert ours.keys() == theirs.keys() and len(ours) == 14
    for key, parts in theirs.items():
        for our, their in zip(ours[key], parts, strict=True):
            assert our.dtype == their.dtype
            np.testing.assert_allclose(our, their, rtol=1e-4)


def test_shared_weights_and_dead_channels_survive_in_8_bits(tmp_path):
    torch.manual_seed(0)
    network = Backboned()
    blocks = network.backbone.blocks
    blocks.last.bias.data[:] = blocks.back.bias.data
    blocks.last.weight.data[0], blocks.last.weight.data[1], blocks.depthwise.weight.data[2] = 0, 1e-12, 0
    examples = exported(network, tmp_path / "net.onnx")
    assert "Identity" in {node.op_type for node in onnx.load(tmp_path / "net.onnx").graph.node}
    quantise(tmp_path / "net.onnx", examples)
    onnx.checker.check_model(tmp_path / "net.onnx", full_check=True)
    (result,) = runtime().InferenceSession(tmp_path / "net.onnx").run(None, examples[0])
    np.testing.assert_allclose(result, network(torch.tensor(examples[0]["pictures"])).detach(), atol=0.03)
