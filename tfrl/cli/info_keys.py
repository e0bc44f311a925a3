"""The task's own measures, from --info-key."""

from collections.abc import Sequence

from tfrl.envs.info_keys import InfoKeys, check_info_keys
from tfrl.errors import TfrlError


def parse_info_keys(pairs: Sequence[str]) -> InfoKeys:
    keys: dict[str, str] = {}
    for pair in pairs:
        key, _, how = (part.strip() for part in pair.rpartition("="))
        if not key or not how:
            raise TfrlError(f"--info-key takes KEY=sum, KEY=last or KEY=mean; got {pair!r}.")
        if key in keys:
            raise TfrlError(f"--info-key: {key} is given twice. Keep one.")
        keys[key] = how
    return check_info_keys(keys)
