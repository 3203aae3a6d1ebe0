"""Consumers of the stream of predictions: maps, overlays, tracks, crops, encodes and reports."""
