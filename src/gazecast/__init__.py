"""Predict where people look in ordinary and stereoscopic video."""
