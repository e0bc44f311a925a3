"""A new agent: Munchausen DQN (Vieillard et al., 2020), which adds log π(action) to the reward.

Only its settings and its train step are written here. It inherits the loop, replay, hindsight,
images, saving, checkpoints and export. Under `horovodrun`, `descend` averages its gradients.
"""

import keras
import tensorflow as tf

import tfrl


def action_values(policy, observation):
    return policy.values(policy.encoder(observation))[:, :, 0]  # [B, A]


@keras.saving.register_keras_serializable("examples")
class MunchausenDQN(tfrl.agents.DQN):
    class Hyperparameters(tfrl.agents.DQN.Hyperparameters):
        softness: float = 0.03
        bonus_weight: float = 0.9

    log_keys = ("loss", "bonus")

    def train_step(self, batch):
        settings, batch = self.hyperparameters, self.in_critic_units(batch)
        softness, action = settings.softness, tf.cast(batch.action[:, 0], tf.int32)

        log_policy = tf.nn.log_softmax(action_values(self.target, batch.observation) / softness)
        log_chosen = softness * tf.gather(log_policy, action, batch_dims=1)
        bonus = settings.bonus_weight * tf.maximum(log_chosen, -1.0)
        later = action_values(self.target, batch.next_observation)
        soft_value = softness * tf.reduce_logsumexp(later / softness, axis=1)
        target = batch.reward + bonus + batch.discount * soft_value

        with tf.GradientTape() as tape:
            value = tf.gather(action_values(self.policy, batch.observation), action, batch_dims=1)
            loss = tf.reduce_mean(batch.weight * tf.square(target - value))
        self.descend(tape, loss, "critic")
        self.every(settings.target_period, self.move_target)
        return {"loss": loss, "bonus": tf.reduce_mean(bonus), "errors": target - value}


if __name__ == "__main__":
    agent = MunchausenDQN.for_env("CartPole-v1", seed=0, softness=0.02)
    best = keras.callbacks.EarlyStopping(
        "val_episode_return", patience=9, restore_best_weights=True
    )
    agent.fit("CartPole-v1", epochs=5, steps_per_epoch=3000, callbacks=[best])
    agent.save("munchausen.keras")
    agent.export("exports/munchausen/1")
    if tfrl.rank() == 0:
        print(
            keras.saving.load_model("munchausen.keras").evaluate("CartPole-v1", episodes=20, seed=1)
        )
