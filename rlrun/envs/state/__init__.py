"""Saving what an environment holds, with no help from its author.

`survey` finds the objects that it was made with, `parts` tells which of them have changed, and
`packing` turns those changes into bytes. `EnvState` joins the three.
"""

from rlrun.envs.state.env_state import EnvState

__all__ = ["EnvState"]
