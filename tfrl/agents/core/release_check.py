"""The check that keeps a clearly worse policy from replacing the served one."""

from collections.abc import Callable
from pathlib import Path

from tfrl.envs.making import EnvRecipe
from tfrl.envs.opening import EnvLike
from tfrl.envs.trust import check_recipe
from tfrl.errors import TfrlError, warn
from tfrl.evaluation.comparing import evaluate
from tfrl.evaluation.results import Comparison
from tfrl.export.interface import Acts
from tfrl.export.saved_policy import SavedPolicy
from tfrl.serving.compatibility import FORCE
from tfrl.settings import check_integer

_EPISODES = 50
NEW, SERVED = "new", "served"
_NAME_ONE = "Name an environment with env=, or --env on the command line"


class ScoreCheck:
    """`publish` calls it with the served version, if there is one."""

    def __init__(
        self,
        policy: Acts,
        fingerprint: str,
        find_env: Callable[[], EnvLike | None],
        episodes: int | None,
    ) -> None:
        """If `find_env` finds none, the served version's environment is used."""
        self._policy, self._fingerprint, self._find_env = policy, fingerprint, find_env
        # One episode gives no interval, so nothing would ever be refused.
        self._episodes = _EPISODES if episodes is None else check_integer("episodes", episodes, 2)
        self.comparison: Comparison | None = None

    def __call__(self, path: Path) -> None:
        served, self.comparison = SavedPolicy(path), None
        if served.metadata.get("fingerprint") == self._fingerprint:
            return
        try:
            if (env := self._find_env() or trusted(served._env, path)) is None:
                warn(
                    f"The policy is published without a comparison with {path}, as neither of them "
                    f"names its environment. {_NAME_ONE}, to have a worse policy refused."
                )
                return
            policies = {NEW: self._policy, SERVED: served}
            self.comparison = evaluate(policies, env, episodes=self._episodes, seed=0)
        except Exception as error:
            advice = f"{_NAME_ONE}. To publish without a comparison, {FORCE}."
            problem = f"Nothing was published, as the policy could not be compared with {path}."
            if isinstance(error, TfrlError):
                raise TfrlError(f"{problem} {error} {advice}") from error
            error.add_note(f"{problem} {advice}")
            raise
        if key := _clearly_worse_in(self.comparison):
            gap = self.comparison.difference(NEW, SERVED, key)
            raise TfrlError(
                f"This policy is clearly worse than {path}, so it was not published. On the same "
                f"{gap.wins + gap.ties + gap.losses} episodes its {key} is "
                f"{self.comparison[NEW][key]:.4g}, against {self.comparison[SERVED][key]:.4g} (95% "
                f"interval of the difference: {gap.low:.4g} to {gap.high:.4g}). To publish it "
                f"anyway, {FORCE}."
            )


def trusted(recipe: EnvRecipe | None, source: object) -> EnvRecipe | None:
    """A stored recipe may come from a download, and must import nothing on its word alone."""
    if recipe:
        check_recipe(recipe, source, "--env")
    return recipe


def _clearly_worse_in(comparison: Comparison) -> str | None:
    """Success comes first, as in validation: return decides only where success does not."""
    for key in ("success_rate", "episode_return"):
        if all(key in scores for scores in comparison.values()):
            gap = comparison.difference(NEW, SERVED, key)
            if gap.high < 0:
                return key
            if gap.low > 0:
                return None
    return None
