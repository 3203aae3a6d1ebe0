import numpy as np
import pytest

from gazecast.errors import GazecastError
from gazecast.nets.detector import ObjectDetector

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")


@pytest.fixture(scope="module")
def network():
    """A tiny detector whose two queries always find one box: centre (0.5, 0.25), size 0.5 × 0.25."""
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    config = transformers.YolosConfig(**sizes, image_size=[32, 32], num_detection_tokens=2, num_labels=1)
    model = transformers.YolosForObjectDetection(config).requires_grad_(False)
    for head, bias in ((model.bbox_predictor, [0.5, 0.25, 0.5, 0.25]), (model.class_labels_classifier, [0.9, 0.5])):
        head.layers[-1].weight.zero_()
        head.layers[-1].bias.copy_(torch.tensor(bias).logit())
    return model


def save(network, folder):
    network.save_pretrained(folder)
    transformers.YolosImageProcessor(size={"height": 32, "width": 32}).save_pretrained(folder)


def test_boxes_are_fractions_of_the_picture(network, tmp_path):
    save(network, tmp_path)
    rgb = np.zeros((40, 60, 3), np.uint8)
    assert ObjectDetector(tmp_path)(rgb) == pytest.approx(np.array([[0.25, 0.125, 0.75, 0.375, 0.9]] * 2), abs=1e-5)
    assert ObjectDetector(tmp_path, min_confidence=0.95)(rgb).shape == (0, 5)


def test_pickled_weights_are_not_loaded(network, tmp_path):
    save(network, tmp_path)
    (tmp_path / "model.safetensors").unlink()
    torch.save(network.state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(GazecastError, match="safetensors"):
        ObjectDetector(tmp_path)
