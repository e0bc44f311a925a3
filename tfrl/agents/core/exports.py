"""The calls that write an agent's policy for serving."""

from pathlib import Path

from tfrl.agents.core.release_check import ScoreCheck, trusted
from tfrl.agents.core.settings import AgentSettings
from tfrl.distribute.place import rank
from tfrl.envs.opening import EnvLike
from tfrl.export.formats import Format
from tfrl.export.interface import Acts
from tfrl.files import PathLike
from tfrl.policies.base import Policy
from tfrl.serving.export import export_policy
from tfrl.serving.publish import publish
from tfrl.settings import Config
from tfrl.training.provenance import Provenance
from tfrl.training.run import Run


class Exports(Acts):
    """The part of an agent that leaves training behind."""

    hyperparameters: AgentSettings
    policy: Policy
    provenance: Provenance
    _run: Run

    def export(self, filepath: PathLike, format: Format | None = None) -> None:
        """Writes the policy alone: raw observations in, actions out.

        It is first run in the format's own runtime, and must give this agent's actions. It
        replaces an earlier export at `filepath`, and nothing else.

        Args:
            filepath: The file to write, or a SavedModel's directory. For TF Serving, its last
                part is a version number.
            format: "tf_saved_model", "onnx" or "litert". By default a name that ends in .onnx or
                .tflite chooses its format, and any other gives a SavedModel.

        Raises:
            TfrlError: If a layer cannot be converted, or the export's actions differ. Nothing is
                written then.
        """
        if rank() == 0:
            export_policy(self.policy, filepath, self.export_metadata(), format)

    def publish(
        self,
        directory: PathLike,
        *,
        env: EnvLike | None = None,
        episodes: int | None = None,
        force: bool = False,
    ) -> Path | None:
        """Exports as the next version in `directory`, for TF Serving, and returns its path.

        It is first run as the server would run it, and must give this agent's actions. Workers
        beyond rank 0 do nothing, and get None.

        Args:
            directory: The model's base path, which holds the numbered versions.
            env: Where this agent and the served version play the same episodes. By default, the id
                or function on which the last `fit` validated, or else the id that either stores.
            episodes: How many each plays. By default 50.
            force: Publish without that comparison, and even with other spaces, masks or state.

        Raises:
            TfrlError: If the agent is clearly worse than the served version, or that version's
                clients could not call it. Nothing is changed then.
        """
        if rank():
            return None

        def find_env() -> EnvLike | None:
            return env or self._run.validated_on or trusted(self.provenance.env, "This agent")

        metadata = self.export_metadata()
        check = ScoreCheck(self, metadata["fingerprint"], find_env, episodes)
        return publish(self.policy, Path(directory), metadata, check_score=check, force=force)[0]

    def export_metadata(self) -> Config:
        return {
            "agent": type(self).__name__.lower(),
            **self.provenance.for_export(self.policy.get_weights()),
            "evaluation_epsilon": self.hyperparameters.scoring_epsilon,
        }
