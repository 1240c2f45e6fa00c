"""`sampler=process`: workers on this machine."""

from rlrun.envs.batched.awake import usable_cores
from rlrun.envs.factory import EnvFactory
from rlrun.envs.spaces import Spaces
from rlrun.sampling.workers.launcher import Launcher
from rlrun.sampling.workers.pool import Crew, Pool
from rlrun.sampling.workers.workplace import Workplace


class ProcessSampler(Pool):
    def __init__(self, *, env: EnvFactory, spaces: Spaces, seed: int, crew: Crew) -> None:
        super().__init__(
            env=env,
            spaces=spaces,
            seed=seed,
            crew=crew,
            cores=len(usable_cores()),
            launcher=Launcher(f"{__package__}.forker", options=None),
            workplace=Workplace.here(),
        )
