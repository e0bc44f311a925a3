"""The class that every agent derives from, and the bases with and without a replay buffer."""
