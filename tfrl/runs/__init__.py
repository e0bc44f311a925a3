"""Training runs on disk: planning one, its directory and config, and loading its policies."""
