"""Q-learning agents, for discrete actions."""
