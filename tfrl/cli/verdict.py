"""The summary that `tfrl train` prints at its end: the score against baselines, and the trend."""

import warnings

import numpy as np

from tfrl.errors import TfrlWarning, is_from_environment, warn
from tfrl.policies.base import Policy
from tfrl.reports.verdict import History, Score, Verdict
from tfrl.runs.notes import note
from tfrl.training.baselines import Baseline
from tfrl.training.validation import Validation

_TRENDS = {
    True: "It was still improving.",
    False: "It had stopped improving.",
    None: "There were too few epochs to tell whether it was still improving.",
}


def report(
    policy: Policy, score: Score, validation: Validation, history: History, resume: str
) -> None:
    """`score` is the best policy's on held-out episodes. The command `resume` trains longer."""
    layouts = policy.observations, policy.actions
    try:
        # The policy's own episodes have already raised any warning about the environment.
        with warnings.catch_warnings(action="ignore", category=TfrlWarning):
            random, idle = (
                Score(validation.score_afresh(Baseline(*layouts, rng)))
                for rng in (np.random.default_rng(0), None)
            )
    except Exception as error:
        if not is_from_environment(error):
            raise
        note(f"There are no baselines, as the environment failed on their actions: {error!r}")
        return
    verdict = Verdict(score, random, idle, history)
    print("\nOn fresh episodes, with standard errors:")
    print(f"  This policy      {score}")
    print(f"  Random actions   {random}")
    print(f"  {'0, or near it  ' if policy.observations.mask_leaf else 'Always action 0'}  {idle}")
    print(f"{_TRENDS[verdict.is_improving()]} To train longer: {resume}", flush=True)
    if not verdict.has_learned:
        warn(f"The policy is not clearly better than both baselines. {verdict.likely_cause()}")
