"""Giving a new agent another's weights and statistics, so that it starts as the same policy."""

from tfrl.agents.core.agent import Agent  # Before Keras, so that TensorFlow loads quietly.

# isort: split
import keras

from tfrl.errors import TfrlError
from tfrl.ops.internals import own_variables, without_deferred_builds
from tfrl.policies.encoding import EncoderSettings
from tfrl.settings import Config, differences

# With other values of these, the same weights would fit, but would mean something else.
_MEANING = ("activation", "value_range", "critic_only", *EncoderSettings.model_fields)
_REWARD_UNITS = ("scale_rewards", "reward_span", "normalize_rewards", "clip_rewards")


def rebuilt_networks(configs: Config) -> Config:
    """The user's own networks, from their configs. Keras's safe mode applies, as in loading."""
    with without_deferred_builds():
        return {name: keras.saving.deserialize_keras_object(x) for name, x in configs.items()}


def take_over(old: Agent, new: Agent, source: object, *, reset_reward_scale: bool) -> None:
    before, now = (one.hyperparameters.model_dump(mode="json") for one in (old, new))
    (old_layers, old_own), (new_layers, new_own) = _variables(old), _variables(new)
    if type(old) is not type(new):  # A cloned policy gets critics.
        new_layers, reset_reward_scale = list(new.policy.weights), True
    changes = differences(before, now, before.keys() - _MEANING)
    if changes or [x.shape for x in old_layers] != [x.shape for x in new_layers]:
        raise TfrlError(
            f"The weights of {source} do not fit the networks that these settings make: "
            f"{'; '.join(changes or differences(before, now))}. Leave out those that change the "
            "networks, or train a new agent."
        )
    pairs = [*zip(old_layers, new_layers, strict=True)]
    pairs += [(old_own[name], new_own[name]) for name in old_own.keys() & new_own.keys()]
    if not (reset_reward_scale or any(before.get(x) != now.get(x) for x in _REWARD_UNITS)):
        stored = {variable.name: variable for variable in old.rewards.weights}
        if before["gamma"] != now["gamma"]:
            stored.pop("gamma", None)  # What `extend_horizon` had raised it to.
        pairs += [(stored[x.name], x) for x in new.rewards.weights if x.name in stored]
    for value, variable in pairs:
        variable.assign(value.numpy())


def _variables(agent: Agent) -> tuple[list[keras.Variable], dict[str, keras.Variable]]:
    """Those of its networks, and its own, such as a temperature, which a setting may remove."""
    own = [variable for kind in own_variables(agent) for variable in kind]
    apart = {id(variable) for variable in (*own, *agent.rewards.weights)}
    return [x for x in agent.weights if id(x) not in apart], {x.name: x for x in own}
