"""Exporting a run's best policy, with a score that had no part in choosing it."""

import contextlib
import json
import math
import shlex
from pathlib import Path
from typing import Any

from tfrl.cli import runs
from tfrl.cli.recorder import Recorder
from tfrl.reports.verdict import Score
from tfrl.serving.exported import METADATA
from tfrl.serving.versions import next_version

_EPISODES = 100  # For the score, as far as they take no more than this share of the run's steps.
_SHARE_OF_STEPS = 0.1


def score_best(recorder: Recorder) -> Score | None:
    """The best of many validations is partly luck, so it is scored on new episodes."""
    validation = recorder.params["validation"]
    if not (recorder.best_weights and validation):
        return None
    affordable = _SHARE_OF_STEPS * recorder.model.env_steps
    affordable /= recorder.best_logs["val_episode_length"]
    usual = validation.episodes
    validation.episodes = max(usual, min(_EPISODES, math.floor(affordable)))
    with recorder.holding_best():
        scores = validation.score_afresh()
        recorder.store_best()
    validation.episodes = usual
    return Score(scores)


def export_best(recorder: Recorder, folder: Path) -> None:
    """As the next version, unless the latest is that very policy, and lacks no score."""
    if not recorder.best_weights:
        return
    with recorder.holding_best():
        notes, target = recorder.model.export_metadata(), runs.find_saved_model(folder)
        latest = _notes(target) if target else {}
        is_same = latest.get("fingerprint") == notes["fingerprint"]
        if not is_same or notes["score"] not in (None, latest.get("score")):
            target = next_version(folder / runs.SAVEDMODEL)
            recorder.model.export(target)
    print(f"Exported the best policy, from step {recorder.best_logs['env_steps']:,.0f}, to")
    print(f"{target}. To score it: tfrl evaluate {shlex.quote(str(folder))}")


def _notes(saved_model: Path) -> dict[str, Any]:
    """None of one that is damaged, or is not tfrl's."""
    with contextlib.suppress(OSError, ValueError, TypeError):
        return dict(json.loads((saved_model / METADATA).read_bytes()))
    return {}
