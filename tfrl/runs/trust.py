"""Which environments a file or a server may name."""

from tfrl.envs.trust import check_env_id

__all__ = ["check_env_id"]
