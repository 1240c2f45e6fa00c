from rlrun.algos.algorithm import Algorithm as Algorithm
from rlrun.analysis.trained import load_policy as load_policy
from rlrun.cli.python import train as train
from rlrun.envs.mujoco.task import MujocoTask as MujocoTask
from rlrun.errors import InputError as InputError
from rlrun.errors import RunError as RunError
from rlrun.marks import Key as Key
from rlrun.nets.baselines import Baseline as Baseline
from rlrun.nets.policy import Policy as Policy
from rlrun.run.user_callbacks import Callback as Callback

__version__: str
