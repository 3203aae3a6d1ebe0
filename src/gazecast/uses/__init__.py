"""Consumers of the stream of predictions: maps, overlays, tracks, crops, encodes and reports."""

from gazecast.uses.file import FileResult, predict_file

__all__ = ["FileResult", "predict_file"]
