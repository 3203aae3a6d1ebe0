"""Recorded gaze: datasets, density maps, metrics, evaluation and the analysis of observers."""
