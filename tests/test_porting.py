"""Advice on other libraries' names, when followed, builds the agent and does the same work."""

import re
import textwrap

import keras
import numpy as np
import pytest

from tfrl import Hindsight, TfrlError
from tfrl.agents import A2C, DDPG, DQN, PPO, PQN, SAC, TD3, TQC, TRPO, CrossQ
from tfrl.cli import main
from tfrl.foreign_names import rules
from tfrl.runs.values import parse_pairs, read_config
from tfrl.runs.zoo import refuse_zoo_file
from tfrl.settings import merge


def advice(kind, theirs):
    with pytest.raises(TfrlError) as caught:
        kind(**theirs)
    return str(caught.value).partition("The known ones")[0]


def followed(agent, theirs, **own):
    """The settings of a user who types what the error says into --set, and works formulas out."""
    found = re.search(r"In tfrl that is (.*?)\.( |$)", advice(agent.Hyperparameters, theirs))
    settings = dict(own)
    for pair in re.split(r", (?=[\w.]+=)", found[1]) if found else []:
        name, _, text = pair.partition("=")
        if re.search("steps|num_envs|updates_per_step", text):
            terms = agent.Hyperparameters.model_construct(**settings).__dict__ | {"steps": 5000}
            text = eval(text, terms)
        settings = merge(settings, parse_pairs([f"{name}={text}"], "--set"))
    return agent.Hyperparameters(**settings)


class NormalActionNoise:
    _sigma = np.full(2, 0.1)


class OrnsteinUhlenbeckActionNoise:
    _sigma, _theta, _dt = np.full(2, 0.5), 0.15, 0.01


VALUES = {
    **dict.fromkeys(("normalize", "norm_obs", "norm_reward", "normalize_advantage"), True),
    **dict.fromkeys(("prioritized_replay", "double_q", "use_rms_prop"), True),
    **dict.fromkeys(("lam", "polyak", "random_eps", "random_exploration", "noise_eps"), 0.5),
    **dict.fromkeys(("prioritized_replay_alpha", "line_search_shrinking_factor"), 0.5),
    **dict.fromkeys(("exploration_initial_eps", "exploration_final_eps"), 0.5),
    **dict.fromkeys(("goal_selection_strategy", "replay_strategy"), "final"),
    "net_arch": [8, 4],
    "n_quantiles": 20,
    "activation_fn": "nn.LeakyReLU",
    "action_noise": NormalActionNoise(),
    "replay_buffer_class": "HerReplayBuffer",
}


def test_each_name_gets_advice_that_the_agent_takes(agent_class):
    for name in [*(name for names in rules._RENAMED.values() for name in names), *rules._RULES]:
        if name not in agent_class.Hyperparameters.model_fields:
            theirs = {name: VALUES.get(name, 4)}
            assert re.search("tfrl|[Ll]eave", advice(agent_class.Hyperparameters, theirs)), name
            followed(agent_class, theirs)


@pytest.mark.parametrize(
    ("agent", "theirs", "ours"),
    [
        (SAC, {"train_freq": 4, "n_envs": 8}, {"collect_steps": 32, "updates_per_step": 1 / 32}),
        (SAC, {"train_freq": (4, "step"), "gradient_steps": 2}, {"updates_per_step": 0.5}),
        (SAC, {"train_freq": (1, "episode"), "gradient_steps": -1}, {"updates_per_step": 1}),
        (DQN, {"gradient_steps": 2}, {"collect_steps": 4, "updates_per_step": 0.5}),
        (
            DQN,
            {"train_freq": 4, "n_envs": 2, "target_update_interval": 800},
            {"target_period": 100},
        ),
        (
            DQN,
            {"train_freq": 256, "gradient_steps": 128, "target_update_interval": 10},
            {"target_period": 128},
        ),
        (SAC, {"gradient_steps": 8, "target_update_interval": 2, "tau": 0.19}, {"tau": 0.1}),
        (SAC, {"target_update_interval": 2}, {"tau": 0.005, "policy_delay": 1}),
        (SAC, {"ent_coef": "auto_0.1"}, {"temperature": None, "initial_temperature": 0.1}),
        (TQC, {"ent_coef": 0.2, "target_entropy": "auto"}, {"temperature": 0.2}),
        (SAC, {"n_steps": 3}, {"n_step": 3}),
        (
            PPO,
            {"n_steps": 128, "n_envs": 4, "nminibatches": 8},
            {"collect_steps": 512, "batch_size": 64},
        ),
        (A2C, {"n_steps": 8, "ent_coef": 0.5}, {"collect_steps": 128, "entropy_bonus": 0.5}),
        (
            CrossQ,
            {"net_arch": {"pi": [8], "qf": [9, 9]}},
            {"hidden_units": (8,), "critic_units": (9, 9)},
        ),
        (CrossQ, {"net_arch": [8]}, {"hidden_units": (8,), "critic_units": (8,)}),
        (CrossQ, {"polyak": 0.81, "n_batches": 2}, {"policy_delay": 3}),
        (
            PQN,
            {"n_steps": 32, "n_envs": 4, "nminibatches": 8, "n_epochs": 3},
            {"collect_steps": 128, "batch_size": 16, "update_epochs": 3},
        ),
        (TRPO, {"target_kl": 0.02}, {"max_kl": 0.02}),
        (PPO, {"net_arch": {"pi": [8], "vf": [8]}}, {"hidden_units": (8,)}),
        (
            PPO,
            {"policy_kwargs": {"net_arch": [9, {"pi": [8], "vf": [8]}]}},
            {"hidden_units": (9, 8)},
        ),
        (
            TQC,
            {"policy_kwargs": "dict(n_critics=3, activation_fn=nn.Tanh)"},
            {"num_critics": 3, "activation": "tanh"},
        ),
        (DDPG, {"action_noise": NormalActionNoise()}, {"noise": "gaussian", "noise_std": 0.1}),
        (
            TD3,
            {"action_noise": OrnsteinUhlenbeckActionNoise()},
            {"noise": "ornstein_uhlenbeck", "noise_std": 0.05, "noise_theta": 0.0015},
        ),
        (DDPG, {"hidden": 8, "layers": 2, "polyak": 0.95}, {"hidden_units": (8, 8), "tau": 0.05}),
        (DDPG, {"polyak": 0.81, "n_batches": 2}, {"tau": 0.1}),
        (
            DDPG,
            {"replay_buffer_kwargs": {"n_sampled_goal": 3, "goal_selection_strategy": "final"}},
            {"hindsight": Hindsight(strategy="final", relabel_fraction=0.75)},
        ),
    ],
)
def test_the_advice_by_hand(agent, theirs, ours):
    settings = followed(agent, theirs)
    assert {name: getattr(settings, name) for name in ours} == ours


