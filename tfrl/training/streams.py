"""The numbers of the independent random streams under an agent's seed."""

TRAINING_ENVS, VALIDATION_ENVS, ACTING, LEARNING, SCORING_ENVS = range(1, 6)
