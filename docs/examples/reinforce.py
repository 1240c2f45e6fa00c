from dataclasses import dataclass, field

import torch

import rlrun


@dataclass(kw_only=True)
class Reinforce(rlrun.Algorithm):
    """Maximises E[G log pi(a|s)], where G is the standardised return to come."""

    discount: float
    lr: float
    optimizer: torch.optim.Adam = field(init=False)

    def __post_init__(self):
        self.optimizer = torch.optim.Adam(self.policy.parameters())

    def epoch(self, sampler, progress):
        batch = sampler.collect(self.policy.actor(), self.batch_size)
        with self.normalising(batch, self.discount):
            returns = self.rewards(batch.reward)
            for t in reversed(range(len(returns) - 1)):
                returns[t] += self.discount * ~batch.done[t] * returns[t + 1]
            returns = returns[batch.valid]
            weight = (returns - returns.mean()) / (returns.std() + 1e-8)

            tensor = self.policy.inputs.tensor
            inputs = batch.observation, batch.state[0], batch.step == 0
            distribution, _ = self.policy(*map(tensor, inputs))
            log_prob = distribution.log_prob(tensor(batch.action))[batch.valid]
            loss = -(tensor(weight) * log_prob).mean()

            self.optimizer.param_groups[0]["lr"] = self.lr  # here, so that a resume can change it
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
        return {"loss": loss.item()}
