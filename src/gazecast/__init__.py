"""Predict where people look in ordinary and stereoscopic video.

The names here are imported on first use, so that the command starts quickly.
"""

import importlib
from typing import TYPE_CHECKING, Any

from gazecast.errors import GazecastError

if TYPE_CHECKING:
    from gazecast.predict import load_model, predict_frames
    from gazecast.uses import predict_file

__all__ = ["GazecastError", "load_model", "predict_file", "predict_frames"]

_HOMES = {"load_model": "predict", "predict_file": "uses", "predict_frames": "predict"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
