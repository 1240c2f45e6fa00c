"""sb3_off_policy_loss.py NAME FILE: one update of that algorithm, with all that went into it.

The file has the minibatch, the noise, every weight from before the update, and the losses.
"""

import sys

import numpy as np
import sb3_contrib
import stable_baselines3
import torch
from stable_baselines3.common.logger import configure

name, file = sys.argv[1:]
discrete = name.endswith("DQN")
network = {"net_arch": [32, 32]} | ({"n_quantiles": 25} if name == "QRDQN" else {})
options = {} if discrete else {"ent_coef": 0.2} | ({"policy_delay": 1} if name == "CrossQ" else {})
model = getattr(stable_baselines3 if name == "DQN" else sb3_contrib, name)(
    "MlpPolicy",
    "CartPole-v1" if discrete else "Hopper-v5",
    learning_starts=10_000,
    learning_rate=0.0,
    seed=0,
    policy_kwargs=network,
    **options,
)
model.set_logger(configure(None, []))
model.learn(500)
with torch.no_grad():
    for weight in model.policy.parameters():  # so that the targets differ, and errors pass 1
        weight += 0.1 * torch.randn_like(weight)
saved = {f"weight/{key}": x.numpy().copy() for key, x in model.policy.state_dict().items()}

minibatch = model.replay_buffer.sample(256)
noise = torch.randn(minibatch.actions.shape) / 10
if not discrete:
    model.actor.action_dist.epsilon = 0  # which it adds inside a logarithm, and rlrun does not need
model.replay_buffer.sample = lambda *_, **__: minibatch
torch.distributions.Normal.rsample = lambda self: self.loc + self.scale * noise
model.train(1, 256)

saved |= {key: x.numpy() for key, x in minibatch._asdict().items() if x is not None}
np.savez(file, noise=noise.numpy(), **saved, **model.logger.name_to_value)
