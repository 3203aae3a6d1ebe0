import numpy as np
import pytest

torch = pytest.importorskip("torch")

import onnx
from torch import nn

from gazecast.predict.network import runtime
from gazecast.training.equalise import equalise
from gazecast.training.export import export_graph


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
