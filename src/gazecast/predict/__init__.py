"""From frames to maps: a model folder, one step with explicit state, and the threaded stream."""
