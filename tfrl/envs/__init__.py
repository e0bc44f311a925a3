"""Gymnasium spaces, and making, checking and stepping environments. Imports no TensorFlow."""
