"""Sending a run's settings and logs to MLflow or Weights & Biases, from a process of its own."""
