"""TQC: Kuznetsov et al. (2020), "Controlling overestimation bias with truncated mixture of
continuous distributional quantile critics".

SAC whose critics predict quantiles of the return; the highest are left out of the targets.
"""

from typing import ClassVar, Self

import keras
import pydantic
import tensorflow as tf

from tfrl.agents.actor_critic.sac import SAC, SACSettings
from tfrl.errors import TfrlError
from tfrl.ops import losses
from tfrl.ops.targets import drop_top_quantiles
from tfrl.settings import Count, Natural, setting


class TQCSettings(SACSettings):
    num_critics: Count = setting(5, "Number of critics.")
    num_quantiles: Count = setting(25, "Quantiles that each critic predicts.")
    dropped_quantiles: Natural = setting(2, "Top quantiles left out of the targets, per critic.")
    # A class variable is no setting.
    average_critics: ClassVar[bool] = False  # type: ignore[misc]

    @pydantic.model_validator(mode="after")
    def _keeps_some(self) -> Self:
        if self.dropped_quantiles >= self.num_quantiles:
            raise TfrlError(
                f"dropped_quantiles={self.dropped_quantiles} would leave no target: it must be "
                f"below num_quantiles={self.num_quantiles}."
            )
        return self


@keras.saving.register_keras_serializable("tfrl")
class TQC(SAC):
    """Truncated quantile critics: SAC with distributional critics, against overestimation."""

    Hyperparameters = TQCSettings
    hyperparameters: TQCSettings

    def reduce_target_q(self, values: tf.Tensor) -> tf.Tensor:
        return drop_top_quantiles(values, self.hyperparameters.dropped_quantiles)

    def reduce_actor_q(self, values: tf.Tensor) -> tf.Tensor:
        return tf.reduce_mean(values, axis=(1, 2))

    def critic_loss(self, values: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        return losses.quantile_huber(values, targets)

    def critic_shape(self) -> tuple[int, int]:
        return self.hyperparameters.num_critics, self.hyperparameters.num_quantiles
