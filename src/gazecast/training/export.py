"""Between PyTorch and a model folder."""

import copy
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TypeVar

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from gazecast.errors import GazecastError
from gazecast.nets.config import DeepVSConfig
from gazecast.nets.deepvs import GRID_STRIDE, DeepVS
from gazecast.predict.record import GRAPH_FILE, RECORD_FILE, WEIGHTS_FILE, ModelRecord, model_folder
from gazecast.training.corpus import Corpus
from gazecast.training.quantise import example_frames, quantise
from gazecast.training.recipes import Preset

_OPSET = 18
_Network = TypeVar("_Network", bound=nn.Module)


class Step(nn.Module):
    """One tick of DeepVS with the inputs and outputs of `step.onnx`."""

    def __init__(self, network: DeepVS) -> None:
        super().__init__()
        self.network = network

    def forward(self, frame: Tensor, past_frame: Tensor, context: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        seen = self.network.om_cnn(scaled(frame), scaled(past_frame), context)
        log_map, next_state = self.network.recur(seen, context[:, None], state)
        assert next_state is not None
        return log_map[:, 0].exp(), next_state + 0  # without an LSTM the state would be both input and output


def scaled(frames: Tensor) -> Tensor:
    """Bytes (batch, height, width, 3) to the networks' (batch, 3, height, width) in -1..1."""
    return frames.permute(0, 3, 1, 2).float() * (2 / 255) - 1


def export_graph(
    module: nn.Module,
    path: Path,
    inputs: Mapping[str, Tensor],
    outputs: Sequence[str],
    dynamic_axes: Mapping[str, Mapping[int, str]] | None = None,
) -> None:
    """Write a module as ONNX. The tracing exporter takes a second or two, where the newer one takes half a minute."""
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            str(path),
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes=dynamic_axes,
            opset_version=_OPSET,
            dynamo=False,
        )


def save_weights(module: nn.Module, path: Path) -> None:
    """Store kernels at half precision, and round the module's own to match, so that its graph equals the file."""
    weights = {
        name: (value.half() if value.dim() > 1 else value).cpu().contiguous()
        for name, value in module.state_dict().items()
    }
    save_file(weights, path)
    path.chmod(path.parent.stat().st_mode & 0o666)  # the library leaves it readable by its owner alone
    module.load_state_dict(weights)


def export_deepvs(network: DeepVS, preset: Preset, folder: Path, corpus: Corpus | None = None) -> ModelRecord:
    """Write the weights, the graph and a record without data or scores into an existing folder.

    An 8-bit graph needs a `corpus` to be calibrated on.
    """
    network = copy.deepcopy(network).cpu()
    save_weights(network, folder / WEIGHTS_FILE)
    width, height = preset.preprocessing.width, preset.preprocessing.height
    inputs = {
        "frame": torch.zeros(1, height, width, 3, dtype=torch.uint8),
        "past_frame": torch.zeros(1, height, width, 3, dtype=torch.uint8),
        "context": torch.zeros(1, 2),
        "state": torch.zeros(1, network.state_channels, height // GRID_STRIDE, width // GRID_STRIDE),
    }
    picture, grid = {1: "height", 2: "width"}, {2: "state_height", 3: "state_width"}
    axes = {"frame": picture, "past_frame": picture, "state": grid, "next_state": grid}
    axes["map"] = {1: "map_height", 2: "map_width"}
    is_dynamic = preset.preprocessing.keep_aspect
    export_graph(Step(network), folder / GRAPH_FILE, inputs, ["map", "next_state"], axes if is_dynamic else None)
    if preset.recipe.int8 and corpus is not None:
        rest = {name: value.numpy() for name, value in inputs.items()}
        quantise(folder / GRAPH_FILE, [rest | {"frame": frame} for frame in example_frames(corpus, height, width)])
    record = ModelRecord(
        "deepvs", preset.name, preset.preprocessing, network.state_channels, GRID_STRIDE, asdict(network.config)
    )
    return record.write(folder)


def load_deepvs(model: str | Path) -> tuple[DeepVS, ModelRecord]:
    """The PyTorch network of a model folder or a shipped model, in evaluation mode."""
    folder = model_folder(model)
    record = ModelRecord.read(folder)
    if record.architecture != "deepvs":
        raise GazecastError(f"{model}: is a {record.architecture} model, and a DeepVS model is needed here")
    return load_network(folder, record, _described_deepvs), record


def load_network(folder: Path, record: ModelRecord, build: Callable[[ModelRecord], _Network]) -> _Network:
    """The network that `build` makes of the record, with the folder's weights, in evaluation mode."""
    if WEIGHTS_FILE not in record.sha256:
        raise GazecastError(f"{folder}: the model has no {WEIGHTS_FILE}, so it can predict but not be trained")
    try:
        network = build(record)
        network.load_state_dict(load_file(folder / WEIGHTS_FILE))
    except (TypeError, ValueError, KeyError, RuntimeError, SafetensorError) as error:
        raise GazecastError(f"{folder}: the model is damaged: its weights don't fit {RECORD_FILE}") from error
    return network.eval()


def _described_deepvs(record: ModelRecord) -> DeepVS:
    sizes = {name: tuple(value) if isinstance(value, list) else value for name, value in record.network.items()}
    return DeepVS(DeepVSConfig(**sizes), (record.preprocessing.height, record.preprocessing.width))  # type: ignore[arg-type]
