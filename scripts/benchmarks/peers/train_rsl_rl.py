"""rsl_rl's PPO on the swarm: train_rsl_rl.py THREADS WIDTHS ITERATIONS. The first is not timed."""

import json
import sys
import time
from pathlib import Path

import torch
from rsl_rl.env import VecEnv
from rsl_rl.runners import OnPolicyRunner
from tensordict import TensorDict

sys.path.append(str(Path(__file__).parents[1]))
from swarm import HORIZON, JOINTS, Swarm

COPIES, STEPS = 4096, 24


class Adapter(VecEnv):
    def __init__(self):
        self.swarm, self.cfg, self.device = Swarm(COPIES), {}, "cpu"
        self.num_envs, self.num_actions, self.max_episode_length = COPIES, JOINTS, HORIZON
        self.observation, _ = self.swarm.reset(seed=0)

    def get_observations(self):
        return TensorDict({"policy": torch.from_numpy(self.observation)}, batch_size=[COPIES])

    def step(self, actions):
        self.observation, *arrays, _ = self.swarm.step(actions.numpy())
        reward, fallen, late = map(torch.from_numpy, arrays)
        return self.get_observations(), reward, (fallen | late).long(), {"time_outs": late}


threads, widths, iterations = map(json.loads, sys.argv[1:])
torch.set_num_threads(threads)
network = {"class_name": "MLPModel", "hidden_dims": widths, "obs_normalization": True}
config = {
    "algorithm": {"class_name": "PPO"},
    "actor": network | {"distribution_cfg": {"class_name": "GaussianDistribution"}},
    "critic": dict(network),
    "obs_groups": {"actor": ["policy"], "critic": ["policy"]},
    "num_steps_per_env": STEPS,
    "save_interval": 1000,
}
runner, times = OnPolicyRunner(Adapter(), config, log_dir="."), []
runner.iteration_callbacks.append(lambda *_: times.append(time.perf_counter()))
runner.learn(iterations)
print(json.dumps({"steps": COPIES * STEPS * (iterations - 1), "seconds": times[-1] - times[0]}))
