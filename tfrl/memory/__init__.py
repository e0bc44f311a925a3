"""Replay buffers, rollout returns and datasets. Imports no TensorFlow."""
