"""A study's three stages: the search, a play-off between its best trials, and the confirmation."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import optuna
from optuna.trial import FrozenTrial, TrialState

from tfrl.errors import TfrlError, did_you_mean
from tfrl.runs.planning import Plan
from tfrl.runs.tuning import files
from tfrl.runs.tuning.jobs import Job, Source
from tfrl.runs.tuning.result import Tuning
from tfrl.runs.tuning.scoring import Outcome
from tfrl.runs.tuning.space import Space
from tfrl.settings import Config
from tfrl.training.logs import Logs

_SEARCH, _PLAY_OFF, _CONFIRMATION, _SAMPLER = range(4)  # Each has seeds of its own.
_RANDOM_TRIALS = 8  # Before TPE takes over.
_UNPRUNED_TRIALS = 4
_TRIALS_PER_FINALIST, _MOST_FINALISTS, _PLAY_OFF_SEEDS = 10, 3, 2
_MOST_ERRORS = 3  # In a row.


@dataclasses.dataclass
class Study:
    """All that has finished is in Optuna's database, so a new instance carries on from there."""

    study: optuna.Study
    space: Space
    folder: Path
    run: Callable[[Source], None]
    say: Callable[[str], None]

    def __post_init__(self) -> None:
        stored = self.study.user_attrs
        self._terms: Config = stored["terms"]
        self._metric: str = stored.get("metric", "")  # The first validation decides it.
        self._errors = 0

    def search(self, trials: int, prune: bool) -> None:
        """Runs trials until there are that many. One that was cut off, or met an error, is none."""
        for trial in self._trials(TrialState.RUNNING):
            self.study.tell(trial.number, state=TrialState.FAIL)
        run = self.space.plan.run
        warmup = math.ceil(run["steps"] / run["steps_per_epoch"] / 3)
        median = optuna.pruners.MedianPruner(_UNPRUNED_TRIALS, warmup)
        self.study.pruner = median if prune else optuna.pruners.NopPruner()
        self.run(lambda: self._next_trial(trials))

    def _trials(self, *states: TrialState) -> list[FrozenTrial]:
        return self.study.get_trials(deepcopy=False, states=states)

    def _next_trial(self, trials: int) -> Job | None:
        begun = len(self._trials(TrialState.RUNNING, TrialState.COMPLETE, TrialState.PRUNED))
        if begun >= trials:
            return None
        if not begun and not self._trials(TrialState.WAITING):
            self.study.enqueue_trial(self.space.default_parameters())
        # A seed for each trial makes a resumed study draw what an uninterrupted one would.
        errors = sum("outcome" in trial.user_attrs for trial in self._trials(TrialState.FAIL))
        self.study.sampler = optuna.samplers.TPESampler(
            n_startup_trials=_RANDOM_TRIALS,
            seed=self._seed(_SAMPLER, begun + errors),
            multivariate=True,
            constant_liar=True,
        )
        trial = self.study.ask({k: one.distribution() for k, one in self.space.ranges.items()})
        plan = self._plan(self.space.changes(trial.params), self._seed(_SEARCH, 0))
        watcher = functools.partial(self._should_prune, trial)
        return Job(plan, watcher, functools.partial(self._finish_trial, trial, trials), not begun)

    def _seed(self, stage: int, index: int) -> int:
        """Far from the small seeds that users type, whose runs are thus no repeat of a trial."""
        entropy = [self._terms["seed"], stage, index]
        return int(np.random.SeedSequence(entropy).generate_state(1)[0] >> 1)

    def _plan(self, changes: Config, seed: int) -> Plan:
        plan = self.space.plan_with(changes)
        return dataclasses.replace(plan, run=plan.run | {"seed": seed})

    def _should_prune(self, trial: optuna.Trial, epoch: int, scores: Logs) -> bool:
        if not self._metric:
            usual = "success_rate" if "success_rate" in scores else "episode_return"
            if (metric := self._terms["metric"] or usual) not in scores:
                raise TfrlError(
                    f"Validation does not measure {metric!r}.{did_you_mean(metric, scores)} "
                    f"Choose one of {', '.join(scores)}."
                )
            self.study.set_user_attr("metric", metric)
            self._metric = metric
        trial.report(self._score(scores), epoch + 1)
        return trial.should_prune()

    def _score(self, scores: Logs) -> float:
        """An environment may report success only once it happens."""
        missing = 0.0 if scores and self._metric == "success_rate" else math.nan
        return scores.get(self._metric, missing)

    def _finish_trial(self, trial: optuna.Trial, trials: int, outcome: Outcome) -> None:
        if outcome.state == "complete" and math.isnan(self._score(outcome.scores)):
            outcome = Outcome("failed", {}, outcome.seconds, f"It has no {self._metric}.")
        trial.set_user_attr("outcome", dataclasses.asdict(outcome))
        if outcome.state == "complete":
            self.study.tell(trial, self._score(outcome.scores))
        else:  # The sampler avoids what was pruned, and ignores what Optuna calls failed.
            state = TrialState.FAIL if outcome.state == "error" else TrialState.PRUNED
            self.study.tell(trial, state=state)
        files.write_trials(self.folder, self.study, self._metric or "score", [*self.space.ranges])
        done = len(self._trials(TrialState.COMPLETE, TrialState.PRUNED))
        self._announce(f"[{done}/{trials}] Trial {trial.number}", outcome, is_first=not done)

    def _announce(self, label: str, outcome: Outcome, is_first: bool = False) -> None:
        self._errors = self._errors + 1 if outcome.state == "error" else 0
        if self._errors >= (1 if is_first else _MOST_ERRORS):
            count = "The first trial" if is_first else f"{self._errors} runs in a row"
            raise TfrlError(
                f"{count} met an error. Once that is mended, run the study again to continue it."
                f"\n{outcome.message}"
            )
        if outcome.message:
            self.say(f"{label}: {outcome.state}. {outcome.message.splitlines()[-1]}")
        else:
            state = "pruned at " if outcome.state == "pruned" else ""
            score = f"{self._metric} {self._score(outcome.scores):.4g}"
            self.say(f"{label}: {state}{score}, in {outcome.seconds:.0f} s")

    def choose_winner(self) -> FrozenTrial:
        """One seed ranks trials poorly, so in a larger study the best few get more."""
        complete = self._trials(TrialState.COMPLETE)
        if not complete:
            message = self._trials(TrialState.PRUNED)[-1].user_attrs["outcome"]["message"]
            raise TfrlError(f"Every trial failed. The last said: {message}")
        first = {x.number: [Outcome(**x.user_attrs["outcome"])] for x in complete}
        complete.sort(key=lambda trial: self._merit(first[trial.number]), reverse=True)
        count = len(self._trials(TrialState.COMPLETE, TrialState.PRUNED)) // _TRIALS_PER_FINALIST
        finalists = complete[: min(count, _MOST_FINALISTS)]
        if len(finalists) < 2:
            return complete[0]
        self.say(f"Training the best {len(finalists)} on {_PLAY_OFF_SEEDS} more seeds.")
        more = self._repeat(finalists, _PLAY_OFF, _PLAY_OFF_SEEDS)
        merits = [self._merit(first[x.number] + y) for x, y in zip(finalists, more, strict=True)]
        return finalists[merits.index(max(merits))]

    def _merit(self, outcomes: Sequence[Outcome]) -> tuple[float, float]:
        """The higher, the better. The return breaks ties, which success rates often have."""
        score = float(np.mean([self._score(one.scores) for one in outcomes]))
        if math.isnan(score):
            return -math.inf, -math.inf
        mean_return = float(np.mean([one.scores["episode_return"] for one in outcomes]))
        return -score if self._terms["minimize"] else score, mean_return

    def confirm(self, winner: FrozenTrial, seeds: int) -> Tuning:
        """On seeds that had no say in choosing the winner."""
        changes = self.space.changes(winner.params)
        result = Tuning(self.folder / files.BEST, {}, self._metric, self._terms["minimize"])
        if self.space.resolved(changes) == self.space.defaults:
            return result
        self.say(f"Training trial {winner.number} and the defaults on {seeds} fresh seeds.")
        defaults, tuned = self._repeat([None, winner], _CONFIRMATION, seeds)
        return dataclasses.replace(
            result,
            winner=changes,
            default_scores=tuple(self._score(one.scores) for one in defaults),
            tuned_scores=tuple(self._score(one.scores) for one in tuned),
            time_ratio=sum(x.seconds for x in tuned) / sum(x.seconds for x in defaults),
        )

    def _repeat(
        self, trials: Sequence[FrozenTrial | None], stage: int, count: int
    ) -> list[list[Outcome]]:
        """Each trial's outcomes on the stage's seeds. None stands for the defaults."""
        seeds = [self._seed(stage, index) for index in range(count)]

        def key(trial: FrozenTrial | None, seed: int) -> str:
            return f"{f'Trial {trial.number}' if trial else 'Defaults'}, seed {seed}"

        def finish(trial: FrozenTrial | None, seed: int, outcome: Outcome) -> None:
            if outcome.state == "error":
                due.append((trial, seed))
            else:
                self.study.set_user_attr(key(trial, seed), dataclasses.asdict(outcome))
            self._announce(key(trial, seed), outcome)

        def next_job() -> Job | None:
            if not due:
                return None
            trial, seed = due.pop(0)
            plan = self._plan(self.space.changes(trial.params) if trial else {}, seed)
            return Job(plan, lambda epoch, scores: False, functools.partial(finish, trial, seed))

        stored = self.study.user_attrs
        due = [(x, seed) for seed in seeds for x in trials if key(x, seed) not in stored]
        self.run(next_job)
        stored = self.study.user_attrs
        return [[Outcome(**stored[key(x, seed)]) for seed in seeds] for x in trials]
