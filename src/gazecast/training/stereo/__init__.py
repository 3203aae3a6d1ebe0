"""Training of the stereo networks."""
