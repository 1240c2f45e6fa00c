"""An environment's spaces, as the rest of rlrun sees them: flat rows.

However nested a space is, one observation is one row and one action is one row. So batches,
samplers and buffers hold plain arrays, and only this package and the networks know what is in them.
"""

from dataclasses import dataclass

from rlrun.envs.spaces.actions import ActionCodec
from rlrun.envs.spaces.observations import ObservationCodec


@dataclass(frozen=True)
class Spaces:
    observation: ObservationCodec
    action: ActionCodec
