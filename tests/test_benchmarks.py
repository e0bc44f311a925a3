"""The benchmarks measure what they say, and the manual shows what they measured."""

import io
import json

import pytest

from benchmarks import pages, tuning
from benchmarks.learning import battery, rows, run
from benchmarks.learning import report as learning
from benchmarks.offline import report as offline
from benchmarks.speed import products, with_tfrl, workloads
from benchmarks.speed import report as speed
from benchmarks.speed.workloads import WORKLOADS
from examples.battery import STEPS, Battery
from tfrl import presets
from tfrl.cli import planning
from tfrl.cli.parser import make_parser
from tfrl.envs.opening import open_envs


@pytest.mark.parametrize("report", [learning, offline, speed, tuning])
def test_the_manual_shows_the_committed_results(report):
    for page, blocks in report.blocks().items():
        assert page.read_text() == pages.filled(page, blocks), f"Run: python -m {report.__name__}"


def test_every_row_is_a_valid_command():
    assert len(rows.ROWS) == len({row for suite in rows.SUITES.values() for row in suite})
    assert set(rows.SHIPPED) <= set(rows.ROWS)
    tuned = [row for row in rows.ROWS.values() if "Untuned" not in row.env]
    tuned = [row for row in tuned if "RepeatPrevious" not in row.env]  # POPGym is not installed.
    for row in {(row.env, row.flags): row for row in tuned}.values():
        plan = planning.make_plan(make_parser().parse_args(row.command(0)))
        assert plan.run["steps"] == row.steps


@pytest.mark.parametrize("task", ["MountainCar-v0", "FetchPush-v4", "Hopper-v5", "Battery-v0"])
def test_an_untuned_row_has_no_preset_and_the_default_agent(task):
    (row,) = (row for row in rows.SUITES["untuned"] if row.task == f"Untuned/{task}")
    preset = presets.find(open_envs(row.env, 1))
    assert not any(layer in presets.table()["tasks"].values() for layer in preset.layers)
    assert preset.run["agent"] == row.agent


def test_the_battery_s_optimum_bounds_what_can_be_played():
    def played(power):
        seen = env.reset(seed=3)[0]
        total = 0.0
        for _ in range(STEPS):
            seen, reward, *_ = env.step([power(seen)])
            total += reward
        return total

    env = Battery()
    nothing, rule = played(lambda seen: 0), played(lambda seen: 5e3 if seen[0] < 9e3 else -seen[3])
    assert battery.share_of_saving(nothing, [3]) == pytest.approx(0, abs=1e-6)
    assert 0.3 < battery.share_of_saving(rule, [3]) < 1


def test_a_stopped_row_goes_on(tmp_path):
    flags = ("--set", "steps_per_epoch=64", "--set", "hidden_units=[]", "--set", "xla=false")
    for steps in (64, 128):
        record, curve = run.run(tmp_path, (rows.Row("CartPole-v1", "a2c", steps, flags=flags), 3))
    assert [(point["seed"], point["env_steps"]) for point in curve] == [(3, 64), (3, 128)]
    assert 8 < record["score"] <= 500


def test_flops_by_hand():
    # The target, then forwards, weights' gradients, and back through all but the first layer.
    first, rest = 4 * 64, 64 * 64 + 64 * 2
    assert products.flops(WORKLOADS["dqn-cartpole"], 4, 2) == 2 * 32 * (3 * first + 4 * rest)
    assert products.flops(WORKLOADS["sac-40"], 17, 6) == pytest.approx(0.58e9, rel=0.02)


def test_a_task_s_preset_adds_no_layers_to_a_speed_workload():
    critics = with_tfrl.make_agent(WORKLOADS["sac-40"]).critics
    assert critics.count_params() == 2 * ((17 + 6 + 1) * 256 + 257 * 256 + 257)


@pytest.mark.parametrize("per_round", [1, 2])
def test_the_stopwatch_times_whole_rounds_of_the_stated_work(per_round, monkeypatch, capsys):
    rounds = [0]
    monkeypatch.setattr(workloads.time, "time", lambda: rounds[0] / 8)
    monkeypatch.setattr("sys.stdin", io.StringIO("1\n1\n"))
    watch = workloads.Stopwatch(WORKLOADS["dqn-cartpole"], lambda: per_round * rounds[0])
    watch.start()

    def play():
        for rounds[0] in range(1, 115):
            watch.round_ended(4 * rounds[0])

    if per_round == 1:
        play()
        assert json.loads(capsys.readouterr().out.splitlines()[-1])["speed"] == 32
    else:
        with pytest.raises(RuntimeError, match="16 updates in 32 steps"):
            play()


def test_the_ratio_is_to_the_best_setting_of_the_faster_peer():
    timings = [("tfrl", "8 12"), ("sbx", "1 1"), ("sbx", "4 3"), ("stable_baselines3", "2 2")]
    assert speed.ratios([{"library": x, "speeds": y} for x, y in timings]) == [2, 4]
