"""Exporting a run's best policy, with a score from held-out episodes."""

import contextlib
import json
import math
from pathlib import Path

from tfrl.export.exported import METADATA
from tfrl.reports.verdict import Score
from tfrl.runs import directory
from tfrl.runs.recorder import Recorder
from tfrl.serving.export import export_saved_model
from tfrl.serving.versions import next_version

_EPISODES = 100  # For the score, unless they would take more than this fraction of the run's steps.
_FRACTION_OF_STEPS = 0.1


def score_best(recorder: Recorder) -> Score | None:
    """The maximum of many validation scores is biased upwards, so this plays new episodes."""
    validation = recorder.validation
    if not (recorder.best_weights and validation):
        return None
    affordable = _FRACTION_OF_STEPS * (recorder.model.env_steps or recorder.model.updates)
    affordable /= recorder.best_logs["val_episode_length"]
    usual = validation.episodes
    validation.episodes = max(usual, min(_EPISODES, math.floor(affordable)))
    with recorder.using_best_weights():
        scores = validation.score_afresh()
        recorder.save_best()
    validation.episodes = usual
    return Score(scores)


def export_best(recorder: Recorder, folder: Path) -> Path | None:
    """Adds a version, unless the latest has the same weights and score. Returns the version."""
    if not recorder.best_weights:
        return None
    with recorder.using_best_weights():
        metadata, target = recorder.model.export_metadata(), directory.find_saved_model(folder)
        latest = _read_metadata(target) if target else {}
        is_same = latest.get("fingerprint") == metadata["fingerprint"]
        if not is_same or metadata["score"] not in (None, latest.get("score")):
            target = next_version(folder / directory.SAVEDMODEL)
            export_saved_model(recorder.model.policy, target.resolve(), metadata, check=False)
    return target


def _read_metadata(saved_model: Path) -> dict[str, object]:
    """Empty for a model that is damaged, or that tfrl did not export."""
    with contextlib.suppress(OSError, ValueError, TypeError):
        return dict(json.loads((saved_model / METADATA).read_bytes()))
    return {}
