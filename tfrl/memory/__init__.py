"""Replay memories. No TensorFlow."""
