"""The numbers of the independent random streams under an agent's seed."""

TRAINING_ENVS, VALIDATION_ENVS, ACTING, LEARNING, SCORING_ENVS, DEMONSTRATIONS = range(1, 7)
