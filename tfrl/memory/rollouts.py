"""Rollout batches, λ-returns and n-step returns, for agents without a replay buffer."""

from typing import NamedTuple

import numpy as np

from tfrl.envs.collector import Transitions


class Rollout[Array](NamedTuple):
    """Arrays or tensors whose leading axes are [K, B] from a learner, and [B] in `train_step`."""

    observation: dict[str, Array]
    action: Array
    state: dict[str, Array]  # The policy's state before it chose the action, and after.
    next_state: dict[str, Array]
    returns: Array  # The critic's target.
    old: dict[str, Array]  # "log_prob" and "advantage" from before the updates.
    weight: Array  # 0 on padding, and such that mean(weight * x) is the mean over the real rows.
    # For a recurrent policy, the rows are S sequences of T steps. [S, T]: which steps do not
    # follow from the one before.
    restarts: Array | tuple[()] = ()


def take_rows(rollout: Rollout[np.ndarray], rows: np.ndarray) -> Rollout[np.ndarray]:
    """By hand, as `tf.nest.map_structure` takes a fiftieth of a small PPO's time for this."""

    def of(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        return {name: array[rows] for name, array in arrays.items()}

    restarts = rollout.restarts[rows] if isinstance(rollout.restarts, np.ndarray) else ()
    observation, action, state, next_state, returns, old, weight, _ = rollout
    states = of(state), of(next_state)
    return Rollout(
        of(observation), action[rows], *states, returns[rows], of(old), weight[rows], restarts
    )


def lambda_returns(
    rows: Transitions, next_value: np.ndarray, gamma: float, weight: float
) -> np.ndarray:
    """TD(λ) returns, with λ = `weight`.

    Subtracting the value gives the GAE advantage. `next_value` is [T], or [T, M].
    """
    returns, following = n_step_returns(rows, next_value, gamma, 1), rows.following()
    goes_on = (following >= 0).reshape((-1,) + (1,) * (next_value.ndim - 1))
    # Each return is a sum so far, plus `factor` times the return of row `following`. Every pass
    # doubles the number of steps that the sum spans.
    factor = gamma * weight * goes_on
    returns = returns - factor * next_value
    while factor.any():
        returns = returns + factor * returns[following]
        factor, following = factor * factor[following], following[following]
    return np.asarray(returns)


def n_step_returns(rows: Transitions, next_value: np.ndarray, gamma: float, n: int) -> np.ndarray:
    """Up to `n` rewards, then the bootstrap; fewer where the episode or the rows end first."""
    shape = (-1,) + (1,) * (next_value.ndim - 1)
    reward, discount = rows.reward.reshape(shape), gamma * ~rows.terminated.reshape(shape)
    returns = reward + discount * next_value
    following = rows.following() if n > 1 else np.empty(0, int)
    for _ in range(min(n, len(rows)) - 1):
        later = np.where(following.reshape(shape) >= 0, returns[following], next_value)
        returns = reward + discount * later
    return np.asarray(returns)


class RunningReturns:
    """Each environment's running discounted return, from which reward normalisation is set."""

    stateful = ("_sums",)

    def __init__(self, gamma: float) -> None:
        self._gamma = gamma
        self._sums: dict[int, float] = {}

    def add(self, rows: Transitions) -> np.ndarray:
        sums, ended = [], (rows.terminated | rows.truncated).tolist()
        for env, reward, is_last in zip(
            rows.env.tolist(), rows.reward.tolist(), ended, strict=True
        ):
            sums.append(self._gamma * self._sums.get(env, 0.0) + reward)
            self._sums[env] = 0.0 if is_last else sums[-1]
        return np.array(sums)
