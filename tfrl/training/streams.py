"""The numbers of the independent random streams under an agent's seed."""

from tfrl.distribute import replicas

TRAINING_ENVS, VALIDATION_ENVS, ACTING, LEARNING, SCORING_ENVS = range(1, 6)


def own_seed(*root: int) -> list[int]:
    """A seed that also differs from worker to worker."""
    rank = replicas.current().rank
    return [*root, 0, 0, rank] if rank else [*root]