def test_schedules_by_hand():
    theirs = {"learning_rate": "lin_3e-4", "exploration_fraction": 0.2, "total_timesteps": 1e4}
    settings = followed(DQN, theirs).model_dump()
    assert settings["learning_rate"] == {"start": 3e-4, "end": 0, "steps": 10_000}
    assert settings["epsilon"] == {"start": 1, "end": 0.05, "steps": 2000}
    assert "pass steps=10000 to `fit`" in advice(DQN.Hyperparameters, theirs)


def test_what_has_no_equivalent_says_so():
    assert "no state-dependent exploration" in advice(SAC.Hyperparameters, {"use_sde": True})
    assert "nothing like ent_coef" in advice(TD3.Hyperparameters, {"ent_coef": 0.1})
    for agent in (CrossQ, PQN):  # Neither has a target network.
        text = advice(agent.Hyperparameters, {"target_update_interval": 2})
        assert "nothing like target_update_interval" in text
    assert "Leave out mine of policy_kwargs" in advice(
        PPO.Hyperparameters, {"policy_kwargs": {"mine": 1}}
    )
    assert "relabel_fraction=0.75" in advice(Hindsight, {"replay_k": 3})


def test_a_critic_of_other_widths():
    text = advice(PPO.Hyperparameters, {"net_arch": {"pi": [3], "vf": [5, 6]}})
    assert "hidden_units=[3]." in text
    network = eval(re.search(r"critic_network=(.*\))\.", text)[1], {"keras": keras})
    agent = PPO.for_env("CartPole-v1", hidden_units=[3], critic_network=network)
    assert [x.shape for x in agent.critic.weights if x.ndim == 2] == [(4, 5), (5, 6), (6, 1)]


def test_the_arguments_of_fit_and_evaluate():
    agent = PPO.for_env("CartPole-v1", hidden_units=[3])
    assert "In tfrl that is steps=8." in advice(agent.fit, {"total_timesteps": 8})
    assert "In tfrl that is episodes=3." in advice(agent.evaluate, {"n_eval_episodes": 3})
    assert "Did you mean 'epochs'?" in advice(agent.fit, {"epoch": 3})


ZOO = """
default: {n_timesteps: !!float 1e6, policy: MlpPolicy}
atari: {n_timesteps: 7, frame_stack: 4}
Hopper-v5: &shared
  n_timesteps: !!float 5e4
  n_envs: 2
  train_freq: 8
  gradient_steps: -1
  learning_rate: lin_1e-3
  use_sde: True
  policy_kwargs: "dict(log_std_init=-3,
                       net_arch=[4, 3])"
Pendulum-v1:
  <<: *shared
  n_timesteps: 32
  gamma: 0.91
"""


def test_a_zoo_file_gives_a_config_that_trains(tmp_path, capsys):
    (zoo := tmp_path / "sac.yml").write_text(ZOO)
    assert main(["train", "Pendulum-v1", f"--config={zoo}", f"--out={tmp_path / 'no'}"]) == 2
    start, config, notes = capsys.readouterr().err.split("\n\n")
    assert ("section Pendulum-v1" in start, "gSDE" in notes) == (True, True)
    (saved := tmp_path / "mine.yaml").write_text(textwrap.dedent(config))
    flags = ["--set=xla=false", "--set=validation_episodes=0", f"--out={tmp_path / 'run'}"]
    main(["train", f"--config={saved}", *flags])
    stored = read_config(tmp_path / "run" / "config.yaml")
    expected = {"agent": "sac", "steps": 32, "gamma": 0.91, "hidden_units": [4, 3], "num_envs": 2}
    expected |= {"collect_steps": 16, "updates_per_step": 1}
    assert {name: stored[name] for name in expected} == expected
    assert stored["learning_rate"] == {"start": 0.001, "end": 0, "steps": 32}


@pytest.mark.parametrize(
    ("env", "agent", "message"),
    [
        ("Ant-v5", "td3", "section default .*steps: 1000000\n"),
        ("ALE/Pong-v5", "dqn", "section atari .*collect_steps: 4\n.*target_period: 2500\n"),
        ("Ant-v5", "crossq", "agent: crossq\n.*collect_steps: 1\n.*updates_per_step: 1.0\n"),
        ("Ant-v5", None, "Say with --agent"),
        (None, "sac", "Name the task"),
    ],
)
def test_the_section_is_the_one_that_the_zoo_would_take(env, agent, message, tmp_path):
    (zoo := tmp_path / "mine.yml").write_text(ZOO)
    with pytest.raises(TfrlError, match=f"(?s){message}"):
        refuse_zoo_file(zoo, read_config(zoo), env, agent)
