"""Sampling, losses, stages and export: gaze in, a model folder out."""
