"""Searching for an agent's settings with Optuna, and testing the winner against the defaults."""
