"""Spaces, and making, checking and stepping environments. No TensorFlow."""
