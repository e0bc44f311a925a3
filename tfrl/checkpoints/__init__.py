"""Turning the state of a run into files, and back."""
