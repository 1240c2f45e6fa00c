from rlrun.algos.algorithm import Algorithm as Algorithm
from rlrun.cli.train import train as train
from rlrun.errors import InputError as InputError
from rlrun.errors import RunError as RunError
from rlrun.nets.baselines import Baseline as Baseline
from rlrun.nets.policy import Policy as Policy
from rlrun.run.load import load_policy as load_policy

__version__: str
