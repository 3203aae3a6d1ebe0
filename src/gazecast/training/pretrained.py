"""Starting a subnet from weights that the user supplies."""

import pickle
import re
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from gazecast.errors import GazecastError


def load_pretrained(module: nn.Module, path: Path, prefix: str = "") -> None:
    """Fill all of `module` from a safetensors file, or from a PyTorch file that holds only tensors.

    Tensors are matched by name, with or without `prefix`, if every name is there. Otherwise each layer takes the file's
    next unused tensor of the same kind and shape, since every release of a network names its layers differently.
    """
    offered = {name.removeprefix(prefix): value for name, value in _read_tensors(path).items()}
    wanted = {name: value for name, value in module.state_dict().items() if value.is_floating_point()}
    is_named = all(name in offered for name in wanted)
    chosen = {}
    for name, value in wanted.items():
        kind = name.rpartition(".")[2]
        candidates = [name] if is_named else (each for each in offered if each.rpartition(".")[2] == kind)
        match = next((each for each in candidates if offered[each].shape == value.shape), None)
        if match is None:
            raise GazecastError(f"{path}: has no tensor of shape {tuple(value.shape)} for {name}")
        chosen[name] = offered.pop(match)
    module.load_state_dict(chosen, strict=False)


def _read_tensors(path: Path) -> dict[str, Tensor]:
    if not path.is_file():
        raise GazecastError(f"{path}: no such file")
    try:
        if path.suffix.lower() == ".safetensors":
            # The format keeps no order, so layers are taken in that of their names, with conv2 before conv10.
            return dict(sorted(load_file(path).items(), key=lambda item: _natural_order(item[0])))
        saved = torch.load(path, map_location="cpu", weights_only=True)
        return {name: value for name, value in saved.get("state_dict", saved).items() if isinstance(value, Tensor)}
    except (SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError, AttributeError, KeyError) as error:
        raise GazecastError(f"{path}: not a safetensors file, nor a PyTorch file of plain tensors") from error


def _natural_order(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(8), name)
